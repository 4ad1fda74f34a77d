package quota

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
)

// A Scope is a condition on the objects that a quota applies to.
type Scope = corev1.ScopedResourceSelectorRequirement

// Scopes returns a quota's scopes, from both of the fields that hold them.
func Scopes(q *corev1.ResourceQuota) (scopes []Scope) {
	for _, name := range q.Spec.Scopes {
		scopes = append(scopes, Scope{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if q.Spec.ScopeSelector != nil {
		scopes = append(scopes, q.Spec.ScopeSelector.MatchExpressions...)
	}
	return scopes
}

// Covers reports whether an object is in all of a quota's scopes.
func Covers(q *corev1.ResourceQuota, obj resource.Object) bool {
	return !slices.ContainsFunc(Scopes(q), func(scope Scope) bool { return !InScope(scope, obj) })
}

// InScope reports whether an object is in a scope. Only pods and volume claims can be.
func InScope(scope Scope, obj resource.Object) bool {
	switch obj := obj.(type) {
	case *corev1.Pod:
		return podInScope(scope, obj)
	case *corev1.PersistentVolumeClaim:
		classes := []string{ptr.Deref(obj.Spec.VolumeAttributesClassName, ""), ptr.Deref(obj.Status.CurrentVolumeAttributesClassName, "")}
		if modifying := obj.Status.ModifyVolumeStatus; modifying != nil {
			classes = append(classes, modifying.TargetVolumeAttributesClassName)
		}
		classes = slices.DeleteFunc(classes, func(class string) bool { return class == "" })
		if len(classes) == 0 {
			classes = []string{""}
		}
		return scope.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass &&
			slices.ContainsFunc(classes, func(class string) bool { return selects(scope, class) })
	}
	return false
}

func podInScope(scope Scope, pod *corev1.Pod) bool {
	switch name := scope.ScopeName; name {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (pod.Spec.ActiveDeadlineSeconds != nil) == (name == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return (pod.Status.QOSClass == corev1.PodQOSBestEffort) == (name == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		return selects(scope, pod.Spec.PriorityClassName)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		affinity := ptr.Deref(pod.Spec.Affinity, corev1.Affinity{})
		return crossesNamespaces(affinity.PodAffinity) || crossesNamespaces((*corev1.PodAffinity)(affinity.PodAntiAffinity))
	}
	return false
}

// selects applies a scope's operator to the name of a class, which is "" for none.
func selects(scope Scope, class string) bool {
	listed := class != "" && slices.Contains(scope.Values, class)
	switch scope.Operator {
	case corev1.ScopeSelectorOpIn:
		return listed
	case corev1.ScopeSelectorOpNotIn:
		return !listed
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	}
	return class != ""
}

func crossesNamespaces(affinity *corev1.PodAffinity) bool {
	crosses := func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	}
	return affinity != nil && (slices.ContainsFunc(affinity.RequiredDuringSchedulingIgnoredDuringExecution, crosses) ||
		slices.ContainsFunc(affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			func(weighted corev1.WeightedPodAffinityTerm) bool { return crosses(weighted.PodAffinityTerm) }))
}
