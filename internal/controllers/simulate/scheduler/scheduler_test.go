package scheduler

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/binder"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/resource"
)

type cluster = controllertest.Cluster

const background = metav1.DeletePropagationBackground

func register(c *cluster) {
	simulated := shared.NewCluster(c.Manager)
	Register(simulated)
	binder.Register(simulated, index.NewSet(simulated))
}

func nodeIn(zone, name string) string {
	return fmt.Sprintf(`"metadata":{"labels":{"zone":%q,"host":%q}},"status":{"allocatable":{"cpu":"4","memory":"8Gi","pods":"2000"}}`, zone, name)
}

// checkRules plays each rule's story on a cluster of its own, with the nodes n1 and n2 in the east and n3 in the west.
func checkRules(t *testing.T, rules map[string]func(c *cluster)) {
	for rule, story := range rules {
		t.Run(rule, func(t *testing.T) {
			c := controllertest.Start(t, register)
			for name, zone := range map[string]string{"n1": "east", "n2": "east", "n3": "west"} {
				c.Create("nodes "+name, nodeIn(zone, name))
			}
			story(c)
		})
	}
}

// pod returns a Pod with the label app. container has further members of its container, each followed by a comma.
func pod(app, container string, spec ...string) string {
	spec = append(spec, `"containers":[{`+container+`"name":"main","image":"app:1"}]`)
	return fmt.Sprintf(`"metadata":{"labels":{"app":%q}},"spec":{%s}`, app, strings.Join(spec, ","))
}

func cpu(amount string) string { return `"resources":{"requests":{"cpu":"` + amount + `"}},` }

func on(node string) string { return `"nodeName":"` + node + `"` }

func host(node string) string { return `"nodeSelector":{"host":"` + node + `"}` }

func near(kind, app, key string) string {
	return fmt.Sprintf(`"affinity":{%q:{"requiredDuringSchedulingIgnoredDuringExecution":[{"labelSelector":{"matchLabels":{"app":%q}},"topologyKey":%q}]}}`, kind, app, key)
}

func remove(c *cluster, name string) {
	c.Patch("pods a/"+name+" status", `{"status":{"phase":"Failed"}}`)
	c.Delete("pods a/"+name, background)
}

// The messages are those of kube-scheduler 1.34.
func TestPlacement(t *testing.T) {
	const spread = `"topologySpreadConstraints":[{"maxSkew":1,"topologyKey":"zone","whenUnsatisfiable":"DoNotSchedule","labelSelector":{"matchLabels":{"app":"web"}}}]`
	checkRules(t, map[string]func(*cluster){
		"Pods go to the emptiest node, in their order": func(c *cluster) {
			c.Fill(4, "pods a/p", pod("web", ""))
			for n, node := range []string{"n1", "n2", "n3", "n1"} {
				c.Expect(fmt.Sprint("pods a/p", n), on(node), `"type":"PodScheduled","status":"True"`)
			}
			c.ExpectCount(1, "events a/p3", `"reason":"Scheduled","message":"Successfully assigned a/p3 to n1"`, `"action":"Binding"`)
		},
		"it says what each node has against a Pod": func(c *cluster) {
			c.Patch("nodes n1", `{"spec":{"taints":[{"key":"k","effect":"NoSchedule"}]}}`)
			c.Patch("nodes n2", `{"spec":{"unschedulable":true}}`)
			c.Fill(2, "pods a/p", pod("web", cpu("3")))
			const why = "0/3 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint(s), 1 node(s) were unschedulable. no new claims to deallocate, " +
				"preemption: 0/3 nodes are available: 1 No preemption victims found for incoming pod, 2 Preemption is not helpful for scheduling."
			c.Expect("pods a/p1", `"reason":"Unschedulable","message":"`+why+`"`)
			c.ExpectCount(1, "events a/p1", `"reason":"FailedScheduling"`, why)
			c.Create("pods a/tolerant", pod("web", cpu("3"), `"tolerations":[{"key":"k","operator":"Exists"}]`))
			c.Expect("pods a/tolerant", on("n1"))
			c.Patch("nodes n2", `{"spec":{"unschedulable":false}}`)
			c.Expect("pods a/p1", on("n2"))
		},
		"room that comes free goes by priority": func(c *cluster) {
			c.Create("pods a/first", pod("web", cpu("3"), host("n1")))
			c.Expect("pods a/first", on("n1"))
			c.Create("pods a/low", pod("web", cpu("3"), host("n1")))
			c.Create("pods a/high", pod("web", cpu("3"), host("n1"), `"priority":9`))
			c.Expect("pods a/high", "2 node(s) didn't match Pod's node affinity/selector")
			remove(c, "first")
			c.Expect("pods a/high", on("n1"))
			c.Expect("pods a/low", "Insufficient cpu")
		},
		"a host port is taken once on each node": func(c *cluster) {
			c.Fill(4, "pods a/p", pod("web", `"ports":[{"containerPort":1,"hostPort":80}],`))
			c.ExpectCount(1, "pods a/", "3 node(s) didn't have free ports for the requested pod ports")
		},
		"a Pod follows the one that it seeks": func(c *cluster) {
			c.Create("pods a/follower", pod("web", "", near("podAffinity", "cache", "host")))
			c.Create("pods b/elsewhere", pod("cache", ""))
			c.Expect("pods a/follower", "3 node(s) didn't match pod affinity rules")
			c.Create("pods a/cache", pod("cache", "", host("n3")))
			c.Expect("pods a/follower", on("n3"))
			c.Fill(3, "pods a/flock", pod("flock", "", near("podAffinity", "flock", "host")))
			c.ExpectCount(3, "pods a/flock", on("n2"))
		},
		"one Pod must meet all the terms of affinity": func(c *cluster) {
			c.Create("pods a/one", pod("one", "", on("n1")))
			c.Create("pods a/two", pod("two", "", on("n1")))
			both := strings.Replace(near("podAffinity", "one", "host"), "[", `[{"labelSelector":{"matchLabels":{"app":"two"}},"topologyKey":"host"},`, 1)
			c.Create("pods a/p", pod("web", "", both))
			c.Expect("pods a/p", "3 node(s) didn't match pod affinity rules")
		},
		"anti-affinity holds both ways": func(c *cluster) {
			c.Fill(3, "pods a/p", pod("web", "", near("podAntiAffinity", "web", "zone")))
			c.Expect("pods a/p1", on("n3"))
			c.Expect("pods a/p2", "3 node(s) didn't match pod anti-affinity rules")
			c.Create("pods a/plain", pod("web", ""))
			c.Expect("pods a/plain", "3 node(s) didn't satisfy existing pods anti-affinity rules")
			remove(c, "p1")
			c.Expect("pods a/p2", on("n3"))
		},
		"a full zone holds the other back": func(c *cluster) {
			c.Patch("nodes n3 status", `{"status":{"allocatable":{"pods":"1"}}}`)
			c.Fill(4, "pods a/p", pod("web", "", spread))
			c.Expect("pods a/p3", "1 Too many pods, 2 node(s) didn't match pod topology spread constraints.")
			c.Create("nodes n4", nodeIn("west", "n4"))
			c.Expect("pods a/p3", on("n4"))
		},
		"preferences count": func(c *cluster) {
			c.Patch("nodes n1", `{"spec":{"taints":[{"key":"k","effect":"PreferNoSchedule"}]}}`)
			c.Fill(3, "pods a/p", pod("web", "", `"affinity":{"nodeAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[
				{"weight":1,"preference":{"matchExpressions":[{"key":"zone","operator":"In","values":["east"]}]}}]}}`))
			c.ExpectCount(3, "pods a/", on("n2"))
		},
		"gates and other schedulers are respected": func(c *cluster) {
			c.Create("pods a/gated", pod("web", "", `"schedulingGates":[{"name":"example.test/a"}]`))
			c.Create("pods a/foreign", pod("web", "", `"schedulerName":"other"`))
			c.ExpectCount(0, "pods a/", `"nodeName"`)
			c.Patch("pods a/gated", `{"spec":{"schedulingGates":null}}`)
			c.ExpectCount(1, "pods a/", `"nodeName"`)
		},
		"a binding that hangs or is refused holds up no other namespace": func(c *cluster) {
			binds := func(a *resource.Attributes) bool {
				return a.Namespace == "slow" && a.Resource.Subresource == "binding" && a.User.GetName() == "system:kube-scheduler"
			}
			held, release := c.Hold(binds)
			c.Fill(30, "pods slow/p", pod("web", ""))
			<-held
			c.Create("pods a/p", pod("web", ""))
			c.Await("pods a/p", `"nodeName"`)
			release()
			c.ExpectCount(30, "pods slow/", `"nodeName"`)
			c.Admit(func(a *resource.Attributes) error {
				if binds(a) {
					return errors.New("not today")
				}
				return nil
			})
			c.Create("pods slow/refused", pod("web", ""))
			c.Expect("pods slow/refused", `"reason":"SchedulerError"`, "not today")
		},
	})
}

func TestVolumes(t *testing.T) {
	const data, mounts = "persistentvolumeclaims a/data", `"volumes":[{"name":"v","persistentVolumeClaim":{"claimName":"data"}}]`
	const claimSpec = `"spec":{"storageClassName":"disk","accessModes":["ReadWriteOncePod"],"resources":{"requests":{"storage":"1Gi"}}}`
	const volumeSpec = `"spec":{"storageClassName":"disk","accessModes":["ReadWriteOncePod"],"capacity":{"storage":"1Gi"},"csi":{"driver":"example.test","volumeHandle":"h"},
		"nodeAffinity":{"required":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"zone","operator":"In","values":["west"]}]}]}}}`
	const late = `"volumeBindingMode":"WaitForFirstConsumer"`
	checkRules(t, map[string]func(*cluster){
		"a Pod waits for its claim, and goes where the volume is": func(c *cluster) {
			c.Create("pods a/p", pod("web", "", mounts))
			c.Expect("pods a/p", `0/3 nodes are available: persistentvolumeclaim \"data\" not found.`)
			c.Create(data, claimSpec)
			c.Expect("pods a/p", "pod has unbound immediate PersistentVolumeClaims")
			c.Create("persistentvolumes v", volumeSpec)
			c.Expect("pods a/p", on("n3"))
			c.Create("pods a/second", pod("web", "", mounts))
			c.Expect("pods a/second", "ReadWriteOncePod access mode already in-use by another pod")
		},
		"a volume's zone counts too": func(c *cluster) {
			c.Patch("nodes n3", `{"metadata":{"labels":{"topology.kubernetes.io/zone":"c"}}}`)
			c.Create("persistentvolumes v", `"metadata":{"labels":{"topology.kubernetes.io/zone":"a__b"}}`, volumeSpec)
			c.Create(data, claimSpec)
			c.Create("pods a/p", pod("web", "", mounts))
			c.Expect("pods a/p", "1 node(s) had no available volume zone")
			c.Patch("nodes n3", `{"metadata":{"labels":{"topology.kubernetes.io/zone":"b"}}}`)
			c.Expect("pods a/p", on("n3"))
		},
		"the first consumer picks a volume": func(c *cluster) {
			c.Create("storageclasses disk", late, `"provisioner":"kubernetes.io/no-provisioner"`)
			c.Create(data, claimSpec)
			c.Create("pods a/p", pod("web", "", mounts))
			c.Expect("pods a/p", "3 node(s) didn't find available persistent volumes to bind")
			c.Create("persistentvolumes v", volumeSpec)
			c.Expect("pods a/p", on("n3"))
			c.Expect(data, `"volumeName":"v"`)
		},
		"or has one made, and asks again if the provisioner gives up": func(c *cluster) {
			c.Create("storageclasses disk", late, `"provisioner":"example.test/disk","allowedTopologies":[{"matchLabelExpressions":[{"key":"zone","values":["west"]}]}]`)
			c.Create(data, claimSpec)
			c.Create("pods a/p", pod("web", "", mounts))
			c.Expect(data, `selected-node":"n3"`)
			c.Create("nodes n0", nodeIn("west", "n0"))
			c.Patch(data, `{"metadata":{"annotations":{"volume.kubernetes.io/selected-node":null}}}`)
			c.Expect(data, `selected-node":"n0"`)
			c.Expect("pods a/p", `!"nodeName"`)
			c.Create("persistentvolumes v", strings.Replace(volumeSpec, "{", `{"claimRef":{"namespace":"a","name":"data"},`, 1))
			c.Expect("pods a/p", on("n0"))
		},
	})
}

func TestWorkIsInProportionToTheChange(t *testing.T) {
	const spread = `"topologySpreadConstraints":[{"maxSkew":1,"topologyKey":"host","whenUnsatisfiable":"DoNotSchedule","labelSelector":{"matchLabels":{"app":"web"}}}]`
	controllertest.ExpectFlat(t, register, func(c *cluster, size int) func(int) {
		c.Fill(3, "nodes n", nodeIn("east", "n#"))
		c.Fill(size, "pods a/placed", pod("web", "", spread))
		c.Fill(size, "pods a/huge", pod("huge", cpu("9")))
		c.Settle()
		return func(n int) { c.Create(fmt.Sprint("pods a/new", n), pod("web", "", spread)) }
	})
}

func TestRoomThatComesFreeRetriesOnePodOfEachCrowd(t *testing.T) {
	controllertest.ExpectFlat(t, register, func(c *cluster, size int) func(int) {
		c.Create("nodes n1", nodeIn("east", "n1"))
		c.Settle() // or the first list would line the Pods up by name, and not by arrival
		c.Fill(size, "pods a/p", pod("web", cpu("4")))
		c.Settle()
		return func(n int) {
			c.Expect(fmt.Sprint("pods a/p", n), `"nodeName":"n1"`)
			remove(c, fmt.Sprint("p", n))
		}
	})
}
