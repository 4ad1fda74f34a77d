package crd

import (
	"slices"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// A sparseSchema is the part of a schema that leads to the nodes of one sort, such as those with a default.
// It is nil where there are none. The libraries visit every value, and copy its schema to do so.
type sparseSchema struct {
	*structural.Structural
	properties    []sparseProperty
	values, items *sparseSchema
}

type sparseProperty struct {
	name   string
	schema *sparseSchema
}

func newSparseSchema(s *structural.Structural, wanted func(*structural.Structural) bool) *sparseSchema {
	if s == nil {
		return nil
	}
	sparse := &sparseSchema{Structural: s, items: newSparseSchema(s.Items, wanted)}
	if s.AdditionalProperties != nil {
		sparse.values = newSparseSchema(s.AdditionalProperties.Structural, wanted)
	}
	for name, property := range s.Properties {
		if below := newSparseSchema(&property, wanted); below != nil {
			sparse.properties = append(sparse.properties, sparseProperty{name, below})
		}
	}
	if sparse.items == nil && sparse.values == nil && sparse.properties == nil && !wanted(s) {
		return nil
	}
	return sparse
}

func hasDefault(s *structural.Structural) bool { return s.Default.Object != nil }

func isKeyedList(s *structural.Structural) bool { return ptr.Deref(s.XListType, "atomic") != "atomic" }

func isEmbedded(s *structural.Structural) bool { return s.XEmbeddedResource }

// all reports whether holds is true of a value, and then of each below it that the schema leads to.
func (s *sparseSchema) all(value any, holds func(s *sparseSchema, value any) bool) bool {
	if s == nil {
		return true
	}
	if !holds(s, value) {
		return false
	}
	switch value := value.(type) {
	case []any:
		return s.items == nil || !slices.ContainsFunc(value, func(item any) bool { return !s.items.all(item, holds) })
	case map[string]any:
		for _, p := range s.properties {
			if member, found := value[p.name]; found && !p.schema.all(member, holds) {
				return false
			}
		}
		if s.values == nil {
			return true
		}
		for _, member := range value {
			if len(s.Properties) > 0 || !s.values.all(member, holds) {
				return false
			}
		}
	}
	return true
}

// fillDefaults gives an object the members that it lacks and that have a default. It gives up on a null, which may stand for one.
func fillDefaults(s *sparseSchema, value any) bool {
	if members, _ := value.(map[string]any); members != nil {
		for _, p := range s.properties {
			if _, found := members[p.name]; !found && hasDefault(p.schema.Structural) {
				members[p.name] = runtime.DeepCopyJSONValue(p.schema.Default.Object)
			}
		}
	}
	return value != nil
}

// hasDistinctItems reports false unless a value is no list of the type set or map, or surely repeats no item or key.
func hasDistinctItems(s *sparseSchema, value any) bool {
	const most = 64 // which bounds the search
	items, _ := value.([]any)
	if !isKeyedList(s.Structural) {
		return true
	}
	names := s.XListMapKeys
	if len(items) > most || len(names) == 0 != (*s.XListType == "set") {
		return false
	}
	width, keys := max(1, len(names)), make([]any, 0, 16)
	for _, item := range items {
		before := len(keys)
		if len(names) == 0 {
			keys = append(keys, item)
		}
		members, _ := item.(map[string]any)
		for _, name := range names {
			keys = append(keys, members[name])
		}
		if slices.ContainsFunc(keys[before:], func(key any) bool { return !isScalar(key) }) {
			return false
		}
		for at := 0; at < before; at += width {
			if slices.Equal(keys[at:at+width], keys[before:]) {
				return false
			}
		}
	}
	return true
}

func isScalar(value any) bool {
	switch value.(type) {
	case string, int64, bool:
		return true
	}
	return false
}
