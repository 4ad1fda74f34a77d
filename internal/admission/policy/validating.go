package policy

import (
	"sync"

	v1 "k8s.io/api/admissionregistration/v1"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission/manifests"
	"github.com/keelson/keelson/internal/apis/shared/expr"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
)

type validatingPolicy = policy[validatingProgram]

// A validatingProgram is a policy's expressions. messages has a place for each validation.
type validatingProgram struct {
	spec                                           v1.ValidatingAdmissionPolicySpec
	conditions, validations, messages, annotations plugincel.ConditionEvaluator
}

// Validating returns the function that holds a write to every bound policy. files may be nil.
func Validating(reg *registry.Registry, auth authorizer.UnconditionalAuthorizer, files *manifests.Dir) func(*resource.Attributes) error {
	policies := newSource(reg, files, newValidatingPolicy, newValidatingBinding)
	return func(a *resource.Attributes) error {
		candidates, err := policies.candidates(a)
		if err != nil || len(candidates) == 0 {
			return err
		}
		t := evaluation{write: a, authorizer: auth}
		defer t.audit()
		for _, c := range candidates {
			if err := t.try(c.policy, c.bindings); err != nil {
				return err
			}
		}
		return t.verdict()
	}
}

func newValidatingPolicy(l level.Level, stored *v1.ValidatingAdmissionPolicy) *validatingPolicy {
	spec := &stored.Spec
	return &validatingPolicy{
		name: stored.Name, uid: stored.UID, generation: stored.Generation,
		criteria: criteriaOf(spec.MatchConstraints), paramKind: spec.ParamKind, failsOpen: ptr.Deref(spec.FailurePolicy, v1.Fail) == v1.Ignore,
		program: sync.OnceValue(func() *validatingProgram { return compileValidating(l, *spec) }),
	}
}

// newCompiler returns a compiler for the expressions of a policy, which has its variables.
func newCompiler(l level.Level, paramKind *v1.ParamKind, variables []v1.Variable) *expr.Compiler {
	compiler := &expr.Compiler{Level: l, HasParams: paramKind != nil}
	for _, variable := range variables {
		compiler.Declare(expr.Variable(variable), environment.StoredExpressions)
	}
	return compiler
}

func compileValidating(l level.Level, spec v1.ValidatingAdmissionPolicySpec) *validatingProgram {
	compiler := newCompiler(l, spec.ParamKind, spec.Variables)
	var validations, messages, annotations []expr.Expression
	for _, rule := range spec.Validations {
		validations, messages = append(validations, expr.Bool(rule.Expression)), append(messages, expr.Text(rule.MessageExpression))
	}
	for _, annotation := range spec.AuditAnnotations {
		annotations = append(annotations, expr.OptionalText(annotation.ValueExpression))
	}
	return &validatingProgram{
		spec:       spec,
		conditions: compiler.Conditions(spec.MatchConditions), validations: compiler.Stored(true, validations...),
		messages: compiler.Stored(false, messages...), annotations: compiler.Stored(true, annotations...),
	}
}
