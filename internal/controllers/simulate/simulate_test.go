package simulate

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/controllers/simulate/rules"
)

type cluster = controllertest.Cluster

const (
	background = metav1.DeletePropagationBackground
	gone       = controllertest.Gone
	ready      = `"type":"Ready","observedGeneration":1,"status":"True"`
	never      = `"restartPolicy":"Never"`
)

// registerAll simulates every part, on a clock that stands at the start of 2030.
func registerAll(c *cluster) {
	c.StopClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	config := Config{Parts: Names()}
	kubelets, err := NewKubelets(config, nil)
	c.Must(err)
	Register(c.Manager, config, kubelets)
	c.Settle()
}

func checkStories(t *testing.T, stories map[string]func(c *cluster)) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) { story(controllertest.Start(t, registerAll)) })
	}
}

// pod returns a Pod with a rule of its own. container has further members of its container, each followed by a comma.
func pod(rule, container string, spec ...string) string {
	spec = append(spec, `"containers":[{`+container+`"name":"main","image":"app:1"}]`)
	return fmt.Sprintf(`"metadata":{"annotations":{%q:%q}},"spec":{%s}`, rules.Annotation, rule, strings.Join(spec, ","))
}

func setRule(c *cluster, object, rule string) {
	c.Patch(object, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, rules.Annotation, rule))
}

func step(c *cluster, d time.Duration) {
	c.Settle()
	c.Step(d)
}

func TestPodsOnNodes(t *testing.T) {
	const p = "pods a/p"
	checkStories(t, map[string]func(c *cluster){
		"a Pod runs, and goes when it is deleted": func(c *cluster) {
			c.Create(p, pod("", ""))
			c.Expect(p, `"phase":"Running"`, ready, `"hostIP":"100.96.1.1"`, `"podIP":"100.96.1.2"`, `"started":true`)
			c.ExpectCount(1, "events a/", `"message":"Started container main"`, `"fieldPath":"spec.containers{main}"`, `"host":"node-1"`)
			c.Delete(p, background)
			c.Expect(p, gone)
			c.Create(p, pod("", ""))
			c.Expect(p, `"podIP":"100.96.1.3"`)
		},
		"work finishes, and its sidecar with it": func(c *cluster) {
			c.Create(p, pod("", "", never, `"initContainers":[{"name":"proxy","image":"proxy:1","restartPolicy":"Always"}]`))
			c.Expect(p, `"phase":"Succeeded"`, "PodCompleted", `!"running"`)
		},
		"init containers come first": func(c *cluster) {
			c.Create(p, pod("{container: setup, exitAfterSeconds: 5}", "", `"initContainers":[{"name":"setup","image":"setup:1"}]`))
			c.Expect(p, `"phase":"Pending"`, "containers with incomplete status: [setup]", "PodInitializing")
			step(c, time.Minute)
			c.Expect(p, ready, `"running":{"startedAt":"2030-01-01T00:00:05Z"}`)
		},
		"an init container that fails ends the Pod": func(c *cluster) {
			c.Create(p, pod("{container: setup, outcome: Exit, exitCode: 3}", "", never, `"initContainers":[{"name":"setup","image":"setup:1"}]`))
			c.Expect(p, `"phase":"Failed"`, `"exitCode":3`, "PodInitializing")
		},
		"readiness waits for the clock and for gates": func(c *cluster) {
			c.Create(p, pod("readyAfterSeconds: 30", "", `"readinessGates":[{"conditionType":"example.test/open"}]`))
			step(c, 29*time.Second)
			c.Expect(p, "containers with unready status: [main]")
			step(c, time.Second)
			c.Expect(p, "ReadinessGatesNotReady")
			c.Patch(p+" status", `{"status":{"conditions":[{"type":"example.test/open","status":"True"}]}}`)
			c.Expect(p, ready)
		},
		"a crash loop backs off, and can be mended": func(c *cluster) {
			c.Create(p, pod("", ""))
			step(c, 5*time.Minute)
			setRule(c, p, "CrashLoop")
			c.Expect(p, `"phase":"Running"`, `"restartCount":1`, "back-off 10s restarting failed container=main", "!"+ready)
			step(c, 310*time.Second) // 10 + 20 + 40 + 80 + 160
			c.Expect(p, `"restartCount":6`, "back-off 5m0s")
			setRule(c, p, "Run")
			step(c, 5*time.Minute)
			c.Expect(p, ready, `"restartCount":7`)
		},
		"a Pod is killed for memory": func(c *cluster) {
			c.Create(p, pod("OOMKill", "", never))
			c.Expect(p, `"phase":"Failed"`, `"exitCode":137,"reason":"OOMKilled"`)
		},
		"a new image mends a pull": func(c *cluster) {
			c.Create(p, pod("FailPull", ""))
			c.Expect(p, `"phase":"Pending"`, `"reason":"ImagePullBackOff"`)
			setRule(c, p, "Unready")
			c.Expect(p, `"phase":"Running"`, `"ready":false`)
			c.Patch(p, `{"spec":{"containers":[{"name":"main","image":"app:2"}]}}`)
			c.Expect(p, `"restartCount":1,"image":"app:2"`)
		},
		"lingering ends with the grace period": func(c *cluster) {
			c.Create(p, pod("lingerSeconds: 100", ""))
			c.Settle()
			c.Delete(p, background)
			step(c, 29*time.Second)
			c.Expect(p, "deletionTimestamp", `"running"`)
			step(c, time.Second)
			c.Expect(p, gone)
		},
		"a deadline passes": func(c *cluster) {
			c.Create(p, pod("Run", "", never, `"activeDeadlineSeconds":60`))
			step(c, time.Hour)
			c.Expect(p, `"phase":"Failed"`, "DeadlineExceeded", `"finishedAt":"2030-01-01T00:01:00Z"`)
		},
		"a Pod is left to the test": func(c *cluster) {
			c.Create(p, pod("Manual", ""))
			c.Expect(p, `"nodeName"`, "!hostIP")
		},
		"a bad annotation says why": func(c *cluster) {
			c.Create(p, pod("Explode", ""))
			c.Expect(p, "CreateContainerConfigError", `Unsupported value: \"Explode\"`)
		},
		"a Pod waits for what it needs": func(c *cluster) {
			c.Create(p, pod("", `"volumeMounts":[{"name":"v","mountPath":"/v"}],"env":[{"name":"A","valueFrom":{"secretKeyRef":{"name":"s","key":"k"}}}],`,
				`"volumes":[{"name":"v","configMap":{"name":"m"}}]`))
			c.Expect(p, "ContainerCreating", "!podIP")
			c.ExpectCount(1, "events a/", `MountVolume.SetUp failed for volume \"v\" : configmap \"m\" not found`)
			c.Create("configmaps a/m")
			c.Expect(p, `secret \"s\" not found`)
			c.Create("secrets a/s")
			c.Expect(p, "couldn't find key k in Secret a/s")
			c.Patch("secrets a/s", `{"data":{"k":""}}`)
			c.Expect(p, ready)
		},
		"a node goes away and returns": func(c *cluster) {
			c.Create(p, pod("", "", `"tolerations":[{"operator":"Exists","effect":"NoExecute","tolerationSeconds":300}]`))
			c.Settle()
			c.Patch("nodes node-1", `{"metadata":{"annotations":{"simulation.keelson/stopped":"true"}}}`)
			c.Expect("nodes node-1", "NodeStatusUnknown", `"key":"node.kubernetes.io/unreachable","effect":"NoExecute"`)
			c.Expect(p, "!"+ready, "!deletionTimestamp")
			step(c, 5*time.Minute)
			c.Expect(p, "deletionTimestamp")
			c.Patch("nodes node-1", `{"metadata":{"annotations":null}}`)
			c.Expect("nodes node-1", "KubeletReady", "!taints")
			c.Expect(p, gone)
		},
		"other nodes are left alone, and a deleted one stays away": func(c *cluster) {
			c.Create("nodes node-4")
			c.Create(p, pod("", "", `"nodeName":"node-4"`))
			c.Delete("nodes node-1", background)
			c.Expect(p, "!hostIP")
			c.Expect("nodes node-4", "!conditions")
			c.Expect("nodes node-1", gone)
		},
	})
}

func claim(members string) string {
	return `"spec":{` + members + `"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}`
}

func TestVolumesAndLoadBalancers(t *testing.T) {
	const data = "persistentvolumeclaims a/data"
	checkStories(t, map[string]func(c *cluster){
		"a claim is provisioned, expanded and reclaimed": func(c *cluster) {
			c.Create(data, claim(""))
			c.Expect(data, `"phase":"Bound"`)
			c.Patch(data, `{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}`)
			c.Expect(data, `"capacity":{"storage":"2Gi"}`)
			c.ExpectCount(1, "persistentvolumes pvc-", `"storage":"2Gi"`)
			c.Delete(data, background)
			c.ExpectCount(0, "persistentvolumes pvc-")
		},
		"a volume that exists goes first": func(c *cluster) {
			c.Create("persistentvolumes disk", `"spec":{"accessModes":["ReadWriteOnce"],"capacity":{"storage":"1Gi"},"hostPath":{"path":"/data"}}`)
			c.Fill(2, data, claim(""))
			c.ExpectCount(2, data, `"phase":"Bound"`)
			c.ExpectCount(1, "persistentvolumes pvc-")
		},
		"a claim that rules out provisioning waits": func(c *cluster) {
			c.Create(data, claim(`"storageClassName":"",`))
			c.Expect(data, `"phase":"Pending"`)
		},
		"an ephemeral volume is made in its Pod's zone": func(c *cluster) {
			c.Create("storageclasses late", `"provisioner":"disks.example.test","volumeBindingMode":"WaitForFirstConsumer"`)
			c.Create("pods a/p", pod("", "", `"nodeSelector":{"kubernetes.io/hostname":"node-2"}`,
				`"volumes":[{"name":"v","ephemeral":{"volumeClaimTemplate":{`+claim(`"storageClassName":"late",`)+`}}}]`))
			c.Expect("pods a/p", ready)
			c.ExpectCount(1, "persistentvolumes pvc-", "zone-b")
		},
		"load balancers get addresses": func(c *cluster) {
			const balanced = `"type":"LoadBalancer","allocateLoadBalancerNodePorts":false,"ports":[{"port":80}]`
			c.Create("servicecidrs kubernetes", `"spec":{"cidrs":["127.1.0.0/24"]}`)
			c.Fill(2, "services a/s", `"spec":{`+balanced+`}`)
			c.Create("services a/foreign", `"spec":{"loadBalancerClass":"example.test/own",`+balanced+`}`)
			c.Create("ingress a/i", `"spec":{"defaultBackend":{"service":{"name":"s0","port":{"number":80}}}}`)
			c.ExpectCount(1, "services a/", `"ip":"100.127.0.2"`)
			c.ExpectCount(1, "services a/", `"ip":"100.127.0.3"`)
			c.Expect("services a/foreign", `"loadBalancer":{}`)
			c.Expect("ingress a/i", `"ip":"100.127.0.1"`)
		},
	})
}

func TestWorkIsInProportionToTheChange(t *testing.T) {
	controllertest.ExpectFlat(t, registerAll, func(c *cluster, size int) func(int) {
		c.Fill(size/5, "pods a/running", pod("", ""))
		c.Fill(size, "pods a/stuck", pod("", "", `"nodeSelector":{"pool":"none"}`))
		c.Settle()
		return func(n int) {
			c.Delete(fmt.Sprint("pods a/running", n), background)
			c.Create(fmt.Sprint("pods a/new", n), pod("", ""))
		}
	})
}
