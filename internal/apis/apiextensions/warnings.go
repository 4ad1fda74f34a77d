package apiextensions

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	instancevalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/level"
)

// warn returns the warnings about a definition that old, which may be nil, would not have had.
func warn(l level.Level, d, old Definition) []string {
	known := warningsOf(l, old)
	return slices.DeleteFunc(warningsOf(l, d), func(warning string) bool { return slices.Contains(known, warning) })
}

// warningsOf names the formats that nothing checks, and the sets that cannot be merged.
func warningsOf(l level.Level, d Definition) []string {
	if d == nil {
		return nil
	}
	var formats, sets []string
	var walk func(node *apiextensionsv1.JSONSchemaProps)
	walk = func(node *apiextensionsv1.JSONSchemaProps) {
		if isUnrecognizedFormat(l, node) {
			formats = append(formats, fmt.Sprintf("unrecognized format %q", node.Format))
		}
		for _, property := range EachProperty(node.Properties) {
			walk(property)
		}
		if node.Items != nil && node.Items.Schema != nil {
			items := node.Items.Schema
			isSet := node.XListType != nil && *node.XListType == "set"
			if isSet && (items.Type == "object" || items.Type == "array") && l.AtLeast(37) {
				sets = append(sets, fmt.Sprintf(
					"x-kubernetes-list-type: set for items of type %q is not supported by server-side apply or CEL validation rules", items.Type))
			}
			walk(items)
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
	slices.Sort(sets)
	return append(formats, sets...)
}

func isUnrecognizedFormat(l level.Level, node *apiextensionsv1.JSONSchemaProps) bool {
	if node.Format == "" || node.Type != "string" && !ChecksNumberFormats(l) {
		return false
	}
	only := &spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{node.Type}, Format: node.Format}}
	return len(instancevalidation.GetUnrecognizedFormats(only, l.MinCompatible().Version())) > 0
}
