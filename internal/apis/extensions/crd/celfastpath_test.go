package crd

import (
	"math/rand/v2"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/level"
)

const ruledSchema = `
openAPIV3Schema:
  type: object
  x-kubernetes-validations: [{rule: "self.metadata.name != 'n0'"}]
  properties:
    fixed: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}
    first: {type: integer, x-kubernetes-validations: [{rule: oldSelf.hasValue() || self > 0, optionalOldSelf: true}]}
    limits: {type: object, additionalProperties: {type: integer, x-kubernetes-validations: [{rule: 10 / self > 0}]}}
    inner:
      type: object
      x-kubernetes-embedded-resource: true
      x-kubernetes-preserve-unknown-fields: true
      x-kubernetes-validations: [{rule: "self.kind != 'n1'"}]
    routes:
      type: array
      x-kubernetes-validations: [{rule: "self.all(a, self.exists_one(b, a.port == b.port))"}]
      items:
        type: object
        x-kubernetes-validations: [{rule: "!has(self.x__dash__y) || self.x__dash__y.all(k, self.x__dash__y[k] <= self.port + 5)"}]
        properties: {port: {type: integer}, x-y: {type: object, additionalProperties: {type: integer}}}
`

func TestCELFastPathAgreesWithTheLibrary(t *testing.T) {
	var given apiextensionsv1.CustomResourceValidation
	if err := yaml.UnmarshalStrict([]byte(ruledSchema), &given); err != nil {
		t.Fatal(err)
	}
	schema, _ := apiextensions.InternalSchema(level.Level{}, &given)
	s, err := structural.NewStructural(schema)
	if err != nil {
		t.Fatal(err)
	}
	quick, library, dice := newCELFastPath(s, true), cel.NewValidator(s, true, celconfig.PerCallLimit), rand.New(rand.NewPCG(1, 2))
	number := func() any { return int64(dice.IntN(9)) }
	name := func() any { return "n" + string(rune('0'+dice.IntN(9))) }
	random := func() map[string]any {
		obj := map[string]any{"metadata": map[string]any{"name": name()}}
		for key, value := range map[string]any{
			"fixed": number(), "first": number(), "limits": map[string]any{"a": number(), "b": number()}, "inner": map[string]any{"kind": name()},
			"routes": []any{map[string]any{"port": number()}, map[string]any{"port": number(), "x-y": map[string]any{"k": number()}}},
		} {
			if dice.IntN(2) == 0 {
				obj[key] = value
			}
		}
		return obj
	}
	passed := 0
	for range 3000 {
		obj, budget, creating := random(), int64(dice.IntN(150)), dice.IntN(2) == 0
		var old any
		if !creating {
			old = random()
		}
		// The fast path may overrate a rule's cost, so it need pass only what is well within the budget.
		ample := dice.IntN(2) == 0
		if ample {
			budget = celconfig.RuntimeCELCostBudget
		}
		errs, _ := library.Validate(t.Context(), nil, s, obj, old, budget)
		transitions := obj["first"] != nil || obj["fixed"] != nil && !creating
		switch passes := quick.passes(t.Context(), obj, creating, &budget); {
		case passes && len(errs) > 0, !passes && len(errs) == 0 && !transitions && ample:
			t.Fatalf("the screen says %v of %v, and the library %v", passes, obj, errs)
		case passes:
			passed++
		}
	}
	if passed == 0 {
		t.Error("no object passed")
	}
}
