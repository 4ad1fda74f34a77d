package workloads

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/controllers/lifecycle"
	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/endpoints"
	"github.com/keelson/keelson/internal/resource"
)

type cluster = controllertest.Cluster

const (
	background = metav1.DeletePropagationBackground
	orphan     = metav1.DeletePropagationOrphan
	gone       = controllertest.Gone

	readyStatus = `"phase":"Running","conditions":[{"type":"Ready","status":"True"}]`
)

func registerAll(c *cluster) {
	lifecycle.Register(c.Manager, lifecycle.Config{Controllers: []string{"garbage-collector"}})
	simulated := shared.NewCluster(c.Manager)
	Register(simulated)
	endpoints.RegisterMirroring(simulated)
}

// checkRules plays each rule's story on a cluster of its own, which has the node n1, and whose clock stands at the start of 2030.
func checkRules(t *testing.T, rules map[string]func(c *cluster)) {
	for rule, story := range rules {
		t.Run(rule, func(t *testing.T) {
			story(controllertest.Start(t, func(c *cluster) {
				c.StopClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
				registerAll(c)
				c.Create("nodes n1", `"metadata":{"labels":{"topology.kubernetes.io/zone":"east"}}`)
			}))
		})
	}
}

// template returns a template of Pods with the label app, and further members of their spec.
func template(app string, podSpec ...string) string {
	podSpec = append(podSpec, `"automountServiceAccountToken":false,"containers":[{"name":"main","image":"app:1"}]`)
	return fmt.Sprintf(`"template":{"metadata":{"labels":{"app":%q}},"spec":{%s}}`, app, strings.Join(podSpec, ","))
}

// workload returns the spec of a controller of the label app, with further members.
func workload(app string, spec ...string) string {
	spec = append(spec, fmt.Sprintf(`"selector":{"matchLabels":{"app":%q}}`, app), template(app, `"nodeSelector":{"pool":"shared"}`))
	return `"spec":{` + strings.Join(spec, ",") + `}`
}

// barePod returns a Pod with the label app, on the node n1.
func barePod(app string, spec ...string) string {
	spec = append(spec, `"nodeName":"n1","containers":[{"name":"main","image":"app:1"}]`)
	return fmt.Sprintf(`"metadata":{"labels":{"app":%q}},"spec":{%s}`, app, strings.Join(spec, ","))
}

func setSpec(c *cluster, object, members string) {
	c.Helper()
	c.Patch(object, `{"spec":{`+members+`}}`)
	c.Settle()
}

func setImage(c *cluster, object, image string) {
	c.Helper()
	setSpec(c, object, fmt.Sprintf(`"template":{"spec":{"containers":[{"name":"main","image":%q}]}}`, image))
}

func setReady(c *cluster, ready bool, pods ...string) {
	c.Helper()
	status := map[bool]string{true: "True", false: "False"}[ready]
	for _, pod := range pods {
		c.Patch(pod+" status", fmt.Sprintf(`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":%q,"lastTransitionTime":%q}]}}`,
			status, c.Now().Format(time.RFC3339)))
	}
	c.Settle()
}

// startAll makes Pods ready until no new ones come.
func startAll(c *cluster) {
	c.Helper()
	for pods := c.Matching("pods a/", `"phase":"Pending"`); len(pods) > 0; pods = c.Matching("pods a/", `"phase":"Pending"`) {
		setReady(c, true, pods...)
	}
}

func exit(c *cluster, code int, pods ...string) {
	c.Helper()
	phase := map[bool]string{true: "Succeeded", false: "Failed"}[code == 0]
	for _, pod := range pods {
		c.Patch(pod+" status", fmt.Sprintf(`{"status":{"phase":%q,"conditions":null,"containerStatuses":[{"name":"main","state":{"terminated":{"exitCode":%d,"finishedAt":%q}}}]}}`,
			phase, code, c.Now().Format(time.RFC3339)))
	}
	c.Settle()
}

// expectEvent requires one Event with a reason and a message.
func expectEvent(c *cluster, reason, message string, texts ...string) {
	c.Helper()
	c.ExpectCount(1, "events a/", append(texts, fmt.Sprintf(`"reason":%q,"message":%q`, reason, message))...)
}

func nameOf(object string) string { return object[strings.LastIndexAny(object, " /")+1:] }

func isPodCreate(a *resource.Attributes) bool {
	_, isPod := a.Object.(*corev1.Pod)
	return isPod && a.Old == nil
}

func TestOneOfTwoServersSimulates(t *testing.T) {
	var resign func()
	first, second := controllertest.StartReplicas(t, func(c *cluster) {
		simulated := shared.NewCluster(c.Manager)
		Register(simulated)
		resign = simulated.Resign
		c.Settle() // so it leads
	}, func(c *cluster) { Register(shared.NewCluster(c.Manager)) })
	held, release := first.Hold(isPodCreate)
	second.Create("replicasets a/web", workload("web", `"replicas":3`))
	first.Await("replicasets a/web", controllertest.Exists)
	<-held
	second.ExpectCount(0, "pods a/")
	release()
	first.ExpectCount(3, "pods a/")
	second.ExpectCount(3, "pods a/")

	// The first hears of no write from here on, as if it had stopped.
	resign()
	second.Await("leases kube-system/keelson-simulation", "holderIdentity")
	setSpec(second, "replicasets a/web", `"replicas":5`)
	second.ExpectCount(5, "pods a/")
}

func TestAServerTakesOverFromOneThatIsSilent(t *testing.T) {
	controllertest.StartReplicas(t, func(c *cluster) {
		c.Create("leases kube-system/keelson-simulation", `"spec":{"holderIdentity":"another"}`)
		registerAll(c)
		c.Create("replicasets a/web", workload("web", `"replicas":1`))
		c.ExpectCount(0, "pods a/")
		c.Step(16 * time.Second)
		c.ExpectCount(1, "pods a/")
	}, func(*cluster) {})
}

func TestTroubleStaysInItsNamespace(t *testing.T) {
	c := controllertest.Start(t, registerAll)
	held, release := c.Hold(func(a *resource.Attributes) bool { return isPodCreate(a) && a.Namespace == "slow" })
	for n := range 40 {
		c.Create(fmt.Sprint("replicasets slow/web", n), workload(fmt.Sprint("web", n)))
	}
	<-held
	c.Create("deployments a/web", workload("web", `"replicas":3`))
	c.Await("deployments a/web", `"updatedReplicas":3`)
	release()
	c.ExpectCount(40, "pods slow/")
}

func TestControllersWriteAsTheirAccounts(t *testing.T) {
	c := controllertest.Start(t, registerAll)
	var seen sync.Map
	c.Admit(func(a *resource.Attributes) error {
		if a.Old == nil && a.Object != nil {
			seen.Store(strings.TrimPrefix(a.User.GetName(), "system:serviceaccount:kube-system:")+" "+reflect.TypeOf(a.Object).Elem().Name(), true)
		}
		return nil
	})
	c.Create("nodes n1", `"metadata":{"labels":{"pool":"shared"}}`)
	c.Create("deployments a/web", workload("web"))
	c.Create("statefulsets a/db", workload("db"))
	c.Create("daemonsets a/agent", workload("agent"))
	c.Create("jobs a/work", jobSpec())
	c.Create("services a/web", serviceSpec)
	c.Settle()
	for _, write := range []string{
		"deployment-controller ReplicaSet", "deployment-controller Event", "replicaset-controller Pod", "statefulset-controller Pod",
		"statefulset-controller ControllerRevision", "daemon-set-controller Pod", "job-controller Pod",
		"endpoint-controller Endpoints", "endpointslice-controller EndpointSlice",
	} {
		if _, found := seen.Load(write); !found {
			t.Errorf("admission did not see %s", write)
		}
	}
}

func TestWorkIsInProportionToTheChange(t *testing.T) {
	type prepare = func(c *cluster, size int) (step func(n int))
	oneStarts := func(c *cluster) func(int) {
		pods := c.Matching("pods a/")
		return func(n int) { c.Patch(pods[n]+" status", `{"status":{`+readyStatus+`}}`) }
	}
	for name, prepare := range map[string]prepare{
		"a Pod of a Deployment under a budget": func(c *cluster, size int) func(int) {
			c.Create("deployments a/web", workload("web", fmt.Sprint(`"replicas":`, size)))
			c.Create("poddisruptionbudgets a/web", budgetSpec(`"maxUnavailable":"10%"`))
			return oneStarts(c)
		},
		"a ReplicaSet among bare Pods and Services": func(c *cluster, size int) func(int) {
			c.Fill(size, "pods a/p", barePod("other#"))
			c.Fill(size, "services a/s", `"spec":{"clusterIP":"None","selector":{"app":"other#"}}`)
			c.Settle()
			return func(n int) { c.Create(fmt.Sprint("replicasets a/web", n), workload(fmt.Sprint("web", n))) }
		},
	} {
		t.Run(name, func(t *testing.T) { controllertest.ExpectFlat(t, registerAll, prepare) })
	}
	for name, prepare := range map[string]prepare{
		"a Pod of a StatefulSet": func(c *cluster, size int) func(int) {
			c.Create("statefulsets a/db", workload("db", fmt.Sprint(`"podManagementPolicy":"Parallel","replicas":`, size)))
			return oneStarts(c)
		},
		"a Pod of a DaemonSet": func(c *cluster, size int) func(int) {
			c.Fill(size, "nodes n", `"metadata":{"labels":{"pool":"shared"}}`)
			c.Create("daemonsets a/agent", workload("agent"))
			return oneStarts(c)
		},
		"a Pod of a Job": func(c *cluster, size int) func(int) {
			c.Create("jobs a/work", jobSpec(fmt.Sprint(`"parallelism":`, size)))
			return oneStarts(c)
		},
	} {
		t.Run(name, func(t *testing.T) { controllertest.ExpectNoDecoding(t, registerAll, prepare) })
	}
}
