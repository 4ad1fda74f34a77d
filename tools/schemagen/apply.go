//go:build definitions

package main

import (
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

// A shape is a type of the apply schema, as internal/resource/openapischema reads it.
type shape struct {
	Field    string  `json:"field,omitempty"`
	Default  any     `json:"default,omitempty"`
	Named    string  `json:"named,omitempty"`
	Override string  `json:"override,omitempty"`
	Scalar   string  `json:"scalar,omitempty"`
	List     *holder `json:"list,omitempty"`
	Map      *holder `json:"map,omitempty"`
}

type holder struct {
	Of       shape    `json:"of,omitzero"`
	Relation string   `json:"relation,omitempty"`
	Keys     []string `json:"keys,omitempty"`
	Fields   []shape  `json:"fields,omitempty"`
}

func applySchema(schemas map[string]*spec.Schema) map[string]shape {
	shapes := map[string]shape{}
	for _, def := range must(schemaconv.ToSchemaFromOpenAPI(schemas, false)).Types {
		shapes[def.Name] = shapeOf(smd.TypeRef{Inlined: def.Atom})
	}
	return shapes
}

func shapeOf(ref smd.TypeRef) shape {
	var s shape
	if ref.NamedType != nil {
		s.Named = *ref.NamedType
	}
	if ref.ElementRelationship != nil {
		s.Override = string(*ref.ElementRelationship)
	}
	if scalar := ref.Inlined.Scalar; scalar != nil {
		s.Scalar = string(*scalar)
	}
	if list := ref.Inlined.List; list != nil {
		s.List = &holder{Of: shapeOf(list.ElementType), Relation: string(list.ElementRelationship), Keys: list.Keys}
	}
	if object := ref.Inlined.Map; object != nil {
		s.Map = &holder{Of: shapeOf(object.ElementType), Relation: string(object.ElementRelationship)}
		for _, field := range sortedFields(object.Fields) {
			member := shapeOf(field.Type)
			member.Field = field.Name
			// A default matters only in a list's key, which is a scalar.
			if _, isObject := field.Default.(map[string]any); !isObject {
				member.Default = field.Default
			}
			s.Map.Fields = append(s.Map.Fields, member)
		}
	}
	return s
}

func sortedFields(fields []smd.StructField) []smd.StructField {
	return slices.SortedFunc(slices.Values(fields), func(a, b smd.StructField) int { return strings.Compare(a.Name, b.Name) })
}
