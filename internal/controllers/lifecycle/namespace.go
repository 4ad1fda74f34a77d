package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/registry"
)

// namespaceDeleter empties the namespaces that are being deleted, and then lets go of them.
func namespaceDeleter(config Config) controller {
	namespaces := client[*corev1.Namespace](config)
	return func(ctx context.Context, r *round) error {
		var errs []error
		for _, name := range r.namespaces(namespaces) {
			if entry := namespaces.Entry("", name); deleting(entry) {
				errs = append(errs, raced(finalizeNamespace(ctx, config, r, metaOf(entry))))
			}
		}
		return errors.Join(errs...)
	}
}

// namespaces returns the names of those that have changed, or in which something has.
func (r *round) namespaces(namespaces registry.Client[*corev1.Namespace]) []string {
	names := sets.New[string]()
	if r.whole {
		for _, entry := range namespaces.Entries("", nil) {
			names.Insert(entry.Key)
		}
	}
	for _, event := range r.events {
		if namespace, _, within := strings.Cut(event.Key(), "/"); within || event.Collection == namespaces.Resource().Storage.Collection {
			names.Insert(namespace)
		}
	}
	return sets.List(names)
}

// leftovers is what a namespace still holds.
type leftovers struct {
	resources, finalizers map[string]int
	errs                  []error
}

func finalizeNamespace(ctx context.Context, config Config, r *round, namespace *metav1.ObjectMeta) error {
	// A create that was admitted just before the namespace was marked must not outlive it.
	config.Registry.AwaitWrites()
	left := leftovers{resources: map[string]int{}, finalizers: map[string]int{}}
	// Pods go first, so that none runs on without its policies and secrets.
	if left.sweep(ctx, config, client[*corev1.Pod](config).Resource(), namespace.Name); len(left.resources) == 0 {
		for _, collection := range slices.Sorted(maps.Keys(r.rows)) {
			if row := r.rows[collection]; row.Namespaced {
				left.sweep(ctx, config, row, namespace.Name)
			}
		}
	}
	edit := func(facet string, change func(*corev1.Namespace)) error {
		_, err := client[*corev1.Namespace](config).Facet(facet).Update(ctx, "", namespace.Name, func(n *corev1.Namespace) error {
			if n.UID == namespace.UID {
				change(n)
			}
			return nil
		})
		return err
	}
	err := edit("status", func(n *corev1.Namespace) { left.report(n, metav1.NewTime(config.Registry.Now())) })
	if err != nil || len(left.resources) > 0 {
		return errors.Join(append(left.errs, err)...)
	}
	return edit("finalize", func(n *corev1.Namespace) {
		n.Spec.Finalizers = slices.DeleteFunc(n.Spec.Finalizers, func(name corev1.FinalizerName) bool { return name == corev1.FinalizerKubernetes })
	})
}

// sweep deletes one resource's objects, and counts those that stay.
func (l *leftovers) sweep(ctx context.Context, config Config, row *registry.Resource, namespace string) {
	objects := registry.ClientOf[registry.Object](config.Registry, row).Managing(manager)
	for _, entry := range objects.Entries(namespace, nil) {
		if !deleting(entry) {
			options := metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)}
			if err := raced(objects.Delete(ctx, namespace, entry.Name(), options)); err != nil {
				l.errs = append(l.errs, err)
			}
		}
		if entry = objects.Entry(namespace, entry.Name()); entry != nil {
			l.resources[row.Plural+"."+row.GroupVersion.Group]++
			for _, finalizer := range metaOf(entry).Finalizers {
				l.finalizers[finalizer]++
			}
		}
	}
}

func (l *leftovers) report(n *corev1.Namespace, now metav1.Time) {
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
		"ContentDeletionFailed", fmt.Sprintf("Failed to delete all resource types, %d remaining: %v", len(l.errs), cmp.Or(l.errs...)), len(l.errs) > 0)
	set(corev1.NamespaceContentRemaining, "ContentRemoved", "All content successfully removed",
		"SomeResourcesRemain", "Some resources are remaining: "+counted(l.resources, "%s has %d resource instances"), len(l.resources) > 0)
	set(corev1.NamespaceFinalizersRemaining, "ContentHasNoFinalizers", "All content-preserving finalizers finished",
		"SomeFinalizersRemain", "Some content in the namespace has finalizers remaining: "+counted(l.finalizers, "%s in %d resource instances"), len(l.finalizers) > 0)
}
