package authz

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// RBAC allows what the roles bound to a user allow. A decision looks only at that user's bindings.
type RBAC struct {
	roles        client.Client[*rbacv1.Role]
	clusterRoles client.Client[*rbacv1.ClusterRole]
	// The two kinds of binding have a view each, so that a change to one leaves the other be.
	clusterGrants, localGrants *registry.View[grants]
}

// A holder is a user or a group, within a namespace or the whole cluster.
type holder struct {
	namespace, name string
	group           bool
}

func (h holder) compare(other holder) int {
	if order := strings.Compare(h.namespace, other.namespace); order != 0 {
		return order
	}
	if order := strings.Compare(h.name, other.name); order != 0 || h.group == other.group {
		return order
	}
	if h.group {
		return 1
	}
	return -1
}

// grants has each holder's grants, by the names of their bindings.
type grants = registry.Index[holder, *grant]

// A grant is one subject of one binding.
type grant struct {
	holder holder
	// name is the binding's, and binding describes it.
	name, binding string
	role          rbacv1.RoleRef
	// reason explains a decision that rests on the grant.
	reason string
}

// A binding is the grants of a RoleBinding or a ClusterRoleBinding.
type binding struct {
	name   string
	grants []grant
}

// NewRBAC returns an authorizer that follows the roles and bindings in the registry.
func NewRBAC(reg *registry.Registry) *RBAC {
	return &RBAC{
		roles:        client.For[*rbacv1.Role](reg),
		clusterRoles: client.For[*rbacv1.ClusterRole](reg),
		clusterGrants: newGrantsView(reg, func(b *rbacv1.ClusterRoleBinding) *binding {
			return newBinding("", b.Name, fmt.Sprintf("ClusterRoleBinding %q", b.Name), b.RoleRef, b.Subjects)
		}),
		localGrants: newGrantsView(reg, func(b *rbacv1.RoleBinding) *binding {
			return newBinding(b.Namespace, b.Name, fmt.Sprintf("RoleBinding %q", b.Name+"/"+b.Namespace), b.RoleRef, b.Subjects)
		}),
	}
}

func newGrantsView[T resource.Object](reg *registry.Registry, summarize func(T) *binding) *registry.View[grants] {
	bindings, index := client.For[T](reg), registry.NewIndex[holder, *grant](holder.compare)
	apply := func(before, after *binding) {
		if before != nil {
			for _, g := range before.grants {
				index.Delete(g.holder, before.name)
			}
		}
		if after != nil {
			// Of two subjects that name the same holder, the first gives the reason.
			for i, g := range slices.Backward(after.grants) {
				index.Set(g.holder, after.name, &after.grants[i])
			}
		}
	}
	return registry.NewView(reg, index.Snapshot, registry.Follow(bindings.Resource(), client.Deriving(bindings, summarize), apply))
}

func newBinding(namespace, name, description string, role rbacv1.RoleRef, subjects []rbacv1.Subject) *binding {
	b := &binding{name: name}
	for _, subject := range subjects {
		who, shown := holder{namespace, subject.Name, subject.Kind == rbacv1.GroupKind}, subject.Name
		if subject.Kind == rbacv1.ServiceAccountKind {
			home := cmp.Or(subject.Namespace, namespace)
			who.name, shown = "system:serviceaccount:"+home+":"+subject.Name, subject.Name+"/"+home
		}
		reason := fmt.Sprintf("RBAC: allowed by %s of %s %q to %s %q", description, role.Kind, role.Name, subject.Kind, shown)
		b.grants = append(b.grants, grant{who, name, description, role, reason})
	}
	return b
}

// grantsOf yields a user's grants in one namespace, or in the cluster if that is "".
func grantsOf(index grants, who user.Info, namespace string) iter.Seq[*grant] {
	return func(yield func(*grant) bool) {
		for g := range index.In(holder{namespace, who.GetName(), false}) {
			if !yield(g) {
				return
			}
		}
		for _, group := range who.GetGroups() {
			for g := range index.In(holder{namespace, group, true}) {
				if !yield(g) {
					return
				}
			}
		}
	}
}

// visit calls back with each of a user's grants that count in a namespace, and its rules, until told to stop.
// It returns why the rules of some could not be read.
func (r *RBAC) visit(who user.Info, namespace string, more func(*grant, []rbacv1.PolicyRule) bool) (problems []error) {
	for _, scope := range []struct {
		view      *registry.View[grants]
		namespace string
	}{{r.clusterGrants, ""}, {r.localGrants, namespace}} {
		index, err := scope.view.Get()
		if err != nil {
			problems = append(problems, err) // a binding only grants, so the others hold without it
		}
		for grant := range grantsOf(index, who, scope.namespace) {
			if rules, err := r.Rules(grant.role, scope.namespace); err != nil {
				problems = append(problems, err)
			} else if !more(grant, rules) {
				return problems
			}
		}
	}
	return problems
}

// Authorize implements authorizer.UnconditionalAuthorizer.
func (r *RBAC) Authorize(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	var reason string
	problems := r.visit(a.GetUser(), a.GetNamespace(), func(g *grant, rules []rbacv1.PolicyRule) bool {
		for i := range rules {
			if allows(&rules[i], a) {
				reason = g.reason
				return false
			}
		}
		return true
	})
	switch {
	case reason != "":
		return authorizer.DecisionAllow, reason, nil
	case len(problems) > 0:
		reason = fmt.Sprintf("RBAC: %v", utilerrors.NewAggregate(problems))
	}
	return authorizer.DecisionNoOpinion, reason, nil
}

func (r *RBAC) list(who user.Info, namespace string) (listed listing) {
	seen := map[string]bool{} // a binding may name a user in several ways
	listed.problems = r.visit(who, namespace, func(g *grant, rules []rbacv1.PolicyRule) bool {
		if !seen[g.binding] {
			seen[g.binding], listed.rules = true, append(listed.rules, rules...)
		}
		return true
	})
	return listed
}

// Rules returns the rules of the role that a binding in a namespace refers to. They are shared.
func (r *RBAC) Rules(ref rbacv1.RoleRef, namespace string) ([]rbacv1.PolicyRule, error) {
	var err error
	if ref.Kind == "Role" {
		var role *rbacv1.Role
		role, err = r.roles.GetCached(namespace, ref.Name)
		if role != nil {
			return role.Rules, nil
		}
	} else {
		var role *rbacv1.ClusterRole
		role, err = r.clusterRoles.GetCached("", ref.Name)
		if role != nil {
			return role.Rules, nil
		}
	}
	return nil, cmp.Or(err, error(apierrors.NewNotFound(rbacv1.Resource(strings.ToLower(ref.Kind)), ref.Name)))
}

func allows(rule *rbacv1.PolicyRule, a authorizer.Attributes) bool {
	if !covers(rule.Verbs, a.GetVerb()) {
		return false
	}
	if !a.IsResourceRequest() {
		return slices.ContainsFunc(rule.NonResourceURLs, func(pattern string) bool { return pathFits(pattern, a.GetPath()) })
	}
	return covers(rule.APIGroups, a.GetAPIGroup()) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, a.GetName())) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool { return resourceFits(pattern, a.GetResource(), a.GetSubresource()) })
}

// resourceFits compares a pattern with a resource and subresource joined by a slash.
// The pattern is not split at its own slash, because a resource may hold one: a token's audience is asked about as a resource.
func resourceFits(pattern, resource, subresource string) bool {
	if pattern == "*" {
		return true
	}
	if subresource == "" {
		return pattern == resource
	}
	parent, nested := strings.CutSuffix(pattern, "/"+subresource)
	return nested && (parent == resource || parent == "*")
}

func covers(patterns []string, value string) bool {
	return slices.Contains(patterns, value) || slices.Contains(patterns, "*")
}
