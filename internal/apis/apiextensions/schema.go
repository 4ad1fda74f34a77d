package apiextensions

import (
	"iter"

	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/level"
)

// EachProperty yields a copy of each property, which holds until the next. A plain loop around
// a recursive call would put every copy on the heap, and a schema's node is over 500 bytes.
func EachProperty[Node any](properties map[string]Node) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		if len(properties) == 0 {
			return
		}
		var name string
		var property Node
		for name, property = range properties {
			if !yield(name, &property) {
				return
			}
		}
	}
}

// eachSchema visits every node of a definition's schemas, with the path by which errors name it.
func eachSchema(d *internal.CustomResourceDefinition, visit func(path func() *field.Path, node *internal.JSONSchemaProps, root bool)) {
	var walk func(path func() *field.Path, node *internal.JSONSchemaProps, root bool)
	walk = func(path func() *field.Path, node *internal.JSONSchemaProps, root bool) {
		visit(path, node, root)
		for name, property := range EachProperty(node.Properties) {
			walk(func() *field.Path { return path().Child("properties").Key(name) }, property, false)
		}
		if node.Items != nil && node.Items.Schema != nil {
			walk(func() *field.Path { return path().Child("items") }, node.Items.Schema, false)
		}
		if node.AdditionalProperties != nil && node.AdditionalProperties.Schema != nil {
			walk(func() *field.Path { return path().Child("additionalProperties") }, node.AdditionalProperties.Schema, false)
		}
	}
	eachRoot(d, func(path *field.Path, root *internal.JSONSchemaProps) {
		walk(func() *field.Path { return path }, root, true)
	})
}

func eachRoot(d *internal.CustomResourceDefinition, visit func(path *field.Path, root *internal.JSONSchemaProps)) {
	start := func(path *field.Path, schema *internal.CustomResourceValidation) {
		if schema != nil && schema.OpenAPIV3Schema != nil {
			visit(path.Child("openAPIV3Schema"), schema.OpenAPIV3Schema)
		}
	}
	start(field.NewPath("spec", "validation"), d.Spec.Validation)
	for i, v := range d.Spec.Versions {
		start(field.NewPath("spec", "versions").Index(i).Child("schema"), v.Schema)
	}
}

// InternalSchema returns a version's schema in the form that the library compiles, or nil if it has none.
func InternalSchema(l level.Level, given *apiextensionsv1.CustomResourceValidation) (*internal.JSONSchemaProps, error) {
	if given == nil || given.OpenAPIV3Schema == nil {
		return nil, nil
	}
	schema := &internal.JSONSchemaProps{}
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(given.OpenAPIV3Schema, schema, nil)
	if !keepsExamples(l) {
		dropExamples(schema)
	}
	return schema, err
}

func keepsExamples(l level.Level) bool { return l.AtLeast(36) }

// dropExamples removes what the library checks and publishes, and earlier releases pass over.
func dropExamples(node *internal.JSONSchemaProps) {
	if node == nil {
		return
	}
	node.Example, node.ExternalDocs = nil, nil
	for name, property := range EachProperty(node.Properties) {
		dropExamples(property)
		node.Properties[name] = *property
	}
	for _, choices := range [][]internal.JSONSchemaProps{node.AllOf, node.AnyOf, node.OneOf} {
		for i := range choices {
			dropExamples(&choices[i])
		}
	}
	dropExamples(node.Not)
	if node.Items != nil {
		dropExamples(node.Items.Schema)
	}
	if node.AdditionalProperties != nil {
		dropExamples(node.AdditionalProperties.Schema)
	}
}

// canonicalize spells the values in a definition's schemas as kube-apiserver stores them. So a default of 1.0 is an integer.
func canonicalize(d Definition) {
	for _, v := range d.Spec.Versions {
		if v.Schema != nil {
			respellValues(v.Schema.OpenAPIV3Schema)
		}
	}
}

func respellValues(node *apiextensionsv1.JSONSchemaProps) {
	if node == nil {
		return
	}
	respell(node.Default)
	for i := range node.Enum {
		respell(&node.Enum[i])
	}
	for _, property := range EachProperty(node.Properties) {
		respellValues(property)
	}
	for _, choices := range [][]apiextensionsv1.JSONSchemaProps{node.AllOf, node.AnyOf, node.OneOf} {
		for i := range choices {
			respellValues(&choices[i])
		}
	}
	respellValues(node.Not)
	if node.Items != nil {
		respellValues(node.Items.Schema)
	}
	if node.AdditionalProperties != nil {
		respellValues(node.AdditionalProperties.Schema)
	}
}

func respell(value *apiextensionsv1.JSON) {
	var decoded any
	if value == nil || utiljson.Unmarshal(value.Raw, &decoded) != nil {
		return
	}
	if text, err := utiljson.Marshal(decoded); err == nil {
		value.Raw = text
	}
}
