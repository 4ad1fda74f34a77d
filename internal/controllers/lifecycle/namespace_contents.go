package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// contents is what is known of the objects in one terminating namespace. The manager's lock guards it.
type contents struct {
	// pending has the objects that are queued, and remaining those that outlasted their last sync.
	pending   sets.Set[workqueue.Key]
	remaining map[workqueue.Key]remnant
	// resources and finalizers count the remaining objects.
	resources, finalizers counter[string]
	// failures has, for each resource, an object that could not be deleted, and why.
	failures map[string]deletionFailure
	failed   counter[string]
}

// A remnant is an object that is still there after an attempt to delete it.
type remnant struct {
	resource   string
	finalizers []string
	err        error
}

type deletionFailure struct {
	key     workqueue.Key
	message string
}

func newContents() *contents {
	return &contents{
		pending: sets.New[workqueue.Key](), remaining: map[workqueue.Key]remnant{},
		resources: counter[string]{}, finalizers: counter[string]{},
		failures: map[string]deletionFailure{}, failed: counter[string]{},
	}
}

// record notes the outcome of an object's sync. left is nil if the object is gone.
func (c *contents) record(key workqueue.Key, left *remnant) {
	c.pending.Delete(key)
	if left != nil {
		c.count(*left, +1)
		// Keeping to one object's error spares the namespace a write at each retry of another.
		shown, found := c.failures[left.resource]
		if left.err != nil && (!found || shown.key == key || c.remaining[shown.key].err == nil) {
			c.failures[left.resource] = deletionFailure{key, left.err.Error()}
		}
	}
	if before, found := c.remaining[key]; found {
		c.count(before, -1)
	}
	delete(c.remaining, key)
	if left != nil {
		c.remaining[key] = *left
	}
}

func (c *contents) count(r remnant, delta int) {
	c.resources.add(r.resource, delta)
	for _, finalizer := range r.finalizers {
		c.finalizers.add(finalizer, delta)
	}
	if r.err != nil {
		c.failed.add(r.resource, delta)
	}
	if c.failed[r.resource] == 0 {
		delete(c.failures, r.resource)
	}
}

// leftovers is a summary of contents that can be used without the lock.
type leftovers struct {
	resources, finalizers map[string]int
	errs                  []string
}

func (c *contents) summary() leftovers {
	l := leftovers{resources: maps.Clone(c.resources), finalizers: maps.Clone(c.finalizers)}
	for _, failure := range c.failures {
		l.errs = append(l.errs, failure.message)
	}
	slices.Sort(l.errs)
	return l
}

// report sets the conditions that say what a namespace still holds.
func (l leftovers) report(n *corev1.Namespace, now metav1.Time) {
	set := func(kind corev1.NamespaceConditionType, fine, fineMessage, reason, message string, applies bool) {
		condition := corev1.NamespaceCondition{Type: kind, Status: corev1.ConditionFalse, Reason: fine, Message: fineMessage, LastTransitionTime: now}
		if applies {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, reason, message
		}
		i := slices.IndexFunc(n.Status.Conditions, func(c corev1.NamespaceCondition) bool { return c.Type == kind })
		if i < 0 {
			n.Status.Conditions = append(n.Status.Conditions, condition)
			return
		}
		if old := n.Status.Conditions[i]; old.Status == condition.Status {
			condition.LastTransitionTime = old.LastTransitionTime
		}
		n.Status.Conditions[i] = condition
	}
	counted := func(counts map[string]int, format string) string {
		var parts []string
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			parts = append(parts, fmt.Sprintf(format, name, counts[name]))
		}
		return strings.Join(parts, ", ")
	}
	set(corev1.NamespaceDeletionDiscoveryFailure, "ResourcesDiscovered", "All resources successfully discovered", "", "", false)
	set(corev1.NamespaceDeletionGVParsingFailure, "ParsedGroupVersions", "All legacy kube types successfully parsed", "", "", false)
	set(corev1.NamespaceDeletionContentFailure, "ContentDeleted", "All content successfully deleted, may be waiting on finalization",
		"ContentDeletionFailed", fmt.Sprintf("Failed to delete all resource types, %d remaining: %v", len(l.errs), strings.Join(l.errs, ", ")), len(l.errs) > 0)
	set(corev1.NamespaceContentRemaining, "ContentRemoved", "All content successfully removed",
		"SomeResourcesRemain", "Some resources are remaining: "+counted(l.resources, "%s has %d resource instances"), len(l.resources) > 0)
	set(corev1.NamespaceFinalizersRemaining, "ContentHasNoFinalizers", "All content-preserving finalizers finished",
		"SomeFinalizersRemain", "Some content in the namespace has finalizers remaining: "+counted(l.finalizers, "%s in %d resource instances"), len(l.finalizers) > 0)
}
