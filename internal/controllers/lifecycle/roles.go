package lifecycle

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A roleAggregator gives each ClusterRole that has an aggregation rule the rules of those that it selects.
type roleAggregator struct {
	roles client.Client[*rbacv1.ClusterRole]
	queue *workqueue.Queue
	// selectors has those of each aggregated role. The manager's lock guards it.
	selectors map[workqueue.Key][]labels.Selector
}

func registerRoleAggregation(m *workqueue.Manager) {
	const account = "clusterrole-aggregation-controller"
	a := &roleAggregator{roles: clientAs[*rbacv1.ClusterRole](m, account).WithFieldManager(account)}
	a.queue = m.NewQueue("clusterrole-aggregation", a.sync)
	m.OnReset(func() { a.selectors = map[workqueue.Key][]labels.Selector{} })
	m.Watch(a.roles.Resource(), a.observe)
}

func (a *roleAggregator) observe(key workqueue.Key, change registry.Change) {
	delete(a.selectors, key)
	for aggregated, selectors := range a.selectors {
		if selects(selectors, change.Prev) || selects(selectors, change.Entry) {
			a.queue.Add(aggregated)
		}
	}
	if change.Entry == nil {
		return
	}
	role, err := a.roles.Decode(context.Background(), change.Entry) // most roles are never needed again, so none is kept
	if err != nil || role.AggregationRule == nil {
		return
	}
	a.selectors[key], _ = selectorsOf(role) // its sync reports the error
	a.queue.Add(key)
}

func selects(selectors []labels.Selector, entry *resource.Entry) bool {
	for _, selector := range selectors {
		if entry != nil && selector.Matches(entry.Labels) {
			return true
		}
	}
	return false
}

func selectorsOf(role *rbacv1.ClusterRole) (selectors []labels.Selector, _ error) {
	for _, given := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&given)
		if err != nil {
			return nil, err
		}
		selectors = append(selectors, selector)
	}
	return selectors, nil
}

func (a *roleAggregator) sync(ctx context.Context, key workqueue.Key) error {
	role, err := a.roles.GetCached("", key.Name)
	if err != nil || role == nil || role.AggregationRule == nil {
		return err
	}
	rules, err := a.aggregate(role)
	if err != nil || validation.Equal(rules, role.Rules) {
		return err
	}
	_, err = a.roles.Edit(ctx, "", role.Name, func(latest *rbacv1.ClusterRole) error {
		latest.ResourceVersion, latest.Rules = role.ResourceVersion, rules
		return nil
	})
	return err
}

// aggregate returns the distinct rules of the roles that a role selects, by selector and then by name.
func (a *roleAggregator) aggregate(role *rbacv1.ClusterRole) (rules []rbacv1.PolicyRule, _ error) {
	selectors, err := selectorsOf(role)
	if err != nil {
		return nil, err
	}
	seen := sets.New[string]()
	for _, selector := range selectors {
		for _, entry := range a.roles.Entries("", selector) {
			if entry.Name() == role.Name {
				continue
			}
			part, err := a.roles.DecodeCached(entry)
			if err != nil {
				return nil, err
			}
			for _, rule := range part.Rules {
				encoded, err := rule.Marshal()
				if err != nil {
					return nil, fmt.Errorf("a rule of %s: %w", part.Name, err)
				}
				if !seen.Has(string(encoded)) {
					seen.Insert(string(encoded))
					rules = append(rules, rule)
				}
			}
		}
	}
	return rules, nil
}
