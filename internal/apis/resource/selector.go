package resource

import (
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	dracel "k8s.io/dynamic-resource-allocation/cel"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/validation"
)

func (a age) validateSelectors(f validation.Field, selectors []resourcev1.DeviceSelector) {
	each(f, selectors, resourcev1.DeviceSelectorsMaxSize, func(f validation.Field, selector resourcev1.DeviceSelector) {
		if selector.CEL == nil {
			f.Child("cel").Required("")
		} else {
			a.validateExpression(f.Child("cel", "expression"), selector.CEL.Expression)
		}
	})
}

func (a age) validateExpression(f validation.Field, expression string) {
	if !f.MaxLength(expression, resourcev1.CELSelectorExpressionMaxLength) {
		return
	}
	mode := environment.NewExpressions
	if a == stored {
		mode = environment.StoredExpressions
	} else if complaint := tooNew(f.Level(), expression); complaint != "" {
		f.Invalid(expression, "compilation failed: "+complaint)
		return
	}
	result := compilerFor(f.Level()).CompileCELExpression(expression, dracel.Options{EnvType: &mode})
	switch {
	case result.Error != nil && result.Error.Type == apiservercel.ErrorTypeInternal:
		f.Add(field.InternalError(f.Path(), result.Error))
	case result.Error != nil:
		f.Invalid(expression, result.Error.Detail)
	case result.MaxCost > resourcev1.CELSelectorExpressionMaxCost:
		f.Forbidden("too complex, exceeds cost limit")
	}
}

type compiler interface {
	CompileCELExpression(expression string, options dracel.Options) dracel.CompilationResult
}

// The library keeps only its latest compiler, and servers of different levels would have it build them in turns.
var (
	plainCompiler   = sync.OnceValue(func() compiler { return dracel.GetCompiler(dracel.Features{}) })
	sharingCompiler = sync.OnceValue(func() compiler { return dracel.GetCompiler(dracel.Features{EnableConsumableCapacity: true}) })
)

func compilerFor(l level.Level) compiler {
	if l.Enabled("DRAConsumableCapacity") {
		return sharingCompiler()
	}
	return plainCompiler()
}

var environments sync.Map // of level.Release to *cel.Env

// environmentOf has the functions that a release knows in a selector. The library's compiler cannot be held to a release.
func environmentOf(release level.Release) (*cel.Env, error) {
	if known, found := environments.Load(release); found {
		return known.(*cel.Env), nil
	}
	env, err := environment.MustBaseEnvSet(release.Version()).NewExpressionsEnv().
		Extend(cel.Variable("device", cel.DynType), ext.Bindings(ext.BindingsVersion(0)))
	if err == nil {
		environments.Store(release, env)
	}
	return env, err
}

// tooNew returns the compiler's complaint if an expression uses a name or syntax that the level lacks, and otherwise "".
func tooNew(l level.Level, expression string) string {
	if complaint := validation.NewerCELSyntax(l, expression); complaint != "" {
		return complaint
	}
	env, err := environmentOf(l.MinCompatible())
	if err != nil {
		return err.Error()
	}
	if _, issues := env.Compile(expression); issues.Err() != nil && strings.Contains(issues.String(), "undeclared reference") {
		return issues.String()
	}
	return ""
}
