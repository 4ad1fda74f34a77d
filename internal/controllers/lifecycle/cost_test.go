package lifecycle

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/controllertest"
)

func TestWorkIsInProportionToTheChange(t *testing.T) {
	type prepare = func(c *cluster, size int) (step func(n int))
	fill := func(c *cluster, size int, prefix string, members ...string) {
		for n := range size {
			c.Create(fmt.Sprint(prefix, n), members...)
		}
	}
	touch := func(c *cluster, object string) func(int) {
		return func(n int) { c.Patch(object, fmt.Sprintf(`{"metadata":{"labels":{"n":"%d"}}}`, n)) }
	}
	releasing := func(deleted string, policy metav1.DeletionPropagation) prepare {
		return func(c *cluster, size int) func(int) {
			c.Define("Widget")
			c.Create("namespaces a")
			fill(c, size, "example.test/widgets a/w", heldAndOwnedBy(c.Create(owner)))
			c.Delete(deleted, policy)
			c.Expect("example.test/widgets a/w0", "deletionTimestamp")
			return func(n int) { c.Patch(fmt.Sprint("example.test/widgets a/w", n), release) }
		}
	}
	for name, prepare := range map[string]prepare{
		"a finalizer under a deleted namespace":  releasing("namespaces a", background),
		"a finalizer under a deleted definition": releasing("apiextensions.k8s.io/customresourcedefinitions widgets.example.test", background),
		"a finalizer under a foreground owner":   releasing(owner, foreground),
		"a definition among owned objects": func(c *cluster, size int) func(int) {
			fill(c, size, "secrets a/s", ownedBy(c.Create(owner)))
			return func(n int) { c.Define(fmt.Sprint("Kind", n)) }
		},
		"retrying an orphan that cannot be deleted": func(c *cluster, size int) func(int) {
			fill(c, size, "secrets a/s", ownedBy(c.Create(owner)))
			c.Admit(refuseDeleting("precious"))
			c.Create("configmaps a/precious", ownedBy(absentOwner("v1", "Secret")))
			return touch(c, owner)
		},
		"a pod under a quota": func(c *cluster, size int) func(int) {
			fill(c, size, "pods a/p", podSpec("", ""))
			c.Create("resourcequotas a/q", `"spec":{"hard":{"pods":"9000","cpu":"9000"}}`)
			return func(n int) { c.Create(fmt.Sprint("pods a/new", n), podSpec("", "")) }
		},
		"a pod among deleted claims that are mounted": func(c *cluster, size int) func(int) {
			for n := range size {
				c.Create(fmt.Sprint("pods a/p", n), podSpec("node", mounting(fmt.Sprint("c", n))))
				c.Create(fmt.Sprint("persistentvolumeclaims a/c", n), claimHeld, claimSpec)
				c.Delete(fmt.Sprint("persistentvolumeclaims a/c", n), background)
			}
			return func(n int) { c.Delete(fmt.Sprint("pods a/p", n), background) }
		},
		"a namespace among namespaces": func(c *cluster, size int) func(int) {
			fill(c, size, "namespaces n")
			return func(n int) { c.Create(fmt.Sprint("namespaces new", n)) }
		},
		"an aggregated role among roles": func(c *cluster, size int) func(int) {
			fill(c, size, "clusterroles r", toyRules)
			c.Create("clusterroles top", gathering("top"))
			c.Create("clusterroles part", labelled("top"), toyRules)
			return touch(c, "clusterroles part")
		},
	} {
		t.Run(name, func(t *testing.T) { controllertest.ExpectFlat(t, registerAll, prepare) })
	}
}
