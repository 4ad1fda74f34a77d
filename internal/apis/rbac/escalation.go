package rbac

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// The checks in this file keep users from granting what they do not hold themselves.

// An object is a pointer, which may be nil.
type object interface {
	resource.Object
	comparable
}

// guarded returns an Authorize hook that runs a check, unless the write can grant nothing new.
func guarded[T object](check func(req *resource.Request, obj, old T) error) func(*resource.Request, T, T) error {
	return func(req *resource.Request, obj, old T) error {
		var none T
		if slices.Contains(req.User.GetGroups(), user.SystemPrivilegedGroup) || old != none && OnlyCollectsGarbage(obj, old) {
			return nil
		}
		return check(req, obj, old)
	}
}

// OnlyCollectsGarbage reports whether an update changes nothing but owner references and finalizers.
func OnlyCollectsGarbage(obj, old resource.Object) bool {
	rest := obj.DeepCopyObject().(resource.Object)
	rest.SetOwnerReferences(old.GetOwnerReferences())
	rest.SetFinalizers(old.GetFinalizers())
	rest.SetSelfLink(old.GetSelfLink())
	rest.SetManagedFields(old.GetManagedFields())
	return validation.Equal(rest, old)
}

func may(req *resource.Request, a authorizer.AttributesRecord) bool {
	a.User, a.Namespace, a.ResourceRequest = req.User, req.Namespace, true
	decision, _, _ := req.Registry.Authorizer().Authorize(req.Context, a) // a failure allows nothing
	return decision == authorizer.DecisionAllow
}

// authorizeRole checks a role's rules. One that gathers those of others could come to have any.
func authorizeRole(req *resource.Request, rules []rbacv1.PolicyRule, gathers bool) error {
	escalate := authorizer.AttributesRecord{Verb: "escalate", APIGroup: rbacv1.GroupName, APIVersion: "v1", Resource: req.Resource.Plural}
	if req.Verb != resource.Create { // as for the create itself, there is no name to go by
		escalate.Name = req.Name
	}
	if may(req, escalate) {
		return nil
	}
	if err := requireHeld(req, rules); err != nil || !gathers {
		return err
	}
	if requireHeld(req, Everything()) != nil {
		return forbidden(req, "must have cluster-admin privileges to use the aggregationRule")
	}
	return nil
}

func authorizeBinding(req *resource.Request, role rbacv1.RoleRef) error {
	if role.Kind != "Role" && role.Kind != "ClusterRole" {
		return fmt.Errorf("unsupported role reference kind: %q", role.Kind)
	}
	if may(req, authorizer.AttributesRecord{
		Verb: "bind", APIGroup: role.APIGroup, APIVersion: "*", Resource: strings.ToLower(role.Kind) + "s", Name: role.Name,
	}) {
		return nil
	}
	switch {
	case role.Kind == "Role" && req.Namespace == "":
		return apierrors.NewBadRequest("Namespace parameter required.")
	case role.Name == "":
		return apierrors.NewBadRequest("Name parameter required.")
	}
	if problems := content.IsPathSegmentName(role.Name); len(problems) > 0 {
		return apierrors.NewBadRequest(fmt.Sprintf("Name parameter invalid: %q: %s", role.Name, strings.Join(problems, ";")))
	}
	rules, err := req.Registry.Authorizer().RoleRules(role, req.Namespace)
	if err != nil {
		return asRequested(req, err)
	}
	return requireHeld(req, rules)
}

// asRequested words a missing role as kube-apiserver does, with the request's own resource.
func asRequested(req *resource.Request, err error) error {
	if status, found := errors.AsType[*apierrors.StatusError](err); found && apierrors.IsNotFound(err) {
		return apierrors.NewNotFound(req.Resource.GroupResource(), status.ErrStatus.Details.Name)
	}
	return err
}

func requireHeld(req *resource.Request, rules []rbacv1.PolicyRule) error {
	held, problems := req.Registry.Authorizer().Held(req.User, req.Namespace)
	covered, missing := rbacvalidation.Covers(held, rules)
	if covered {
		return nil
	}
	message := fmt.Sprintf("user %q (groups=%q) is attempting to grant RBAC permissions not currently held:\n%s",
		req.User.GetName(), req.User.GetGroups(), strings.Join(describeRules(missing), "\n"))
	if len(problems) > 0 {
		for i := range problems {
			problems[i] = asRequested(req, problems[i])
		}
		message += fmt.Sprintf("; resolution errors: [%v]", utilerrors.NewAggregate(problems))
	}
	return forbidden(req, message)
}

func forbidden(req *resource.Request, message string) error {
	return apierrors.NewForbidden(req.Resource.GroupResource(), req.Name, errors.New(message))
}

// describeRules returns a sorted line for each target of rules that have one verb and one target each.
func describeRules(rules []rbacv1.PolicyRule) (lines []string) {
	verbs := map[string][]string{}
	for _, rule := range rules {
		if len(rule.NonResourceURLs) > 0 {
			lines = append(lines, fmt.Sprintf("{NonResourceURLs:%q, Verbs:%q}", rule.NonResourceURLs, rule.Verbs))
			continue
		}
		target := fmt.Sprintf("APIGroups:%q, Resources:%q", rule.APIGroups, rule.Resources)
		if len(rule.ResourceNames) > 0 {
			target += fmt.Sprintf(", ResourceNames:%q", rule.ResourceNames)
		}
		verbs[target] = append(verbs[target], rule.Verbs...)
	}
	for target, list := range verbs {
		lines = append(lines, fmt.Sprintf("{%s, Verbs:%q}", target, list))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
