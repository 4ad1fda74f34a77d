package workloads

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/keelson/keelson/internal/resource"
)

const serviceSpec = `"spec":{"selector":{"app":"web"},"clusterIP":"None","ports":[{"port":80,"targetPort":8080}]}`

func TestEndpoints(t *testing.T) {
	const service, legacy, allSlices = "services a/web", "endpoints a/web", "endpointslices a/web-"
	run := func(c *cluster, name, members string, ips ...string) {
		c.Create("pods a/"+name, members)
		c.Patch("pods a/"+name+" status", `{"status":{`+readyStatus+`,"podIPs":[{"ip":"`+strings.Join(ips, `"},{"ip":"`)+`"}]}}`)
	}
	checkRules(t, map[string]func(*cluster){
		"they follow a Pod's life": func(c *cluster) {
			c.Create(service, serviceSpec)
			c.ExpectCount(1, allSlices, `"endpoints":null,"ports":null`, `"service.kubernetes.io/headless":""`)
			run(c, "p", barePod("web", `"hostname":"h","subdomain":"web"`), "192.0.2.1")
			c.ExpectCount(1, allSlices, `"ready":true,"serving":true,"terminating":false`, `"hostname":"h"`, `"nodeName":"n1","zone":"east"`, `"port":8080`)
			c.Expect(legacy, `"addresses":[{"ip":"192.0.2.1","hostname":"h"`)
			setReady(c, false, "pods a/p")
			c.Expect(legacy, `"notReadyAddresses":[{"ip":"192.0.2.1"`)
			c.Delete("pods a/p", background)
			c.ExpectCount(1, allSlices, `"ready":false,"serving":false,"terminating":true`)
			c.Expect(legacy, "!subsets")
			c.Delete(service, background)
			c.ExpectCount(0, allSlices)
			c.Expect(legacy, gone)
		},
		"a named port makes a slice for each number": func(c *cluster) {
			c.Create(service, strings.Replace(serviceSpec, "8080", `"http"`, 1))
			for n := range 2 {
				port := fmt.Sprintf(`"image":"app:1","ports":[{"name":"http","containerPort":808%d}]`, n)
				run(c, fmt.Sprint("p", n), strings.Replace(barePod("web"), `"image":"app:1"`, port, 1), fmt.Sprint("192.0.2.1", n))
			}
			c.ExpectCount(1, allSlices, `"port":8081`, "192.0.2.11", "!192.0.2.10")
			setSpec(c, service, `"ports":[{"port":53}],"trafficDistribution":"PreferClose"`)
			c.ExpectCount(1, allSlices)
			c.ExpectCount(1, allSlices, `"port":53`, "192.0.2.11", "192.0.2.10", `"forZones":[{"name":"east"}]`)
		},
		"a slice has 100 endpoints, and a Pod's write touches only its own": func(c *cluster) {
			c.Create(service, serviceSpec)
			for n := range 201 {
				run(c, fmt.Sprint("p", n), barePod("web"), fmt.Sprint("192.0.2.", n+1))
			}
			var writes atomic.Int32
			c.ExpectCount(3, allSlices)
			c.Admit(func(a *resource.Attributes) error {
				if _, isSlice := a.Object.(*discoveryv1.EndpointSlice); isSlice {
					writes.Add(1)
				}
				return nil
			})
			setReady(c, false, "pods a/p7")
			if writes.Load() != 1 {
				c.Errorf("%d slices were written", writes.Load())
			}
			c.Delete(c.ExpectCount(1, allSlices, `"ready":false`)[0], background)
			c.ExpectCount(1, allSlices, `"ready":false`)
		},
		"each family has its slices": func(c *cluster) {
			c.Create(service, strings.Replace(serviceSpec, "{", `{"ipFamilyPolicy":"RequireDualStack","ipFamilies":["IPv6","IPv4"],`, 1))
			c.ExpectCount(2, allSlices)
			run(c, "p", barePod("web"), "192.0.2.1", "2001:db8::1")
			c.ExpectCount(1, allSlices, `"IPv4"`, "192.0.2.1")
			c.ExpectCount(1, allSlices, `"IPv6"`, "2001:db8::1")
			c.Expect(legacy, "2001:db8::1", "!192.0.2.1")
			setSpec(c, service, `"ipFamilyPolicy":"SingleStack"`)
			c.ExpectCount(1, allSlices)
		},
		"a Pod is listed while its node exists": func(c *cluster) {
			c.Delete("nodes n1", background)
			c.Create(service, serviceSpec)
			run(c, "p", barePod("web"), "192.0.2.1")
			c.ExpectCount(0, allSlices, "192.0.2.1")
			c.Create("nodes n1")
			c.ExpectCount(1, allSlices, "192.0.2.1")
		},
		"a user's Endpoints are mirrored": func(c *cluster) {
			c.Create(service, `"spec":{"clusterIP":"None"}`)
			c.Create(legacy, `"subsets":[{"addresses":[{"ip":"192.0.2.1"}],"notReadyAddresses":[{"ip":"2001:db8::1"}],"ports":[{"port":1}]}]`)
			c.ExpectCount(1, allSlices, `"IPv4"`, `"ready":true`, "endpointslicemirroring-controller.k8s.io", `"kind":"Endpoints"`)
			c.ExpectCount(1, allSlices, `"IPv6"`, `"ready":false`)
			c.Patch(legacy, `{"metadata":{"labels":{"endpointslice.kubernetes.io/skip-mirror":"true"}}}`)
			c.ExpectCount(0, allSlices)
		},
	})
}
