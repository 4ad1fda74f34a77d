package admissionregistration

import (
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/apis/shared/expr"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type (
	mutatingPolicy  = *v1.MutatingAdmissionPolicy
	mutatingBinding = *v1.MutatingAdmissionPolicyBinding
)

// withBeta defines a kind of mutating admission in v1 and in v1beta1, which have the same fields.
func withBeta[T resource.Object](l level.Level, kind resource.Kind[T]) (stable, beta *resource.Resource) {
	const gate = "MutatingAdmissionPolicy"
	// A version is stored from the release after its first, so that the release before can read it.
	stored := "v1alpha1"
	if l.AtLeast(37) {
		stored = "v1"
	} else if l.AtLeast(35) {
		stored = "v1beta1"
	}
	kind.Storage.Version = schema.GroupVersion{Group: v1.GroupName, Version: stored}
	kind.Span = level.Span{Since: 36, Gate: gate}
	stable = resource.Define(kind)
	kind.GroupVersion.Version, kind.Span = "v1beta1", level.Span{Gate: gate}
	return stable, resource.DefineAlias(stable, kind)
}

func mutatingPolicyKind() resource.Kind[mutatingPolicy] {
	return resource.Kind[mutatingPolicy]{
		Names:                  names("MutatingAdmissionPolicy", "mutatingadmissionpolicies"),
		RequireResourceVersion: true,
		Default: func(p mutatingPolicy) {
			fill(&p.Spec.FailurePolicy, v1.Fail)
			defaultMatchResources(p.Spec.MatchConstraints)
		},
		Generation:         func(p, old mutatingPolicy) bool { return !validation.Equal(p.Spec, old.Spec) },
		ValidateWithLookup: refuseStaticName[mutatingPolicy],
		Validate: func(f validation.Field, p mutatingPolicy) {
			validateMutatingPolicy(f, p, &v1.MutatingAdmissionPolicy{})
		},
		ValidateUpdate: validateMutatingPolicy,
		Columns: []resource.Column[mutatingPolicy]{
			resource.NameColumn[mutatingPolicy](),
			resource.Number("Mutations", "Mutation indicates the number of mutations rules defined in this configuration",
				func(p mutatingPolicy) int { return len(p.Spec.Mutations) }),
			paramKindColumn(func(p mutatingPolicy) *v1.ParamKind { return p.Spec.ParamKind }),
			resource.AgeColumn[mutatingPolicy](),
		},
	}
}

func mutatingBindingKind() resource.Kind[mutatingBinding] {
	return resource.Kind[mutatingBinding]{
		Names:                  names("MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings"),
		RequireResourceVersion: true,
		Default:                func(b mutatingBinding) { defaultMatchResources(b.Spec.MatchResources) },
		Generation:             func(b, old mutatingBinding) bool { return !validation.Equal(b.Spec, old.Spec) },
		ValidateWithLookup:     refuseStaticName[mutatingBinding],
		Validate:               validateMutatingBinding,
		ValidateUpdate:         func(f validation.Field, b, _ mutatingBinding) { validateMutatingBinding(f, b) },
		Columns: bindingColumns(
			func(b mutatingBinding) string { return b.Spec.PolicyName },
			func(b mutatingBinding) *v1.ParamRef { return b.Spec.ParamRef }),
	}
}

func validateMutatingBinding(f validation.Field, b mutatingBinding) {
	f.GenericMeta(b, validation.ClusterScoped, validation.SubdomainName)
	f = f.Child("spec")
	validateTarget(f, b.Spec.PolicyName, b.Spec.ParamRef, b.Spec.MatchResources)
	requireMutableOperations(f.Child("matchResources"), b.Spec.MatchResources)
}

func validateMutatingPolicy(f validation.Field, p, old mutatingPolicy) {
	f.GenericMeta(p, validation.ClusterScoped, validation.SubdomainName)
	f, spec := f.Child("spec"), p.Spec
	validateScope(f, *spec.FailurePolicy, spec.ParamKind, spec.MatchConstraints)
	requireMutableOperations(f.Child("matchConstraints"), spec.MatchConstraints)

	cel := newExpressions(f, spec.ParamKind != nil)
	cel.keepMutating(old.Spec)
	if !validation.Equal(spec.ParamKind, old.Spec.ParamKind) || !slices.Equal(spec.MatchConditions, old.Spec.MatchConditions) {
		cel.conditions(f.Child("matchConditions"), spec.MatchConditions)
	}
	for i, variable := range spec.Variables {
		cel.variable(f.Child("variables").Index(i), variable)
	}
	if len(spec.Mutations) == 0 {
		f.Child("mutations").Required("mutations must contain at least one item")
	}
	for i, mutation := range spec.Mutations {
		cel.mutation(f.Child("mutations").Index(i), mutation)
	}
	if at := f.Child("reinvocationPolicy"); at.Present(string(spec.ReinvocationPolicy)) {
		validation.OneOf(at, spec.ReinvocationPolicy, v1.IfNeededReinvocationPolicy, v1.NeverReinvocationPolicy)
	}
}

// requireMutableOperations refuses a rule for deletions, which have no object to change. The path has no index, as in kube-apiserver.
func requireMutableOperations(f validation.Field, m *v1.MatchResources) {
	if m == nil {
		return
	}
	for _, rule := range m.ResourceRules {
		for _, operation := range rule.Operations {
			validation.OneOf(f.Child("resourceRules", "operations"), operation, v1.OperationAll, v1.Connect, v1.Create, v1.Update)
		}
	}
}

func (e *expressions) keepMutating(old v1.MutatingAdmissionPolicySpec) {
	e.keepShared(old.MatchConditions, old.Variables)
	for _, m := range old.Mutations {
		if m.ApplyConfiguration != nil {
			e.keep(m.ApplyConfiguration.Expression)
		}
		if m.JSONPatch != nil {
			e.keep(m.JSONPatch.Expression)
		}
	}
}

func (e *expressions) mutation(f validation.Field, m v1.Mutation) {
	if !f.Child("patchType").Present(string(m.PatchType)) ||
		!validation.OneOf(f.Child("patchType"), m.PatchType, v1.PatchTypeApplyConfiguration, v1.PatchTypeJSONPatch) {
		return
	}
	when := "be specified when patchType is " + string(m.PatchType)
	applied, patched := f.Child("applyConfiguration"), f.Child("jsonPatch")
	if m.PatchType == v1.PatchTypeJSONPatch {
		if m.JSONPatch == nil {
			patched.Required("must " + when)
		} else {
			e.patch(patched, expr.JSONPatch(m.JSONPatch.Expression))
		}
		if m.ApplyConfiguration != nil {
			applied.Invalid("{applyConfiguration}", "must not "+when)
		}
		return
	}
	if m.ApplyConfiguration == nil {
		applied.Required("must " + when)
	} else {
		e.patch(applied, expr.ApplyConfiguration(m.ApplyConfiguration.Expression))
	}
	if m.JSONPatch != nil {
		patched.Invalid("{jsonPatch}", "must not "+when)
	}
}

func (e *expressions) patch(f validation.Field, expression expr.Expression) {
	e.compiler.AllowVariables()
	expression.Source = strings.TrimSpace(expression.Source)
	if at := f.Child("expression"); at.Present(expression.Source) {
		e.compile(at, expression, true)
	}
}
