package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func roles() *resource.Resource {
	validate := func(f validation.Field, r *rbacv1.Role) {
		f.Meta(r, validation.Namespaced, validName)
		validateRules(f.Child("rules"), r.Rules, validation.Namespaced)
	}
	return resource.Define(resource.Kind[*rbacv1.Role]{
		Names:          names("Role", "roles", validation.Namespaced),
		CreateOnUpdate: true,
		Authorize:      guarded(func(req *resource.Request, r, _ *rbacv1.Role) error { return authorizeRole(req, r.Rules, false) }),
		Validate:       validate,
		ValidateUpdate: func(f validation.Field, r, old *rbacv1.Role) {
			twice(func() { validate(f, r) })
			f.StrictMetaUpdate(r, old)
		},
	})
}

func clusterRoles() *resource.Resource {
	return resource.Define(resource.Kind[*rbacv1.ClusterRole]{
		Names:          names("ClusterRole", "clusterroles", validation.ClusterScoped),
		CreateOnUpdate: true,
		Authorize: guarded(func(req *resource.Request, r, old *rbacv1.ClusterRole) error {
			return authorizeRole(req, r.Rules, gathers(r) || gathers(old))
		}),
		Validate: func(f validation.Field, r *rbacv1.ClusterRole) { validateClusterRole(f, r, false) },
		ValidateUpdate: func(f validation.Field, r, old *rbacv1.ClusterRole) {
			storedBadly := old.AggregationRule != nil &&
				len(validation.Run(func(f validation.Field) { validateAggregation(f, old.AggregationRule, false) })) > 0
			twice(func() { validateClusterRole(f, r, storedBadly) })
			f.StrictMetaUpdate(r, old)
		},
	})
}

func gathers(r *rbacv1.ClusterRole) bool {
	return r != nil && r.AggregationRule != nil && len(r.AggregationRule.ClusterRoleSelectors) > 0
}

func validateClusterRole(f validation.Field, r *rbacv1.ClusterRole, anyLabelValue bool) {
	f.Meta(r, validation.ClusterScoped, validName)
	validateRules(f.Child("rules"), r.Rules, validation.ClusterScoped)
	if r.AggregationRule != nil {
		validateAggregation(f.Child("aggregationRule"), r.AggregationRule, anyLabelValue)
	}
}

func validateAggregation(f validation.Field, rule *rbacv1.AggregationRule, anyLabelValue bool) {
	f = f.Child("clusterRoleSelectors")
	if len(rule.ClusterRoleSelectors) == 0 {
		f.Required("at least one clusterRoleSelector required if aggregationRule is non-nil")
	}
	options := metavalidation.LabelSelectorValidationOptions{AllowInvalidLabelValueInSelector: anyLabelValue}
	for i, selector := range rule.ClusterRoleSelectors {
		f.Add(metavalidation.ValidateLabelSelector(&selector, options, f.Index(i).Path())...)
		if parsed, err := metav1.LabelSelectorAsSelector(&selector); err != nil {
			f.Index(i).Invalid(parsed, "invalid label selector.")
		}
	}
}

func validateRules(list validation.Field, rules []rbacv1.PolicyRule, scope validation.Scope) {
	for i, rule := range rules {
		f := list.Index(i)
		if len(rule.Verbs) == 0 {
			f.Child("verbs").Required("verbs must contain at least one value")
		}
		if urls := rule.NonResourceURLs; len(urls) > 0 {
			if scope == validation.Namespaced {
				f.Child("nonResourceURLs").Invalid(urls, "namespaced rules cannot apply to non-resource URLs")
			}
			if len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0 {
				f.Child("nonResourceURLs").Invalid(urls, "rules cannot apply to both regular resources and non-resource URLs")
			}
			continue
		}
		if len(rule.APIGroups) == 0 {
			f.Child("apiGroups").Required("resource rules must supply at least one api group")
		}
		if len(rule.Resources) == 0 {
			f.Child("resources").Required("resource rules must supply at least one resource")
		}
	}
}

// Everything returns the rules that leave nothing out.
func Everything() []rbacv1.PolicyRule {
	all := []string{"*"}
	return []rbacv1.PolicyRule{{Verbs: all, APIGroups: all, Resources: all}, {Verbs: all, NonResourceURLs: all}}
}
