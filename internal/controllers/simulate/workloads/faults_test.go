package workloads

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/resource"
)

// Every seventh write of a controller is refused, and again and again all that the controllers remember is thrown away, as at a restart.
func TestWorkloadsConvergeThroughFaults(t *testing.T) {
	c := controllertest.Start(t, registerAll)
	var writes, pods atomic.Int32
	c.Admit(func(a *resource.Attributes) error {
		if strings.HasPrefix(a.User.GetName(), "system:serviceaccount:") && writes.Add(1)%7 == 0 {
			return errors.New("bad luck")
		}
		if isPodCreate(a) && a.Object.GetLabels()["app"] == "work" {
			pods.Add(1)
		}
		return nil
	})
	c.Fill(5, "nodes n", `"metadata":{"labels":{"pool":"shared"}}`)
	c.Create("jobs a/plain", jobSpec(`"completions":20,"parallelism":6`))
	c.Create("jobs a/indexed", jobSpec(`"completions":20,"parallelism":6,"completionMode":"Indexed"`))
	updated := map[string]string{web: `"updatedReplicas":5,`, "statefulsets a/db": `"updatedReplicas":5,`, "daemonsets a/agent": `"updatedNumberScheduled":5,`}
	c.Create(web, workload("web", `"replicas":5`))
	c.Create("statefulsets a/db", workload("db", `"replicas":5`))
	c.Create("daemonsets a/agent", workload("agent"))
	run := func() {
		for quiet := 0; quiet < 5; quiet++ {
			c.Manager.Resync()
			_ = c.TrySettle() // a write may be refused twice
			for _, pod := range c.List("pods a/") {
				switch text := c.JSON(pod); {
				case !strings.Contains(text, `"Pending"`):
					continue
				case strings.Contains(text, `"app":"work"`):
					c.Patch(pod+" status", `{"status":{"phase":"Succeeded"}}`)
				default:
					c.Patch(pod+" status", `{"status":{`+readyStatus+`}}`)
				}
				quiet = 0
			}
		}
	}
	run()
	for object := range updated {
		c.Patch(object, `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"app:2"}]}}}}`)
	}
	run()
	c.Admit(func(*resource.Attributes) error { return nil })
	run()
	for object, count := range updated {
		c.Expect(object, count)
	}
	c.ExpectCount(15, "pods a/", `!"app":"work"`)
	c.ExpectCount(2, "jobs a/", `"type":"Complete"`, `"succeeded":20,`, `!"failed"`)
	if pods.Load() != 40 {
		t.Errorf("the Jobs made %d Pods", pods.Load())
	}
}
