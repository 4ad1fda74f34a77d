package validation

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/utils/ptr"
)

// isPlainMeta reports true only if the library would find nothing wrong with an object's metadata.
func isPlainMeta(obj metav1.Object, scope Scope, rule NameRule) bool {
	name, prefix, namespace, finalizers := obj.GetName(), obj.GetGenerateName(), obj.GetNamespace(), obj.GetFinalizers()
	return name != "" && len(rule(name, false)) == 0 && (prefix == "" || len(rule(prefix, true)) == 0) &&
		(scope == Namespaced && isLabel(namespace) || scope == ClusterScoped && namespace == "") &&
		!slices.ContainsFunc(finalizers, func(name string) bool { return name == metav1.FinalizerOrphanDependents || !isQualifiedName(name) }) &&
		hasPlainParts(obj)
}

// isPlainMetaUpdate is isPlainMeta for a change to the metadata.
func isPlainMetaUpdate(obj, old metav1.Object) bool {
	return obj.GetDeletionTimestamp() == nil && old.GetDeletionTimestamp() == nil &&
		obj.GetDeletionGracePeriodSeconds() == nil && old.GetDeletionGracePeriodSeconds() == nil &&
		obj.GetResourceVersion() != "" && obj.GetGeneration() >= old.GetGeneration() &&
		obj.GetName() == old.GetName() && obj.GetNamespace() == old.GetNamespace() && obj.GetUID() == old.GetUID() &&
		obj.GetCreationTimestamp().Time.Equal(old.GetCreationTimestamp().Time) && hasPlainParts(obj)
}

func hasPlainParts(obj metav1.Object) bool {
	return obj.GetGeneration() >= 0 && areLabels(obj.GetLabels()) && areAnnotations(obj.GetAnnotations()) &&
		arePlainOwners(obj.GetOwnerReferences()) && arePlainManagers(withoutPlainParts{obj}.GetManagedFields())
}

func arePlainOwners(owners []metav1.OwnerReference) bool {
	controllers := 0
	for _, owner := range owners {
		if ptr.Deref(owner.Controller, false) {
			controllers++
		}
		version := owner.APIVersion[strings.IndexByte(owner.APIVersion, '/')+1:]
		if !isLabel(version) || owner.Kind == "" || owner.Kind == "Event" || owner.Name == "" || owner.UID == "" {
			return false
		}
	}
	return controllers <= 1
}

func arePlainManagers(entries []metav1.ManagedFieldsEntry) bool {
	for i := range entries {
		e := &entries[i]
		if e.Operation != metav1.ManagedFieldsOperationApply && e.Operation != metav1.ManagedFieldsOperationUpdate ||
			e.FieldsType != "FieldsV1" || len(e.Subresource) > metavalidation.MaxSubresourceNameLength ||
			len(e.Manager) > metavalidation.FieldManagerMaxLength || strings.ContainsFunc(e.Manager, func(r rune) bool { return r < ' ' || r > '~' }) {
			return false
		}
	}
	return true
}
