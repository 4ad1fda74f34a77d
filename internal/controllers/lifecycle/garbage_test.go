package lifecycle

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/resource"
)

const owner, child = "configmaps a/owner", "configmaps a/child"

func absentOwner(apiVersion, kind string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"name":"absent","uid":"1"}`, apiVersion, kind)
}

func TestGarbageCollection(t *testing.T) {
	checkRules(t, map[string]func(c *cluster){
		"background deletion cascades": func(c *cluster) {
			c.Create("secrets a/grandchild", ownedBy(c.Create(child, ownedBy(c.Create(owner)))))
			c.Expect("secrets a/grandchild", exists)
			c.Delete(owner, background)
			c.Expect("secrets a/grandchild", gone)
		},
		"an owner that stays keeps the dependent, which forgets the other": func(c *cluster) {
			c.Create(child, ownedBy(c.Create(owner), c.Create("configmaps a/other")))
			c.Delete(owner, foreground)
			c.Expect(child, `"name":"other"`, `!"name":"owner"`)
			c.Expect(owner, gone)
		},
		"a successor of the same name is not the owner": func(c *cluster) {
			first := c.Create(owner)
			c.Delete(owner, background)
			c.Create(owner)
			c.Create(child, ownedBy(first))
			c.Expect(child, gone)
		},
		"an owner in another namespace counts as gone": func(c *cluster) {
			c.Create("configmaps b/child", ownedBy(c.Create(owner)))
			c.Expect("configmaps b/child", gone)
		},
		"a cluster-scoped object with a namespaced owner is never collected": func(c *cluster) {
			c.Create("clusterroles r", ownedBy(c.Create(owner)))
			c.Settle()
			c.Delete(owner, background)
			c.Expect("clusterroles r", exists)
		},
		"a kind may be in lower case": func(c *cluster) {
			c.Create(child, ownedBy(absentOwner("v1", "configmap")))
			c.Expect(child, gone)
		},
		"an owner of an unknown kind keeps the dependent until the kind is served": func(c *cluster) {
			c.Create(child, ownedBy(absentOwner("example.test/v1", "Widget")))
			c.Expect(child, exists)
			c.Define("Widget")
			c.Expect(child, gone)
		},
		"a reference whose kind is corrected is looked at again": func(c *cluster) {
			c.Create(child, ownedBy(absentOwner("v1", "Typo")))
			c.Expect(child, exists)
			c.Patch(child, "{"+ownedBy(absentOwner("v1", "Secret"))+"}")
			c.Expect(child, gone)
		},
		"an owner that went with its kind is gone": func(c *cluster) {
			definition := c.Define("Widget")
			c.Create(child, ownedBy(c.Create("example.test/widgets a/w")))
			proceed := backlog(c)
			c.Delete(definition, background)
			c.Await(definition, gone)
			proceed()
			c.Expect(child, gone)
		},
		"a dependent that is not served holds up no owner, and is collected once it is": func(c *cluster) {
			definition := c.Define("Widget")
			c.Create("example.test/widgets a/w", ownedBy(c.Create(owner)))
			c.Patch(definition, serving(false))
			c.Delete(owner, foreground)
			c.Expect(owner, gone)
			c.Patch(definition, serving(true))
			c.Expect("example.test/widgets a/w", gone)
		},
		"foreground deletion waits for blocking dependents at any depth": func(c *cluster) {
			c.Create("secrets a/grandchild", heldAndOwnedBy(c.Create(child, ownedBy(c.Create(owner)))))
			c.Delete(owner, foreground)
			c.Expect(owner, "foregroundDeletion")
			c.Expect("secrets a/grandchild", "deletionTimestamp")
			c.Patch("secrets a/grandchild", release)
			c.Expect(owner, gone)
		},
		"foreground deletion does not wait for a dependent that does not block": func(c *cluster) {
			c.Create(child, heldAndOwnedBy(strings.Replace(c.Create(owner), "true", "false", 1)))
			c.Delete(owner, foreground)
			c.Expect(owner, gone)
			c.Expect(child, "deletionTimestamp")
		},
		"foreground deletion ends in a cycle": func(c *cluster) {
			c.Patch(owner, "{"+ownedBy(c.Create(child, ownedBy(c.Create(owner))))+"}")
			c.Delete(owner, foreground)
			c.Expect(owner, gone)
			c.Expect(child, gone)
		},
		"a dependent's own finalizer chooses its policy": func(c *cluster) {
			middle := c.Create(child, `"metadata":{"finalizers":["orphan"],"ownerReferences":[`+c.Create(owner)+`]}`)
			c.Create("secrets a/grandchild", ownedBy(middle))
			c.Delete(owner, background)
			c.Expect(child, gone)
			c.Expect("secrets a/grandchild", exists, "!ownerReferences")
		},
		"an orphaning owner waits for a dependent that cannot be changed": func(c *cluster) {
			c.Create(child, ownedBy(c.Create(owner)))
			c.Admit(func(a *resource.Attributes) error {
				if a.Name == "child" {
					return fmt.Errorf("%s is frozen", a.Name)
				}
				return nil
			})
			c.Delete(owner, orphan)
			if c.TrySettle() == nil || c.JSON(owner) == gone {
				c.Error("the owner went before its dependent was orphaned")
			}
			c.Admit(admitAll)
			c.Expect(owner, gone)
			c.Expect(child, exists)
		},
		"a refused deletion holds up no other, and is tried again": func(c *cluster) {
			ref := c.Create(owner)
			c.Create("configmaps a/precious", ownedBy(ref))
			c.Create(child, ownedBy(ref))
			c.Admit(refuseDeleting("precious"))
			c.Delete(owner, background)
			c.Await(child, gone)
			c.Admit(admitAll)
			c.Expect("configmaps a/precious", gone)
		},
	})
}

// backlog keeps the collector from all work in the namespace "a", until proceed is called.
func backlog(c *cluster) (proceed func()) {
	ref := c.Create("configmaps a/cascade")
	for i := range 50 {
		c.Create(fmt.Sprint("secrets a/slow-", i), ownedBy(ref))
	}
	c.Settle()
	stuck, proceed := c.Hold(func(a *resource.Attributes) bool { return strings.HasPrefix(a.Name, "slow-") })
	c.Delete("configmaps a/cascade", background)
	<-stuck
	return proceed
}

func TestPoliciesUnderABacklog(t *testing.T) {
	checkRules(t, map[string]func(c *cluster){
		"a dependent that is newer than its owner's place in the queue is orphaned": func(c *cluster) {
			top := c.Create("configmaps a/top")
			proceed := backlog(c)
			c.Create(child, ownedBy(c.Create(owner, ownedBy(top))))
			c.Delete(owner, orphan)
			proceed()
			c.Expect(owner, gone)
			c.Expect(child, exists, "!ownerReferences")
		},
		"or awaited": func(c *cluster) {
			top := c.Create("configmaps a/top")
			proceed := backlog(c)
			c.Create(child, heldAndOwnedBy(c.Create(owner, ownedBy(top))))
			c.Delete(owner, foreground)
			proceed()
			c.Expect(owner, "foregroundDeletion")
		},
		"an orphan is not lost to an owner that went before": func(c *cluster) {
			c.Create(child, ownedBy(c.Create(owner), c.Create("configmaps a/other")))
			proceed := backlog(c)
			c.Delete("configmaps a/other", background)
			c.Delete(owner, orphan)
			proceed()
			c.Expect(child, exists, "!ownerReferences")
		},
		"a dependent that is adopted during its deletion stays": func(c *cluster) {
			c.Create(child, ownedBy(c.Create(owner)))
			stuck, proceed := c.Hold(func(a *resource.Attributes) bool { return a.Operation == resource.Deleting && a.Name == "child" })
			c.Delete(owner, background)
			<-stuck
			c.Patch(child, "{"+ownedBy(c.Create("configmaps a/other"))+"}")
			proceed()
			c.Expect(child, exists)
		},
	})
}

func TestPoliciesInACrowdOnTwoReplicas(t *testing.T) {
	const clients, each = 8, 45
	policies := []metav1.DeletionPropagation{orphan, foreground, background}
	first, second := controllertest.StartReplicas(t, registerAll, registerAll)
	replicas := []*cluster{first, second}
	top := first.Create("configmaps a/top")
	var crowd sync.WaitGroup
	for client := range clients {
		crowd.Go(func() {
			for n := client * each; n < (client+1)*each; n++ {
				here, there := replicas[n%2], replicas[n/2%2]
				ref := here.Create(fmt.Sprint(owner, n), ownedBy(top))
				there.Create(fmt.Sprint(child, n), heldAndOwnedBy(ref))
				here.Delete(fmt.Sprint(owner, n), policies[n%3])
			}
		})
	}
	crowd.Wait()
	first.Settle()
	second.Settle()
	for n := range clients * each {
		switch policies[n%3] {
		case orphan:
			first.Expect(fmt.Sprint(owner, n), gone)
			first.Expect(fmt.Sprint(child, n), exists, "!deletionTimestamp", "!ownerReferences")
		case foreground:
			first.Expect(fmt.Sprint(owner, n), "foregroundDeletion")
			first.Expect(fmt.Sprint(child, n), "deletionTimestamp")
		default:
			first.Expect(fmt.Sprint(child, n), "deletionTimestamp")
		}
	}
}

func TestALaggingReplicaCatchesUpBeforeItReleasesAnOwner(t *testing.T) {
	collecting, other := controllertest.StartReplicas(t, registerAll, func(*cluster) {})
	ref := collecting.Create(owner)
	collecting.Create(child, heldAndOwnedBy(ref))
	collecting.Delete(owner, foreground)
	collecting.Settle()
	// The replica hears that the only dependent it knows of is gone, and not yet of the next.
	collecting.Manager.Current(func() {
		collecting.Patch(child, release)
		other.Create("configmaps a/late", heldAndOwnedBy(ref))
	})
	collecting.Expect(owner, "foregroundDeletion")
}
