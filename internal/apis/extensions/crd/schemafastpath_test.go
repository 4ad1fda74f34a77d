package crd

import (
	"math/rand/v2"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

type dice struct{ *rand.Rand }

func oneOf[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

// seldom returns one of the options a fifth of the time.
func seldom[T any](d dice, options ...T) (value T) {
	if d.IntN(5) == 0 {
		value = oneOf(d, options...)
	}
	return value
}

func (d dice) schema(depth int) *spec.Schema {
	count := func() *int64 { return seldom(d, new(int64(1)), new(int64(2))) }
	bound := func() *float64 { return seldom(d, new(0.0), new(1.0), new(1.5), new(-3e9), new(3e9), new(1e30)) }
	s := &spec.Schema{SchemaProps: spec.SchemaProps{
		Type:     oneOf[spec.StringOrArray](d, nil, []string{"object"}, []string{"array"}, []string{"string"}, []string{"integer"}, []string{"number"}),
		Format:   seldom(d, "int32", "int32", "int64", "float"),
		Nullable: seldom(d, true), Pattern: seldom(d, "^a", "é$"), Enum: seldom(d, []any{"a"}, []any{int64(1), map[string]any{}}),
		Required: seldom(d, []string{"a"}), Minimum: bound(), Maximum: bound(), ExclusiveMinimum: seldom(d, true), ExclusiveMaximum: seldom(d, true),
		MinLength: count(), MaxLength: count(), MinItems: count(), MaxItems: count(), MinProperties: count(), MaxProperties: count(),
	}}
	if depth > 0 {
		s.Items = seldom(d, &spec.SchemaOrArray{Schema: d.schema(depth - 1)})
		s.Properties = seldom(d, map[string]spec.Schema{"a": *d.schema(depth - 1)})
		s.AdditionalProperties = seldom(d, &spec.SchemaOrBool{Allows: true, Schema: d.schema(depth - 1)}, &spec.SchemaOrBool{})
	}
	return s
}

func (d dice) value(depth int) any {
	if depth > 0 && d.IntN(2) == 0 {
		a, b := d.value(depth-1), d.value(depth-1)
		return oneOf[any](d, []any{}, []any{a}, []any{a, b, a}, map[string]any{}, map[string]any{"a": a}, map[string]any{"a": a, "b": b, "c": b})
	}
	return oneOf[any](d, nil, true, int64(0), int64(1), int64(2), int64(1<<31), 1.5, "", "a", "aé", "bcd")
}

func TestSchemaFastPathPassesOnlyWhatTheLibraryDoes(t *testing.T) {
	d, passed := dice{rand.New(rand.NewPCG(1, 2))}, 0
	for range 3000 {
		schema := d.schema(2)
		quick, library := newSchemaFastPath(schema), validation.NewSchemaValidatorFromOpenAPI(schema)
		for range 20 {
			if value := d.value(2); quick.passes(value) {
				passed++
				if !library.Validate(value).IsValid() {
					text, _ := schema.MarshalJSON()
					t.Fatalf("the sieve passes %#v for %s, and the library says %v", value, text, library.Validate(value).Errors)
				}
			}
		}
	}
	if passed < 1000 {
		t.Errorf("only %d values passed", passed)
	}
}
