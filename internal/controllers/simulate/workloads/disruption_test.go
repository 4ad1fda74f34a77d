package workloads

import (
	"strings"
	"testing"
	"time"
)

func budgetSpec(limit string) string {
	return `"spec":{"selector":{"matchLabels":{"app":"web"}},` + limit + `}`
}

func TestBudgets(t *testing.T) {
	const budget = "poddisruptionbudgets a/web"
	checkRules(t, map[string]func(*cluster){
		"a percentage is of the Deployment's replicas, and rounds up": func(c *cluster) {
			c.Create(budget, budgetSpec(`"maxUnavailable":"34%"`))
			c.Expect(budget, `"reason":"InsufficientPods"`)
			c.Create(web, workload("web", `"replicas":3`))
			startAll(c)
			setImage(c, web, "app:2")
			c.Expect(budget, `"disruptionsAllowed":2,"currentHealthy":3,"desiredHealthy":1,"expectedPods":3`, `"reason":"SufficientPods"`)
		},
		"a disruption that was granted counts for two minutes": func(c *cluster) {
			c.Fill(2, "pods a/p", barePod("web"))
			c.Create(budget, budgetSpec(`"minAvailable":1`))
			startAll(c)
			c.Patch(budget+" status", `{"status":{"disruptedPods":{"p0":"2030-01-01T00:00:00Z"}}}`)
			c.Patch("pods a/p1 status", `{"status":{"conditions":[{"type":"Ready","status":"True"},
				{"type":"DisruptionTarget","status":"True","lastTransitionTime":"2030-01-01T00:00:00Z"}]}}`)
			c.Expect(budget, `"disruptionsAllowed":0,"currentHealthy":1`)
			c.Step(2 * time.Minute)
			c.Expect(budget, `"disruptionsAllowed":1,"currentHealthy":2`, "!disruptedPods")
			c.Expect("pods a/p1", `"status":"False"`)
		},
		"a controller with no scale allows nothing": func(c *cluster) {
			c.Create("jobs a/work", strings.Replace(jobSpec(), "work", "web", 1))
			startAll(c)
			c.Create(budget, budgetSpec(`"maxUnavailable":1`))
			c.Expect(budget, `"reason":"SyncFailed","message":"jobs.batch does not implement the scale subresource"`)
		},
	})
}

func TestPodsThatLoseTheirNode(t *testing.T) {
	const deleted, tainted = "deletionTimestamp", `"taints":[{"key":"k","effect":"NoExecute"}]`
	const brief = `"tolerations":[{"key":"k","operator":"Exists","effect":"NoExecute","tolerationSeconds":300}]`
	checkRules(t, map[string]func(*cluster){
		"a taint evicts each when its toleration ends": func(c *cluster) {
			c.Create("pods a/plain", barePod("web"))
			c.Create("pods a/brief", barePod("web", brief))
			c.Create("pods a/tolerant", barePod("web", `"tolerations":[{"operator":"Exists"}]`))
			c.Step(time.Hour)
			setSpec(c, "nodes n1", tainted)
			c.Expect("pods a/plain", deleted, `"reason":"DeletionByTaintManager"`)
			expectEvent(c, "TaintManagerEviction", "Marking for deletion Pod a/plain")
			c.Step(299 * time.Second)
			c.ExpectCount(1, "pods a/", deleted)
			c.Step(time.Second)
			c.Expect("pods a/brief", deleted)
			c.Expect("pods a/tolerant", "!"+deleted)
		},
		"unless it is taken off": func(c *cluster) {
			setSpec(c, "nodes n1", tainted)
			c.Create("pods a/brief", barePod("web", brief))
			c.Settle()
			setSpec(c, "nodes n1", `"taints":null`)
			c.Step(time.Hour)
			c.Expect("pods a/brief", "!"+deleted)
			expectEvent(c, "TaintManagerEviction", "Cancelling deletion of Pod a/brief")
		},
		"those of a node that stays away fail, and go": func(c *cluster) {
			c.Create("pods a/p", barePod("web"))
			c.Patch("pods a/p", `{"metadata":{"finalizers":["example.test/hold"]}}`)
			c.Delete("nodes n1", background)
			c.Settle()
			c.Step(39 * time.Second)
			c.Expect("pods a/p", "!"+deleted)
			c.Step(time.Second)
			c.Expect("pods a/p", `"deletionGracePeriodSeconds":0`, `"phase":"Failed"`, `"reason":"DeletionByPodGC"`)
		},
		"a deleted one on a node that is out of service goes": func(c *cluster) {
			setSpec(c, "nodes n1", `"taints":[{"key":"node.kubernetes.io/out-of-service","effect":"NoExecute"}]`)
			c.Create("pods a/p", barePod("web"))
			c.Expect("pods a/p", deleted)
			c.Step(20 * time.Second)
			c.Expect("pods a/p", gone)
		},
	})
}
