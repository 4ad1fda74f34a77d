package lifecycle

import (
	"context"
	"errors"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/check"
	"github.com/keelson/keelson/internal/registry"
)

// aggregatedRoles gives each ClusterRole that has an aggregation rule the rules of those that it selects.
func aggregatedRoles(config Config) controller {
	roles := client[*rbacv1.ClusterRole](config).Managing("clusterrole-aggregation-controller")
	return func(ctx context.Context, r *round) error {
		if !r.touches(roles.Resource()) {
			return nil
		}
		all, err := roles.PeekAll("")
		errs := []error{err}
		for _, role := range all {
			if role.AggregationRule == nil {
				continue
			}
			rules, err := aggregate(roles, role)
			if err == nil && !check.Equal(rules, role.Rules) {
				_, err = roles.Update(ctx, "", role.Name, func(latest *rbacv1.ClusterRole) error {
					if latest.ResourceVersion == role.ResourceVersion {
						latest.Rules = rules
					}
					return nil
				})
			}
			errs = append(errs, raced(err))
		}
		return errors.Join(errs...)
	}
}

func aggregate(roles registry.Client[*rbacv1.ClusterRole], role *rbacv1.ClusterRole) (rules []rbacv1.PolicyRule, err error) {
	for _, given := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&given)
		if err != nil {
			return nil, err
		}
		for _, entry := range roles.Entries("", selector) {
			part, err := roles.Shared(entry)
			if err != nil {
				return nil, err
			}
			for _, rule := range part.Rules {
				if part.Name != role.Name && !slices.ContainsFunc(rules, func(other rbacv1.PolicyRule) bool { return sameRule(&rule, &other) }) {
					rules = append(rules, rule)
				}
			}
		}
	}
	return rules, nil
}

func sameRule(a, b *rbacv1.PolicyRule) bool {
	return slices.Equal(a.Resources, b.Resources) && slices.Equal(a.Verbs, b.Verbs) && slices.Equal(a.APIGroups, b.APIGroups) &&
		slices.Equal(a.ResourceNames, b.ResourceNames) && slices.Equal(a.NonResourceURLs, b.NonResourceURLs)
}
