package apiextensions

import (
	"context"
	"fmt"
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
	instancevalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Compatibility is the version whose CEL libraries and formats a new schema may use: one that a rollback still has.
func Compatibility() *version.Version { return level.Level{}.MinCompatible().Version() }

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

// validate checks a new definition if old is nil, and otherwise an update.
func validate(f validation.Field, d, old Definition) {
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
		if converted != nil {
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
		addExceptMetadata(f, now, crdvalidation.ValidateCustomResourceDefinition(context.Background(), now))
	} else {
		f.MetaUpdate(d, old)
		addExceptMetadata(f, now, crdvalidation.ValidateCustomResourceDefinitionUpdate(context.Background(), now, then))
	}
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

// addExceptMetadata leaves out the library's general rules for metadata and for numbers' ranges, which are newer than ours.
func addExceptMetadata(f validation.Field, d *internal.CustomResourceDefinition, errs field.ErrorList) {
	showRuledTypes(d, errs)
	f.Add(slices.DeleteFunc(slices.DeleteFunc(errs, aboutMetadata), IsRangeError)...)
}

func aboutMetadata(err *field.Error) bool {
	return strings.HasPrefix(err.Field, "metadata.") && !strings.Contains(err.Field, apiextensionsv1.KubeAPIApprovedAnnotation)
}

// refuseNewerSyntax refuses the rules that our API level cannot parse.
func refuseNewerSyntax(f validation.Field, d *internal.CustomResourceDefinition) {
	eachSchema(d, func(path func() *field.Path, node *internal.JSONSchemaProps, _ bool) {
		for i, rule := range node.XValidations {
			at := func(name string) *field.Path { return path().Child("x-kubernetes-validations").Index(i).Child(name) }
			if complaint := validation.NewerCELSyntax(rule.Rule); complaint != "" {
				f.Add(field.Invalid(at("rule"), rule, "compilation failed: "+complaint))
			} else if complaint := validation.NewerCELSyntax(rule.MessageExpression); complaint != "" {
				f.Add(field.Invalid(at("messageExpression"), rule, "messageExpression compilation failed: "+complaint))
			}
		}
	})
}

// newerFunctions finds the rules that may use what the library's environment has and Compatibility lacks.
var newerFunctions = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(slice|flatten|sort|sortBy|distinct|reverse|range)\s*\(`)
})

// refuseNewerRules compiles such rules again, in the older environment. then may be nil; its rules are let be.
func refuseNewerRules(f validation.Field, now, then *internal.CustomResourceDefinition) {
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
			environment.MustBaseEnvSet(Compatibility()), cel.NewExpressionsEnvLoader())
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

// warnOfFormats names the string formats that nothing checks, unless old had them too.
func warnOfFormats(d, old Definition) (warnings []string) {
	known := unrecognizedFormats(old)
	for _, format := range unrecognizedFormats(d) {
		if !slices.Contains(known, format) {
			warnings = append(warnings, fmt.Sprintf("unrecognized format %q", format))
		}
	}
	return warnings
}

func unrecognizedFormats(d Definition) (formats []string) {
	if d == nil {
		return nil
	}
	var walk func(node *apiextensionsv1.JSONSchemaProps)
	walk = func(node *apiextensionsv1.JSONSchemaProps) {
		if node.Format != "" && node.Type == "string" {
			only := &spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{node.Type}, Format: node.Format}}
			formats = append(formats, instancevalidation.GetUnrecognizedFormats(only, Compatibility())...)
		}
		for _, property := range node.Properties {
			walk(&property)
		}
		if node.Items != nil && node.Items.Schema != nil {
			walk(node.Items.Schema)
		}
		if node.AdditionalProperties != nil && node.AdditionalProperties.Schema != nil {
			walk(node.AdditionalProperties.Schema)
		}
	}
	for _, v := range d.Spec.Versions {
		if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
			walk(v.Schema.OpenAPIV3Schema)
		}
	}
	return formats
}

// IsRangeError reports whether an error says that a number or a bound is not of its schema's type.
// Our API level has no such check.
func IsRangeError(err *field.Error) bool {
	for _, what := range [...]string{"Checked", "MultipleOf", "Maximum boundary", "Minimum boundary"} {
		if strings.HasPrefix(err.Detail, what+" value must be of type ") {
			return true
		}
	}
	return false
}
