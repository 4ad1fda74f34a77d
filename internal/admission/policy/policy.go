// Package policy enforces ValidatingAdmissionPolicies.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/apis/shared/expr"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// A policy is a ValidatingAdmissionPolicy with its bindings. It is compiled when a write first matches it.
type policy struct {
	*v1.ValidatingAdmissionPolicy
	criteria *match.Criteria
	bindings []binding
	program  func() *program
}

type binding struct {
	*v1.ValidatingAdmissionPolicyBinding
	criteria *match.Criteria
}

// A program is a policy's expressions. messages has a place for each validation.
type program struct {
	conditions, validations, messages, annotations plugincel.ConditionEvaluator
}

// Validating returns the function that holds a write to every bound policy.
func Validating(reg *registry.Registry, auth authorizer.UnconditionalAuthorizer) func(*resource.Attributes) error {
	source := &source{policies: client.For[*v1.ValidatingAdmissionPolicy](reg), bindings: client.For[*v1.ValidatingAdmissionPolicyBinding](reg)}
	view := registry.NewView(reg, source.bound, source.policies.Resource(), source.bindings.Resource())
	return func(a *resource.Attributes) error {
		policies, err := view.Get()
		if err != nil || len(policies) == 0 || exempt(a.Resource) {
			return err
		}
		t := evaluation{write: a, authorizer: auth}
		for _, p := range policies {
			if err := t.try(p); err != nil {
				return err
			}
		}
		return t.verdict()
	}
}

// exempt reports whether no policy applies to a resource: policies must stay repairable, and reviews store nothing.
func exempt(r *resource.Resource) bool {
	switch r.GroupVersion.Group {
	case v1.GroupName:
		return r.Plural == "validatingadmissionpolicies" || r.Plural == "validatingadmissionpolicybindings"
	case "authentication.k8s.io", "authorization.k8s.io":
		return true
	}
	return false
}

type source struct {
	policies client.Client[*v1.ValidatingAdmissionPolicy]
	bindings client.Client[*v1.ValidatingAdmissionPolicyBinding]
	// last has the previous build by name, so that a policy that has not changed is not compiled again.
	last map[string]*policy
}

func (s *source) bound() ([]*policy, error) {
	policies, err := s.policies.ListCached("")
	if err != nil {
		return nil, err
	}
	bindings, err := s.bindings.ListCached("")
	if err != nil {
		return nil, err
	}
	byName := map[string]*policy{}
	var all []*policy
	for _, stored := range policies {
		p := &policy{ValidatingAdmissionPolicy: stored, criteria: match.New(ptr.Deref(stored.Spec.MatchConstraints, v1.MatchResources{}))}
		if last := s.last[p.Name]; last != nil && last.UID == p.UID && last.Generation == p.Generation {
			p.program = last.program
		} else {
			p.program = sync.OnceValue(func() *program { return compile(stored.Spec) })
		}
		byName[p.Name], all = p, append(all, p)
	}
	for _, b := range bindings {
		if p := byName[b.Spec.PolicyName]; p != nil {
			p.bindings = append(p.bindings, binding{b, match.New(ptr.Deref(b.Spec.MatchResources, v1.MatchResources{}))})
		}
	}
	s.last = byName
	return slices.DeleteFunc(all, func(p *policy) bool { return len(p.bindings) == 0 }), nil
}

func compile(spec v1.ValidatingAdmissionPolicySpec) *program {
	compiler := expr.Compiler{HasParams: spec.ParamKind != nil}
	for _, variable := range spec.Variables {
		compiler.Declare(expr.Variable(variable), environment.StoredExpressions)
	}
	var validations, messages, annotations []expr.Expression
	for _, rule := range spec.Validations {
		validations, messages = append(validations, expr.Bool(rule.Expression)), append(messages, expr.Text(rule.MessageExpression))
	}
	for _, annotation := range spec.AuditAnnotations {
		annotations = append(annotations, expr.OptionalText(annotation.ValueExpression))
	}
	return &program{
		conditions: compiler.Conditions(spec.MatchConditions), validations: compiler.Stored(true, validations...),
		messages: compiler.Stored(false, messages...), annotations: compiler.Stored(true, annotations...),
	}
}

func (p *policy) failsOpen() bool { return ptr.Deref(p.Spec.FailurePolicy, v1.Fail) == v1.Ignore }

// paramResource returns the served resource of a policy's parameters.
func paramResource(reg resource.Registry, kind v1.ParamKind) (*resource.Resource, error) {
	gvk := schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind)
	if version := reg.Version(gvk.GroupVersion()); version != nil {
		if res := version.OfKind(gvk.Kind); res != nil && res.Stored() {
			return res, nil
		}
	}
	return nil, fmt.Errorf("failed to find resource referenced by paramKind: '%v'", gvk)
}

// params returns the objects to run a policy with, once each. Without parameters that is one nil.
func params(a *resource.Attributes, res *resource.Resource, ref *v1.ParamRef) ([]runtime.Object, error) {
	if res == nil || ref == nil {
		return []runtime.Object{nil}, nil
	}
	namespace := ref.Namespace
	if res.Namespaced {
		namespace = cmp.Or(namespace, match.Namespace(a))
		if namespace == "" {
			return nil, errors.New("cannot use namespaced paramRef in policy binding that matches cluster-scoped resources")
		}
	} else if namespace != "" {
		return nil, errors.New("paramRef.namespace must not be provided for a cluster-scoped `paramKind`")
	}
	selector, err := metav1.LabelSelectorAsSelector(ref.Selector)
	if err != nil {
		return nil, err
	}
	// An entry's shared object is of one version, and a parameter may be of any, so each is decoded anew.
	client := client.Of[resource.Object](a.Registry, res)
	var found []resource.Object
	if ref.Name == "" {
		found, err = client.List(a.Context, namespace, selector)
	} else if entry := client.Entry(namespace, ref.Name); entry != nil {
		found, err = res.Objects(a.Context, entry)
	}
	if err != nil {
		return nil, err
	}
	if len(found) == 0 && ptr.Deref(ref.ParameterNotFoundAction, v1.DenyAction) == v1.DenyAction {
		return nil, errors.New("no params found for policy binding with `Deny` parameterNotFoundAction")
	}
	objects := make([]runtime.Object, len(found))
	for i, obj := range found {
		objects[i] = obj
	}
	return objects, nil
}
