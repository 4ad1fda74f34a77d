package admissionregistration

import (
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/keelson/keelson/internal/apis/shared/expr"
	"github.com/keelson/keelson/internal/resource/validation"
)

const maxConditions = 64

// expressions checks the CEL of one object.
type expressions struct {
	compiler expr.Compiler
	// stored has the sources in the object's previous revision, which may use all that this release can run.
	stored map[string]bool
}

func newExpressions(f validation.Field, hasParams bool) *expressions {
	return &expressions{compiler: expr.Compiler{Level: f.Level(), HasParams: hasParams}}
}

func (e *expressions) keep(source string) {
	if e.stored == nil {
		e.stored = map[string]bool{}
	}
	e.stored[strings.TrimSpace(source)] = true
}

func (e *expressions) mode(source string) environment.Type {
	if e.stored[strings.TrimSpace(source)] {
		return environment.StoredExpressions
	}
	return environment.NewExpressions
}

func (e *expressions) compile(f validation.Field, expression expr.Expression, authorizer bool) {
	report(f, expression.Source, e.compiler.Check(expression, authorizer, e.mode(expression.Source)))
}

func report(f validation.Field, source string, result plugincel.CompilationResult) {
	if complaint := validation.NewerCELSyntax(f.Level(), source); complaint != "" {
		f.Invalid(source, "compilation failed: "+complaint)
		return
	}
	switch err := result.Error; {
	case err == nil:
	case err.Type == apiservercel.ErrorTypeRequired:
		f.Required(err.Detail)
	case err.Type == apiservercel.ErrorTypeInvalid:
		f.Invalid(source, err.Detail)
	default:
		f.Add(field.InternalError(f.Path(), err))
	}
}

func (e *expressions) conditions(f validation.Field, conditions []v1.MatchCondition) {
	f.MaxItems(len(conditions), maxConditions)
	seen := map[string]bool{}
	for i, condition := range conditions {
		source, name := strings.TrimSpace(condition.Expression), f.Index(i).Child("name")
		if at := f.Index(i).Child("expression"); at.Present(source) {
			e.compile(at, expr.Bool(source), true)
		}
		if name.Present(condition.Name) {
			name.QualifiedName(condition.Name)
			unique(name, seen, condition.Name)
		}
	}
}
