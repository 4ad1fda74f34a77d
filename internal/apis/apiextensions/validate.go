package apiextensions

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/fastpath"
	"github.com/keelson/keelson/internal/resource/validation"
)

// toInternal returns the form that the library validates. It shares memory with d.
func toInternal(d Definition) (*internal.CustomResourceDefinition, error) {
	converted := &internal.CustomResourceDefinition{}
	return converted, apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(d, converted, nil)
}

func sameMeaning(d, old Definition) bool {
	now, errNow := toInternal(d)
	then, errThen := toInternal(old)
	return errNow == nil && errThen == nil && validation.Equal(now.Spec, then.Spec)
}

// A validator checks definitions. The zero value is ready.
type validator struct {
	// compilers has the *ruleCompiler values that are not in use.
	compilers sync.Pool
}

// validate checks a new definition if old is nil, and otherwise an update.
func (v *validator) validate(f validation.Field, d, old Definition) {
	now, err := toInternal(d)
	var then *internal.CustomResourceDefinition
	if old != nil && err == nil {
		then, err = toInternal(old)
	}
	if err != nil {
		f.Child("spec").Invalid(field.OmitValueType{}, err.Error())
		return
	}
	for _, converted := range []*internal.CustomResourceDefinition{now, then} {
		if converted != nil && !keepsExamples(f.Level()) {
			eachRoot(converted, func(_ *field.Path, root *internal.JSONSchemaProps) { dropExamples(root) })
		}
	}
	if old == nil {
		f.GenericMeta(d, validation.ClusterScoped, func(name string, prefix bool) []string {
			complaints := validation.SubdomainName(name, prefix)
			if name != d.Spec.Names.Plural+"."+d.Spec.Group {
				complaints = append(complaints, `must be spec.names.plural+"."+spec.group`)
			}
			return complaints
		})
	} else {
		f.MetaUpdate(d, old)
	}
	v.addLibraryErrors(f, now, then)
	if f.Count() == 0 {
		refuseNewerSyntax(f, now)
		refuseNewerRules(f, now, then)
	}
}

func validateStatus(f validation.Field, d, old Definition) {
	f.MetaUpdate(d, old)
	var status internal.CustomResourceDefinitionStatus
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinitionStatus_To_apiextensions_CustomResourceDefinitionStatus(&d.Status, &status, nil); err != nil {
		f.Child("status").Invalid(field.OmitValueType{}, err.Error())
	}
	f.Add(crdvalidation.ValidateCustomResourceDefinitionStatus(&status, f.Child("status").Path())...)
}

// addLibraryErrors leaves out the library's general rules for metadata, which keelson has for every kind, and those that the level lacks.
func (v *validator) addLibraryErrors(f validation.Field, now, then *internal.CustomResourceDefinition) {
	l := f.Level()
	errs := slices.DeleteFunc(v.libraryErrors(now, then), aboutMetadata)
	if ShowsRuledType(l) {
		showRuledTypes(now, errs)
	}
	if !ChecksNumberFormats(l) {
		errs = slices.DeleteFunc(errs, IsRangeError)
	}
	if !l.AtLeast(37) {
		errs = v.withUnboundedNames(errs, now, then)
	}
	f.Add(errs...)
}

// libraryErrors validates a new definition if then is nil, and otherwise an update. It may leave out the errors that are aboutMetadata.
func (v *validator) libraryErrors(now, then *internal.CustomResourceDefinition) field.ErrorList {
	if then != nil {
		return crdvalidation.ValidateCustomResourceDefinitionUpdate(context.Background(), now, then)
	}
	compiler, pooled := v.compilers.Get().(*ruleCompiler)
	if !pooled {
		compiler = &ruleCompiler{}
	}
	defer v.compilers.Put(compiler)
	if fastpath.CompileRules.Try(func() bool { return surelyValid(now, compiler) }) {
		return nil
	}
	return crdvalidation.ValidateCustomResourceDefinition(context.Background(), now)
}

func aboutMetadata(err *field.Error) bool {
	return strings.HasPrefix(err.Field, "metadata.") && !strings.Contains(err.Field, apiextensionsv1.KubeAPIApprovedAnnotation)
}

// refuseNewerSyntax refuses the rules that the level cannot parse.
func refuseNewerSyntax(f validation.Field, d *internal.CustomResourceDefinition) {
	eachSchema(d, func(path func() *field.Path, node *internal.JSONSchemaProps, _ bool) {
		for i, rule := range node.XValidations {
			at := func(name string) *field.Path { return path().Child("x-kubernetes-validations").Index(i).Child(name) }
			if complaint := validation.NewerCELSyntax(f.Level(), rule.Rule); complaint != "" {
				f.Add(field.Invalid(at("rule"), rule, "compilation failed: "+complaint))
			} else if complaint := validation.NewerCELSyntax(f.Level(), rule.MessageExpression); complaint != "" {
				f.Add(field.Invalid(at("messageExpression"), rule, "messageExpression compilation failed: "+complaint))
			}
		}
	})
}

// newerFunctions finds the rules that may use what the library's environment has and that of 1.33 lacks.
var newerFunctions = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(slice|flatten|sort|sortBy|distinct|reverse|range)\s*\(`)
})

// refuseNewerRules compiles such rules again, for the oldest release that must understand them.
// then may be nil; its rules are let be.
func refuseNewerRules(f validation.Field, now, then *internal.CustomResourceDefinition) {
	if f.Level().MinCompatible() >= 34 {
		return
	}
	known := map[string]bool{}
	if then != nil {
		eachSchema(then, func(_ func() *field.Path, node *internal.JSONSchemaProps, _ bool) {
			for _, rule := range node.XValidations {
				known[rule.Rule], known[rule.MessageExpression] = true, true
			}
		})
	}
	suspect := func(expression string) bool { return !known[expression] && newerFunctions().MatchString(expression) }
	eachSchema(now, func(path func() *field.Path, node *internal.JSONSchemaProps, root bool) {
		if !slices.ContainsFunc(node.XValidations, func(rule internal.ValidationRule) bool {
			return suspect(rule.Rule) || suspect(rule.MessageExpression)
		}) {
			return
		}
		s, err := structural.NewStructural(node)
		if err != nil {
			return // the library has accepted it, so it cannot happen
		}
		results, _ := cel.Compile(s, model.SchemaDeclType(s, root || s.XEmbeddedResource), celconfig.PerCallLimit,
			environment.MustBaseEnvSet(f.Level().MinCompatible().Version()), cel.NewExpressionsEnvLoader())
		for i, result := range results {
			rule, at := node.XValidations[i], path().Child("x-kubernetes-validations").Index(i)
			if result.Error != nil && suspect(rule.Rule) {
				f.Add(field.Invalid(at.Child("rule"), rule, result.Error.Detail))
			}
			if result.MessageExpressionError != nil && suspect(rule.MessageExpression) {
				f.Add(field.Invalid(at.Child("messageExpression"), rule, result.MessageExpressionError.Detail))
			}
		}
	})
}

// ChecksNumberFormats reports whether a number must fit its schema's type and format, such as int32.
func ChecksNumberFormats(l level.Level) bool { return l.AtLeast(36) }

// IsRangeError reports whether an error says that a number or a bound is not of its schema's type.
func IsRangeError(err *field.Error) bool {
	for _, what := range [...]string{"Checked", "MultipleOf", "Maximum boundary", "Minimum boundary"} {
		if strings.HasPrefix(err.Detail, what+" value must be of type ") {
			return true
		}
	}
	return false
}
