package admissionregistration

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/jsonpath"

	"github.com/keelson/keelson/internal/apis/shared/expr"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type policy = *v1.ValidatingAdmissionPolicy

const (
	maxAuditAnnotations = 20
	maxValueExpression  = 5 << 10
	celReservedWords    = "true false null in as break const continue else for function if import let loop package namespace return var void while"
)

func policies() *resource.Resource {
	return resource.Define(resource.Kind[policy]{
		Names:                  names("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
		RequireResourceVersion: true,
		Default: func(p policy) {
			fill(&p.Spec.FailurePolicy, v1.Fail)
			defaultMatchResources(p.Spec.MatchConstraints)
		},
		PrepareCreate:      func(_ *resource.Request, p policy) { p.Status = v1.ValidatingAdmissionPolicyStatus{} },
		PrepareUpdate:      func(_ *resource.Request, p, old policy) { p.Status = old.Status },
		Generation:         func(p, old policy) bool { return !validation.Equal(p.Spec, old.Spec) },
		ValidateWithLookup: refuseStaticName[policy],
		Validate:           func(f validation.Field, p policy) { validatePolicy(f, p, &v1.ValidatingAdmissionPolicy{}) },
		ValidateUpdate:     validatePolicy,
		ResetFields:        []string{"status"},
		Columns: []resource.Column[policy]{
			resource.NameColumn[policy](),
			resource.Number("Validations", "Validations indicates the number of validation rules defined in this configuration",
				func(p policy) int { return len(p.Spec.Validations) }),
			paramKindColumn(func(p policy) *v1.ParamKind { return p.Spec.ParamKind }),
			resource.AgeColumn[policy](),
		},
		Subresources: []resource.Subresource[policy]{{
			Name: "status",
			Prepare: func(_ *resource.Request, p, old policy) {
				p.Spec = old.Spec
				metav1.ResetObjectMetaForStatus(p, old)
			},
			Validate:    func(f validation.Field, p, _ policy) { validateStatus(f.Child("status"), p.Status) },
			ResetFields: []string{"metadata", "spec"},
		}},
	})
}

func paramKindColumn[T resource.Object](kindOf func(T) *v1.ParamKind) resource.Column[T] {
	return resource.Text("ParamKind", "ParamKind specifies the kind of resources used to parameterize this policy", func(p T) string {
		if kind := kindOf(p); kind != nil {
			return kind.APIVersion + "/" + kind.Kind
		}
		return "<unset>"
	})
}

// validateScope checks the fields of a spec that both kinds of policy begin with.
func validateScope(f validation.Field, onFailure v1.FailurePolicyType, params *v1.ParamKind, constraints *v1.MatchResources) {
	validation.OneOf(f.Child("failurePolicy"), onFailure, v1.Fail, v1.Ignore)
	if params != nil {
		validateParamKind(f.Child("paramKind"), *params)
	}
	validateMatchResources(f.Child("matchConstraints"), constraints)
	if constraints == nil {
		f.Child("matchConstraints").Required("")
	} else if len(constraints.ResourceRules) == 0 {
		f.Child("matchConstraints", "resourceRules").Required("")
	}
}

func validatePolicy(f validation.Field, p, old policy) {
	f.GenericMeta(p, validation.ClusterScoped, validation.SubdomainName)
	f, spec := f.Child("spec"), p.Spec
	validateScope(f, *spec.FailurePolicy, spec.ParamKind, spec.MatchConstraints)

	cel := newExpressions(f, spec.ParamKind != nil)
	cel.keepValidating(old.Spec)
	if !validation.Equal(spec.ParamKind, old.Spec.ParamKind) || !slices.Equal(spec.MatchConditions, old.Spec.MatchConditions) {
		cel.conditions(f.Child("matchConditions"), spec.MatchConditions)
	}
	for i, variable := range spec.Variables {
		cel.variable(f.Child("variables").Index(i), variable)
	}
	if len(spec.Validations)+len(spec.AuditAnnotations) == 0 {
		const detail = "validations or auditAnnotations must contain at least one item"
		f.Child("validations").Required(detail)
		f.Child("auditAnnotations").Required(detail)
	}
	for i, rule := range spec.Validations {
		cel.validation(f.Child("validations").Index(i), rule)
	}
	annotations, seen := f.Child("auditAnnotations"), map[string]bool{}
	if len(spec.AuditAnnotations) > maxAuditAnnotations {
		annotations.Invalid(validation.Internal(spec.AuditAnnotations), fmt.Sprintf("must not have more than %d auditAnnotations", maxAuditAnnotations))
	}
	for i, annotation := range spec.AuditAnnotations {
		cel.annotation(annotations.Index(i), p.Name, annotation)
		unique(annotations.Index(i).Child("key"), seen, annotation.Key)
	}
}

func (e *expressions) keepShared(conditions []v1.MatchCondition, variables []v1.Variable) {
	for _, condition := range conditions {
		e.keep(condition.Expression)
	}
	for _, variable := range variables {
		e.keep(variable.Expression)
	}
}

func (e *expressions) keepValidating(old v1.ValidatingAdmissionPolicySpec) {
	e.keepShared(old.MatchConditions, old.Variables)
	for _, rule := range old.Validations {
		e.keep(rule.Expression)
		e.keep(rule.MessageExpression)
	}
	for _, annotation := range old.AuditAnnotations {
		e.keep(annotation.ValueExpression)
	}
}

func validateParamKind(f validation.Field, param v1.ParamKind) {
	joined := func(at validation.Field, value, preface string, complaints []string) {
		if len(complaints) > 0 {
			at.Invalid(value, preface+strings.Join(complaints, ","))
		}
	}
	at := f.Child("apiVersion")
	if gv, err := schema.ParseGroupVersion(param.APIVersion); err != nil {
		at.Invalid(param.APIVersion, err.Error())
	} else if at.Present(param.APIVersion) {
		if gv.Group != "" {
			joined(at, gv.Group, "", utilvalidation.IsDNS1123Subdomain(gv.Group))
		}
		if gv.Version == "" {
			at.Invalid(param.APIVersion, "version must be specified")
		} else {
			joined(at, gv.Version, "", utilvalidation.IsDNS1035Label(gv.Version))
		}
	}
	if at := f.Child("kind"); at.Present(param.Kind) {
		joined(at, param.Kind, "may have mixed case, but should otherwise match: ", utilvalidation.IsDNS1035Label(strings.ToLower(param.Kind)))
	}
}

// specified requires more than white space in a child of f.
func specified(f validation.Field, name, value string) bool {
	blank := strings.TrimSpace(value) == ""
	if blank {
		f.Child(name).Required(name + " is not specified")
	}
	return !blank
}

func (e *expressions) variable(f validation.Field, v v1.Variable) {
	e.compiler.AllowVariables()
	if specified(f, "name", v.Name) && (len(content.IsCIdentifier(v.Name)) > 0 || slices.Contains(strings.Fields(celReservedWords), v.Name)) {
		f.Child("name").Invalid(v.Name, "must be a valid CEL identifier")
	}
	if specified(f, "expression", v.Expression) {
		report(f.Child("expression"), v.Expression, e.compiler.Declare(expr.Variable(v), e.mode(v.Expression)))
	}
}

func (e *expressions) validation(f validation.Field, v v1.Validation) {
	if specified(f, "expression", v.Expression) {
		e.compile(f.Child("expression"), expr.Bool(v.Expression), true)
	}
	at := f.Child("messageExpression")
	if strings.TrimSpace(v.MessageExpression) != "" {
		e.compile(at, expr.Text(v.MessageExpression), false)
	} else if v.MessageExpression != "" {
		at.Invalid(v.MessageExpression, "must be non-empty if specified")
	}
	if message := strings.TrimSpace(v.Message); message == "" && v.Message != "" {
		f.Child("message").Invalid(v.Message, "message must be non-empty if specified")
	} else if strings.ContainsAny(message, "\r\n") {
		f.Child("message").Invalid(v.Message, "message must not contain line breaks")
	}
	if v.Reason != nil {
		validation.OneOf(f.Child("reason"), *v.Reason, metav1.StatusReasonForbidden, metav1.StatusReasonInvalid, metav1.StatusReasonRequestEntityTooLarge)
	}
}

func (e *expressions) annotation(f validation.Field, policyName string, a v1.AuditAnnotation) {
	if policyName == "" {
		f.Child("key").Invalid(a.Key, "requires metadata.name be non-empty")
	} else {
		f.Child("key").QualifiedName(policyName + "/" + a.Key)
	}
	switch at, source := f.Child("valueExpression"), strings.TrimSpace(a.ValueExpression); {
	case !specified(f, "valueExpression", source):
	case len(source) > maxValueExpression:
		at.Required(fmt.Sprintf("must not exceed %d bytes in length", maxValueExpression))
	default:
		report(at, a.ValueExpression, e.compiler.Check(expr.OptionalText(source), true, e.mode(source)))
	}
}

func validateStatus(f validation.Field, status v1.ValidatingAdmissionPolicyStatus) {
	if status.TypeChecking != nil {
		for i, warning := range status.TypeChecking.ExpressionWarnings {
			at := f.Child("typeChecking", "expressionWarnings").Index(i)
			at.Child("warning").Present(warning.Warning)
			if at, ref := at.Child("fieldRef"), strings.TrimSpace(warning.FieldRef); at.Present(ref) {
				if err := jsonpath.New("spec").Parse("{" + ref + "}"); err != nil {
					at.Invalid(ref, "invalid JSONPath: "+err.Error())
				}
			}
		}
	}
	f.Child("conditions").Conditions(status.Conditions)
}
