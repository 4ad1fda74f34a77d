package authz

import (
	"context"
	"errors"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// A listing is what one authorizer can tell of a user's rights.
type listing struct {
	rules []rbacv1.PolicyRule
	// incomplete says that the authorizer may allow more than rules.
	incomplete bool
	problems   []error
}

// Rules lists what a user may do in a namespace, as far as the authorizers can tell.
func (c *Chain) Rules(who user.Info, namespace string) authorizationv1.SubjectRulesReviewStatus {
	status := authorizationv1.SubjectRulesReviewStatus{
		ResourceRules: []authorizationv1.ResourceRule{}, NonResourceRules: []authorizationv1.NonResourceRule{},
	}
	var problems []error
	for _, link := range *c.links.Load() {
		listed := link.list(who, namespace)
		status.Incomplete = status.Incomplete || listed.incomplete
		problems = append(problems, listed.problems...)
		for _, r := range listed.rules {
			if len(r.Resources) > 0 {
				status.ResourceRules = append(status.ResourceRules, authorizationv1.ResourceRule{
					Verbs: r.Verbs, APIGroups: r.APIGroups, Resources: r.Resources, ResourceNames: r.ResourceNames,
				})
			}
			if len(r.NonResourceURLs) > 0 {
				status.NonResourceRules = append(status.NonResourceRules, authorizationv1.NonResourceRule{Verbs: r.Verbs, NonResourceURLs: r.NonResourceURLs})
			}
		}
	}
	if err := utilerrors.NewAggregate(problems); err != nil {
		status.EvaluationError = err.Error()
	}
	return status
}

func unlistable(mode string) listing {
	return listing{incomplete: true, problems: []error{errors.New(mode + " authorizer does not support user rule resolution")}}
}

// Held returns the rules that RBAC gives a user in a namespace, whether or not it is among
// the modes, and why some could not be read. The rules are shared.
func (c *Chain) Held(who user.Info, namespace string) ([]rbacv1.PolicyRule, []error) {
	listed := c.rbac.list(who, namespace)
	return listed.rules, listed.problems
}

// RoleRules returns the rules of the role that a binding in a namespace refers to. They are shared.
func (c *Chain) RoleRules(ref rbacv1.RoleRef, namespace string) ([]rbacv1.PolicyRule, error) {
	return c.rbac.Rules(ref, namespace)
}

// Require implements resource.Authorizer.
func (c *Chain) Require(ctx context.Context, a authorizer.Attributes) error {
	return Require(ctx, c, a)
}
