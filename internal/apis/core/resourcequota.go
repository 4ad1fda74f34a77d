package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type resourceQuota = *corev1.ResourceQuota

func resourceQuotas() *resource.Resource {
	return resource.Define(resource.Kind[resourceQuota]{
		Names:         namespaced("ResourceQuota", "resourcequotas", "quota"),
		Default:       func(q resourceQuota) { volume.RoundUp(q.Spec.Hard, q.Status.Hard, q.Status.Used) },
		PrepareCreate: func(_ *resource.Request, q resourceQuota) { q.Status = corev1.ResourceQuotaStatus{} },
		PrepareUpdate: func(_ *resource.Request, q, old resourceQuota) { q.Status = old.Status },
		Validate: func(f validation.Field, q resourceQuota) {
			f.Meta(q, validation.Namespaced, validation.SubdomainName)
			validateQuotaSpec(f.Child("spec"), &q.Spec)
		},
		ValidateUpdate: func(f validation.Field, q, old resourceQuota) {
			f.StrictMetaUpdate(q, old)
			validateQuotaSpec(f.Child("spec"), &q.Spec)
			if !sets.New(q.Spec.Scopes...).Equal(sets.New(old.Spec.Scopes...)) {
				f.Child("spec", "scopes").Invalid(q.Spec.Scopes, "field is immutable")
			}
		},
		ResetFields: []string{"status"},
		Deletion:    resource.Deletion[resourceQuota]{ReturnsObject: true},
		Columns: []resource.Column[resourceQuota]{
			resource.NameColumn[resourceQuota](),
			resource.Text("Request", "Request represents a minimum amount of cpu/memory that a container may consume.",
				func(q resourceQuota) string { return quotaUsage(q, false) }),
			resource.Text("Limit", "Limits control the maximum amount of cpu/memory that a container may use independent of contention on the node.",
				func(q resourceQuota) string { return quotaUsage(q, true) }),
			resource.AgeColumn[resourceQuota](),
		},
		Subresources: []resource.Subresource[resourceQuota]{{
			Name:    "status",
			Prepare: func(_ *resource.Request, q, old resourceQuota) { q.Spec = old.Spec },
			Validate: func(f validation.Field, q, old resourceQuota) {
				f.StrictMetaUpdate(q, old)
				validateQuotaAmounts(f.Child("status", "hard"), q.Status.Hard)
				validateQuotaAmounts(f.Child("status", "used"), q.Status.Used)
			},
			ResetFields: []string{"spec"},
		}},
	})
}

func isPodComputeQuota(name corev1.ResourceName) bool {
	return slices.Contains([]corev1.ResourceName{"cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"}, name)
}

func validateQuotaAmounts(f validation.Field, list corev1.ResourceList) {
	for name, amount := range list {
		at := f.Key(string(name))
		podspec.ResourceName(at, name)
		if !strings.Contains(string(name), "/") && !podspec.IsQuotaResource(name) {
			at.Invalid(name, "must be a standard resource for quota")
		}
		podspec.ResourceAmount(at, name, amount)
	}
}

func validateQuotaSpec(f validation.Field, spec *corev1.ResourceQuotaSpec) {
	validateQuotaAmounts(f.Child("hard"), spec.Hard)
	for _, scope := range spec.Scopes {
		if !isKnownScope(scope) {
			f.Child("scopes").Invalid(spec.Scopes, "unsupported scope")
		}
		validateScopeFits(f.Child("scopes"), spec.Scopes, scope, spec.Hard)
	}
	validateScopesAgree(f.Child("scopes"), spec.Scopes, spec.Scopes)
	if spec.ScopeSelector == nil {
		return
	}
	at, shown := f.Child("scopeSelector", "matchExpressions"), validation.Internal(spec.ScopeSelector)
	var scopes []corev1.ResourceQuotaScope
	for _, requirement := range spec.ScopeSelector.MatchExpressions {
		if !isKnownScope(requirement.ScopeName) {
			at.Child("scopeName").Invalid(requirement.ScopeName, "unsupported scope")
		}
		validateScopeFits(at, shown, requirement.ScopeName, spec.Hard)
		validateScopeOperator(at, requirement)
		scopes = append(scopes, requirement.ScopeName)
	}
	validateScopesAgree(at, spec.Scopes, scopes)
}

// isFlagScope reports whether an object is in the scope or not, with no value to compare.
func isFlagScope(scope corev1.ResourceQuotaScope) bool {
	return slices.Contains([]corev1.ResourceQuotaScope{
		"Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "CrossNamespacePodAffinity",
	}, scope)
}

func isKnownScope(scope corev1.ResourceQuotaScope) bool {
	return isFlagScope(scope) || scope == corev1.ResourceQuotaScopePriorityClass || scope == corev1.ResourceQuotaScopeVolumeAttributesClass
}

func scopeCovers(scope corev1.ResourceQuotaScope, name corev1.ResourceName) bool {
	switch {
	case !isKnownScope(scope) || !podspec.IsQuotaResource(name):
		return true
	case scope == corev1.ResourceQuotaScopeVolumeAttributesClass:
		return name == corev1.ResourcePersistentVolumeClaims || name == corev1.ResourceRequestsStorage
	}
	return name == corev1.ResourcePods || scope != corev1.ResourceQuotaScopeBestEffort && isPodComputeQuota(name)
}

func validateScopeFits(f validation.Field, shown any, scope corev1.ResourceQuotaScope, hard corev1.ResourceList) {
	for name := range hard {
		if !scopeCovers(scope, name) {
			f.Invalid(shown, "unsupported scope applied to resource")
		}
	}
}

func validateScopesAgree(f validation.Field, shown, scopes []corev1.ResourceQuotaScope) {
	for _, scope := range []corev1.ResourceQuotaScope{"BestEffort", "Terminating"} {
		if slices.Contains(scopes, scope) && slices.Contains(scopes, "Not"+scope) {
			f.Invalid(shown, "conflicting scopes")
		}
	}
}

func validateScopeOperator(f validation.Field, r corev1.ScopedResourceSelectorRequirement) {
	if isFlagScope(r.ScopeName) && r.Operator != corev1.ScopeSelectorOpExists {
		f.Child("operator").Invalid(r.Operator, "must be 'Exists' when scope is any of ResourceQuotaScopeTerminating, "+
			"ResourceQuotaScopeNotTerminating, ResourceQuotaScopeBestEffort, ResourceQuotaScopeNotBestEffort or "+
			"ResourceQuotaScopeCrossNamespacePodAffinity")
	}
	switch r.Operator {
	case corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn:
		if len(r.Values) == 0 {
			f.Child("values").Required("must be at least one value when `operator` is 'In' or 'NotIn' for scope selector")
		}
	case corev1.ScopeSelectorOpExists, corev1.ScopeSelectorOpDoesNotExist:
		if len(r.Values) > 0 {
			f.Child("values").Invalid(r.Values, "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector")
		}
	default:
		f.Child("operator").Invalid(r.Operator, "not a valid selector operator")
	}
}

func quotaUsage(q resourceQuota, limits bool) string {
	var cells []string
	for _, name := range slices.Sorted(maps.Keys(q.Status.Hard)) {
		used, hard := q.Status.Used[name], q.Status.Hard[name]
		if strings.HasPrefix(string(name), "limits.") == limits {
			cells = append(cells, fmt.Sprintf("%s: %s/%s", name, &used, &hard))
		}
	}
	return strings.Join(cells, ", ")
}
