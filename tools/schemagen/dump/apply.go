//go:build definitions

package main

import (
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

// An applyType is a type of the apply schema, as internal/resource/openapischema reads it.
type applyType struct {
	Field    string  `json:"field,omitempty"`
	Default  any     `json:"default,omitempty"`
	Named    string  `json:"named,omitempty"`
	Override string  `json:"override,omitempty"`
	Scalar   string  `json:"scalar,omitempty"`
	List     *holder `json:"list,omitempty"`
	Map      *holder `json:"map,omitempty"`
}

type holder struct {
	Of       applyType   `json:"of,omitzero"`
	Relation string      `json:"relation,omitempty"`
	Keys     []string    `json:"keys,omitempty"`
	Fields   []applyType `json:"fields,omitempty"`
}

func applySchema(schemas map[string]*spec.Schema) map[string]applyType {
	types := map[string]applyType{}
	for _, def := range must(schemaconv.ToSchemaFromOpenAPI(schemas, false)).Types {
		types[def.Name] = applyTypeOf(smd.TypeRef{Inlined: def.Atom})
	}
	return types
}

func applyTypeOf(ref smd.TypeRef) applyType {
	var s applyType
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
		s.List = &holder{Of: applyTypeOf(list.ElementType), Relation: string(list.ElementRelationship), Keys: list.Keys}
	}
	if object := ref.Inlined.Map; object != nil {
		s.Map = &holder{Of: applyTypeOf(object.ElementType), Relation: string(object.ElementRelationship)}
		for _, field := range sortedFields(object.Fields) {
			member := applyTypeOf(field.Type)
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
