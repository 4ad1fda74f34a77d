package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/resource"
)

type cluster = controllertest.Cluster

const (
	background = metav1.DeletePropagationBackground
	foreground = metav1.DeletePropagationForeground
	orphan     = metav1.DeletePropagationOrphan

	gone, exists = controllertest.Gone, controllertest.Exists

	held      = `"metadata":{"finalizers":["example.test/hold"]}`
	release   = `{"metadata":{"finalizers":null}}`
	claimSpec = `"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}`
	claimHeld = `"metadata":{"finalizers":["kubernetes.io/pvc-protection"]}`
)

func registerAll(c *cluster) {
	system.RegisterDefinitions(c.Manager, c.Catalog)
	Register(c.Manager, Config{Controllers: Names(), RootCA: func() []byte { return []byte("the CA") }})
}

// checkRules plays each rule's story on a cluster of its own.
func checkRules(t *testing.T, rules map[string]func(c *cluster)) {
	for rule, story := range rules {
		t.Run(rule, func(t *testing.T) { story(controllertest.Start(t, registerAll)) })
	}
}

func ownedBy(owners ...string) string {
	return `"metadata":{"ownerReferences":[` + strings.Join(owners, ",") + `]}`
}

func heldAndOwnedBy(owner string) string {
	return `"metadata":{"finalizers":["example.test/hold"],"ownerReferences":[` + owner + `]}`
}

// podSpec is that of a pod which asks for 100m of CPU. node may be "".
func podSpec(node, volumes string) string {
	return fmt.Sprintf(`"spec":{"nodeName":%q,"volumes":[%s],"containers":[{"name":"c","image":"i","resources":{"requests":{"cpu":"100m"}}}]}`, node, volumes)
}

func mounting(claim string) string {
	return fmt.Sprintf(`{"name":"v","persistentVolumeClaim":{"claimName":%q}}`, claim)
}

func refuseDeleting(name string) func(*resource.Attributes) error {
	return func(a *resource.Attributes) error {
		if a.Operation == resource.Deleting && a.Name == name {
			return errors.New("it is precious")
		}
		return nil
	}
}

func admitAll(*resource.Attributes) error { return nil }

func TestNamespaceDefaults(t *testing.T) {
	checkRules(t, map[string]func(c *cluster){
		"a namespace gets its account and its CA, and gets them back": func(c *cluster) {
			c.Create("namespaces a")
			c.Expect("serviceaccounts a/default", exists)
			c.Delete("serviceaccounts a/default", background)
			c.Patch("configmaps a/kube-root-ca.crt", `{"data":{"ca.crt":"forged"}}`)
			c.Expect("serviceaccounts a/default", exists)
			c.Expect("configmaps a/kube-root-ca.crt", "the CA")
		},
		"stuck writes in one namespace hold up no controller in another": func(c *cluster) {
			owner := c.Create("configmaps slow/owner")
			for i := range 100 {
				c.Create(fmt.Sprint("secrets slow/s", i), ownedBy(owner))
			}
			stuck, _ := c.Hold(func(a *resource.Attributes) bool { return a.Namespace == "slow" && a.Name != "owner" })
			c.Create("namespaces slow")
			c.Delete("configmaps slow/owner", background)
			<-stuck
			c.Create("namespaces a")
			c.Await("serviceaccounts a/default", exists)
			c.Create("resourcequotas a/q", `"spec":{"hard":{"secrets":"1"}}`)
			c.Await("resourcequotas a/q", `"used"`)
			c.Create("secrets a/child", ownedBy(c.Create("configmaps a/owner")))
			c.Delete("configmaps a/owner", background)
			c.Await("secrets a/child", gone)
			c.Delete("namespaces a", background)
			c.Await("namespaces a", gone)
		},
	})
}

// gate: OrderedNamespaceDeletion
func TestNamespaceDeletion(t *testing.T) {
	checkRules(t, map[string]func(c *cluster){
		"its conditions count what remains": func(c *cluster) {
			c.Create("namespaces a")
			c.Create("secrets a/one", held)
			c.Create("secrets a/two", held)
			c.Create("secrets b/other")
			c.Delete("namespaces a", background)
			c.Expect("namespaces a", "secrets. has 2 resource instances", "example.test/hold in 2 resource instances")
			c.Patch("secrets a/one", release)
			c.Expect("namespaces a", "secrets. has 1 resource instances", "example.test/hold in 1 resource instances")
			c.Patch("secrets a/two", release)
			c.Expect("namespaces a", gone)
			c.Expect("secrets b/other", "!deletionTimestamp", exists)
		},
		"pods go first": func(c *cluster) {
			c.Create("namespaces a")
			c.Create("pods a/p", held, podSpec("", ""))
			c.Create("secrets a/s")
			c.Delete("namespaces a", background)
			c.Expect("secrets a/s", exists)
			c.Patch("pods a/p", release)
			c.Expect("secrets a/s", gone)
		},
		"a refused deletion is reported and tried again": func(c *cluster) {
			c.Create("namespaces a")
			c.Create("secrets a/precious")
			c.Admit(refuseDeleting("precious"))
			c.Delete("namespaces a", background)
			c.Await("namespaces a", "Failed to delete all resource types, 1 remaining: it is precious")
			c.Admit(admitAll)
			c.Expect("namespaces a", gone)
		},
		"a create that was in progress does not outlive it": func(c *cluster) {
			c.Create("namespaces a")
			c.Settle()
			stuck, proceed := c.Hold(func(a *resource.Attributes) bool { return a.Name == "late" })
			var creating sync.WaitGroup
			creating.Go(func() { c.Create("secrets a/late") })
			<-stuck
			c.Delete("namespaces a", background)
			c.Create("namespaces b")
			c.Delete("namespaces b", background)
			c.Await("namespaces b", gone)
			proceed()
			creating.Wait()
			c.Expect("secrets a/late", gone)
			c.Expect("namespaces a", gone)
		},
		"what is no longer served does not hold it": func(c *cluster) {
			definition := c.Define("Widget")
			c.Create("namespaces a")
			c.Create("example.test/widgets a/w", held)
			c.Delete("namespaces a", background)
			c.Expect("namespaces a", "widgets.example.test has 1")
			c.Patch(definition, serving(false))
			c.Expect("namespaces a", gone)
		},
	})
}

func serving(served bool) string {
	return fmt.Sprintf(`{"spec":{"versions":[{"name":"v1","served":%t,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`, served)
}

func TestQuotaStatus(t *testing.T) {
	const q = "resourcequotas a/q"
	checkRules(t, map[string]func(c *cluster){
		"usage follows creates, ends and deletes": func(c *cluster) {
			c.Create("pods a/early", podSpec("", ""))
			c.Create(q, `"spec":{"hard":{"pods":"9","cpu":"9"}}`)
			c.Expect(q, `"used":{"cpu":"100m","pods":"1"}`)
			c.Create("pods a/late", podSpec("", ""))
			c.Create("pods b/elsewhere", podSpec("", ""))
			c.Expect(q, `"used":{"cpu":"200m","pods":"2"}`)
			c.Patch("pods a/early status", `{"status":{"phase":"Succeeded"}}`)
			c.Expect(q, `"used":{"cpu":"100m","pods":"1"}`)
			c.Delete("pods a/late", background)
			c.Expect(q, `"used":{"cpu":"0","pods":"0"}`)
		},
		"a new spec is counted anew": func(c *cluster) {
			c.Create("secrets a/s")
			c.Create(q, `"spec":{"hard":{"pods":"9"}}`)
			c.Settle()
			c.Patch(q, `{"spec":{"hard":{"pods":null,"secrets":"9"}}}`)
			c.Expect(q, `"status":{"hard":{"secrets":"9"},"used":{"secrets":"1"}}`)
		},
		"a charge for a write that failed is taken back": func(c *cluster) {
			c.Create(q, `"spec":{"hard":{"secrets":"9"}}`)
			c.Settle()
			c.Patch(q+" status", `{"status":{"used":{"secrets":"1"}}}`)
			c.Expect(q, `"used":{"secrets":"0"}`)
		},
		"a pod stops counting when it is overdue": func(c *cluster) {
			c.Create(q, `"spec":{"hard":{"pods":"9"}}`)
			c.Create("pods a/p", podSpec("node", ""))
			c.Delete("pods a/p", background)
			c.Expect(q, `"used":{"pods":"1"}`)
			c.Step(2 * time.Minute)
			c.Expect(q, `"used":{"pods":"0"}`)
		},
		"a custom resource counts once it is defined": func(c *cluster) {
			c.Create(q, `"spec":{"hard":{"count/widgets.example.test":"9"}}`)
			c.Expect(q, `!"used"`)
			c.Define("Widget")
			c.Create("example.test/widgets a/w")
			c.Expect(q, `"used":{"count/widgets.example.test":"1"}`)
		},
	})
}

func TestVolumeProtection(t *testing.T) {
	const claim = "persistentvolumeclaims a/p-v"
	checkRules(t, map[string]func(c *cluster){
		"a claim is held until the last scheduled pod has gone": func(c *cluster) {
			c.Create(claim, claimHeld, claimSpec)
			c.Create("pods a/unscheduled", podSpec("", mounting("p-v")))
			c.Create("pods b/elsewhere", podSpec("node", mounting("p-v")))
			for _, pod := range []string{"pods a/one", "pods a/two"} {
				c.Create(pod, podSpec("node", mounting("p-v")))
			}
			c.Delete(claim, background)
			for _, pod := range []string{"pods a/one", "pods a/two"} {
				c.Patch(pod+" status", `{"status":{"phase":"Succeeded"}}`)
				c.Expect(claim, exists)
				c.Delete(pod, background)
			}
			c.Expect(claim, gone)
		},
		"an ephemeral claim is held only by the pod that controls it": func(c *cluster) {
			pod := c.Create("pods a/p", podSpec("node", `{"name":"v","ephemeral":{"volumeClaimTemplate":{`+claimSpec+`}}}`))
			c.Create(claim, claimHeld, claimSpec)
			c.Delete(claim, background)
			c.Expect(claim, gone)
			c.Create(claim, claimHeld, claimSpec)
			c.Patch(claim, "{"+ownedBy(strings.Replace(pod, "blockOwnerDeletion", "controller", 1))+"}")
			c.Delete(claim, background)
			c.Expect(claim, exists)
		},
		"a volume is held while it is bound, and its class while it exists": func(c *cluster) {
			const volume, class = "persistentvolumes v", "volumeattributesclasses fast"
			c.Create(class, `"metadata":{"finalizers":["kubernetes.io/vac-protection"]},"driverName":"d","parameters":{"a":"b"}`)
			c.Create(volume, `"metadata":{"finalizers":["kubernetes.io/pv-protection"]}`, `"spec":{"accessModes":["ReadWriteOnce"],
				"capacity":{"storage":"1Gi"},"csi":{"driver":"d","volumeHandle":"h"},"volumeAttributesClassName":"fast"}`)
			c.Patch(volume+" status", `{"status":{"phase":"Bound"}}`)
			c.Delete(volume, background)
			c.Delete(class, background)
			c.Expect(volume, exists)
			c.Expect(class, exists)
			c.Patch(volume+" status", `{"status":{"phase":"Released"}}`)
			c.Expect(volume, gone)
			c.Expect(class, gone)
		},
	})
}

func gathering(label string) string {
	return fmt.Sprintf(`"aggregationRule":{"clusterRoleSelectors":[{"matchLabels":{"to":%q}}]}`, label)
}

func labelled(label string) string { return fmt.Sprintf(`"metadata":{"labels":{"to":%q}}`, label) }

const toyRules = `"rules":[{"apiGroups":[""],"resources":["toys"],"verbs":["get"]}]`

func TestRoleAggregation(t *testing.T) {
	checkRules(t, map[string]func(c *cluster){
		"rules pass through a chain, once each, and leave with their label": func(c *cluster) {
			c.Create("clusterroles top", gathering("top"))
			c.Create("clusterroles middle", labelled("top"), gathering("middle"))
			c.Create("clusterroles one", labelled("middle"), toyRules)
			c.Create("clusterroles two", labelled("middle"), toyRules)
			c.Expect("clusterroles top", "toys", "!},{")
			c.Delete("clusterroles one", background)
			c.Patch("clusterroles two", `{"metadata":{"labels":null}}`)
			c.Expect("clusterroles top", "!toys")
		},
	})
}

func TestControllersWriteAsTheirServiceAccounts(t *testing.T) {
	c := controllertest.Start(t, registerAll)
	var mu sync.Mutex
	var writes []string
	c.Admit(func(a *resource.Attributes) error {
		mu.Lock()
		defer mu.Unlock()
		writes = append(writes, fmt.Sprint(a.User.GetName(), " ", a.User.GetGroups(), " ", a.Operation, " ", a.Resource.Path()))
		return nil
	})
	c.Create("namespaces a")
	c.Create("clusterroles top", gathering("top"))
	c.Create("clusterroles part", labelled("top"), toyRules)
	c.Create("resourcequotas a/q", `"spec":{"hard":{"pods":"9"}}`)
	c.Create("persistentvolumeclaims a/c", claimHeld, claimSpec)
	c.Delete("persistentvolumeclaims a/c", background)
	c.Create("secrets a/child", ownedBy(c.Create("configmaps a/owner")))
	c.Delete("configmaps a/owner", background)
	c.Settle()
	c.Delete("namespaces a", background)
	c.Settle()
	for account, write := range map[string]string{
		"generic-garbage-collector":          "DELETE secrets",
		"namespace-controller":               "UPDATE namespaces/finalize",
		"service-account-controller":         "CREATE serviceaccounts",
		"root-ca-cert-publisher":             "CREATE configmaps",
		"clusterrole-aggregation-controller": "UPDATE clusterroles",
		"resourcequota-controller":           "UPDATE resourcequotas/status",
		"pvc-protection-controller":          "UPDATE persistentvolumeclaims",
	} {
		want := "system:serviceaccount:kube-system:" + account + " [system:serviceaccounts system:serviceaccounts:kube-system system:authenticated] " + write
		if !slices.Contains(writes, want) {
			t.Errorf("admission never saw %s, but:\n%s", want, strings.Join(writes, "\n"))
		}
	}
}
