package crd

import (
	"math/rand/v2"
	"reflect"
	"testing"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apimachinery/pkg/runtime"
)

func (d dice) keyedStructure(depth int) *structural.Structural {
	s := &structural.Structural{}
	s.Nullable, s.Default.Object = seldom(d, true), seldom(d, d.value(1))
	s.XListType = oneOf(d, nil, new("atomic"), new("set"), new("map"))
	if s.XListType != nil && *s.XListType == "map" {
		s.XListMapKeys = oneOf(d, []string{"a"}, []string{"a", "b"})
	}
	if depth > 0 {
		s.Items = d.keyedStructure(depth - 1)
		if d.IntN(5) > 0 {
			s.Properties = map[string]structural.Structural{"a": *d.keyedStructure(depth - 1), oneOf(d, "b", "c"): *d.keyedStructure(depth - 1)}
		}
		if s.Properties == nil || d.IntN(10) == 0 {
			s.AdditionalProperties = &structural.StructuralOrBool{Structural: d.keyedStructure(depth - 1)}
		}
	}
	return s
}

func TestSparseSchemasAgreeWithTheLibraries(t *testing.T) {
	d, filled, distinct := dice{rand.New(rand.NewPCG(1, 2))}, 0, 0
	for range 500 {
		s := d.keyedStructure(3)
		defaults, lists := newSparseSchema(s, hasDefault), newSparseSchema(s, isKeyedList)
		for range 40 {
			item := func() any { return map[string]any{"a": d.value(0), "b": d.value(0)} }
			given := runtime.DeepCopyJSON(map[string]any{"a": d.value(3), "b": seldom(d, []any{item(), item(), item()})})
			if lists.all(given, hasDistinctItems) {
				distinct++
				if errs := listtype.ValidateListSetsAndMaps(nil, s, given); len(errs) > 0 {
					t.Fatalf("%v passes, and the library says %v", given, errs)
				}
			}
			got, want := runtime.DeepCopyJSON(given), runtime.DeepCopyJSON(given)
			if defaults.all(got, fillDefaults) {
				filled++
			} else {
				defaulting.Default(got, s)
			}
			defaulting.Default(want, s)
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("%v becomes %v, and not %v", given, got, want)
			}
		}
	}
	if filled < 5000 || distinct < 5000 {
		t.Errorf("only %d objects were given their defaults, and %d found to repeat nothing", filled, distinct)
	}
}
