// Package policy enforces ValidatingAdmissionPolicies.
package policy

import (
	"sync"

	v1 "k8s.io/api/admissionregistration/v1"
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

// A policy is a ValidatingAdmissionPolicy. It is compiled when a write first matches it.
type policy struct {
	*v1.ValidatingAdmissionPolicy
	criteria *match.Criteria
	program  func() *program
}

// A program is a policy's expressions. messages has a place for each validation.
type program struct {
	conditions, validations, messages, annotations plugincel.ConditionEvaluator
}

// Validating returns the function that holds a write to every bound policy.
func Validating(reg *registry.Registry, auth authorizer.UnconditionalAuthorizer) func(*resource.Attributes) error {
	view := newView(reg)
	return func(a *resource.Attributes) error {
		if exempt(a.Resource) {
			return nil
		}
		current, err := view.Get()
		policies := current.policies.Candidates(a)
		if err != nil || len(policies) == 0 {
			return err
		}
		t := evaluation{write: a, authorizer: auth}
		for _, p := range policies {
			if !current.bindings.byPolicy.Has(p.Name) {
				continue
			}
			if err := t.try(p, current.bindings.candidates(p.Name, a)); err != nil {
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

// A policySet has the policies and their bindings.
type policySet struct {
	policies match.Index[*policy]
	bindings bindingIndex
}

func newView(reg *registry.Registry) *registry.View[policySet] {
	policies, bindings := client.For[*v1.ValidatingAdmissionPolicy](reg), client.For[*v1.ValidatingAdmissionPolicyBinding](reg)
	s := policySet{match.NewIndex[*policy](), newBindingIndex()}
	return registry.NewView(reg, s.snapshot,
		registry.Follow(policies.Resource(), client.Compiling(policies, newPolicy), s.applyPolicy),
		registry.Follow(bindings.Resource(), client.Compiling(bindings, newBinding), s.bindings.apply))
}

func newPolicy(stored *v1.ValidatingAdmissionPolicy) *policy {
	return &policy{
		ValidatingAdmissionPolicy: stored,
		criteria:                  match.New(ptr.Deref(stored.Spec.MatchConstraints, v1.MatchResources{})),
		program:                   sync.OnceValue(func() *program { return compile(stored.Spec) }),
	}
}

func (s policySet) snapshot() policySet {
	return policySet{s.policies.Snapshot(), s.bindings.snapshot()}
}

func (s policySet) applyPolicy(before, after *policy) {
	if before != nil {
		s.policies.Delete(before.criteria, before.Name)
	}
	if after == nil {
		return
	}
	if before != nil && before.UID == after.UID && before.Generation == after.Generation {
		after.program = before.program
	}
	s.policies.Set(after.criteria, after.Name, after)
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
