package apiextensions

import (
	"maps"
	"slices"
	"strings"

	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// withUnboundedNames replaces the errors about the cost of rules by those of the releases
// before 1.37, in which a rule that reads metadata.name pays for a string of any length.
func (v *validator) withUnboundedNames(errs field.ErrorList, now, then *internal.CustomResourceDefinition) field.ErrorList {
	if !readsNames(now) {
		return errs
	}
	costs := slices.DeleteFunc(v.libraryErrors(declareNames(now), declareNames(then)), func(err *field.Error) bool { return !aboutCost(err) })
	if len(costs) == 0 {
		return errs
	}
	return append(slices.DeleteFunc(errs, aboutCost), costs...)
}

func aboutCost(err *field.Error) bool {
	return err.Type == field.ErrorTypeForbidden && strings.Contains(err.Detail, " cost ")
}

func readsNames(d *internal.CustomResourceDefinition) (found bool) {
	eachSchema(d, func(_ func() *field.Path, node *internal.JSONSchemaProps, _ bool) {
		for _, rule := range node.XValidations {
			found = found || strings.Contains(rule.Rule, "metadata") || strings.Contains(rule.MessageExpression, "metadata")
		}
	})
	return found
}

// declareNames returns a copy whose resources declare the fields that the library would otherwise add, with bounds. d may be nil.
func declareNames(d *internal.CustomResourceDefinition) *internal.CustomResourceDefinition {
	if d == nil {
		return nil
	}
	d = d.DeepCopy()
	eachRoot(d, func(_ *field.Path, root *internal.JSONSchemaProps) { declareNamesIn(root, true) })
	return d
}

func declareNamesIn(node *internal.JSONSchemaProps, isRoot bool) {
	for name, property := range node.Properties {
		declareNamesIn(&property, false)
		node.Properties[name] = property
	}
	if node.Items != nil && node.Items.Schema != nil {
		declareNamesIn(node.Items.Schema, false)
	}
	if node.AdditionalProperties != nil && node.AdditionalProperties.Schema != nil {
		declareNamesIn(node.AdditionalProperties.Schema, false)
	}
	if !isRoot && !node.XEmbeddedResource || declaresNames(node.Properties) {
		return
	}
	text := internal.JSONSchemaProps{Type: "string"}
	implicit := map[string]internal.JSONSchemaProps{
		"apiVersion": text, "kind": text,
		"metadata": {Type: "object", Properties: map[string]internal.JSONSchemaProps{"name": text, "generateName": text}},
	}
	if node.Properties == nil {
		node.Properties = implicit
	}
	maps.Copy(node.Properties, implicit)
}

func declaresNames(properties map[string]internal.JSONSchemaProps) bool {
	metadata := properties["metadata"].Properties
	return properties["apiVersion"].Type == "string" && properties["kind"].Type == "string" &&
		metadata["name"].Type == "string" && metadata["generateName"].Type == "string"
}
