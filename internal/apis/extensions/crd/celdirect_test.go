package crd

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/level"
)

const variedSchema = `
openAPIV3Schema:
  type: object
  properties:
    count: {type: integer}
    text: {type: string}
    x-y: {type: string, nullable: true}
    namespace: {type: string}
    flag: {type: boolean}
    ratio: {type: number}
    wait: {type: string, format: duration}
    port: {x-kubernetes-int-or-string: true}
    names: {type: array, x-kubernetes-list-type: set, items: {type: string}}
    waits: {type: array, items: {type: string, format: duration}}
    limits: {type: object, additionalProperties: {type: integer, nullable: true}}
    routes: {type: array, items: {type: object, properties: {port: {type: integer}, name: {type: string}}}}
`

// grammar has the forms of a Boolean, an Integer, a String and a List of strings. The first four of each hold no others.
var grammar = map[string][]string{
	"B": {
		"self.flag", "has(self.x__dash__y)", "has(self.limits.a)", "has(self.count)", "true", "has(self.wait)", "!B", "B && B", "B || B", "B || B",
		"B ? B : B", "B == B", "B < B", "I == I", "I != I", "I < I", "I <= I", "I > I", "I >= I", "S == S", "S != S", "S < S", "S in L", "S in self.limits",
		"I in [1, 2]", "S.startsWith(S)", "S.endsWith(S)", "S.contains(S)", "S.matches('^a.*[b-d]$')", "duration(self.text) <= duration('5m')", "L == L",
		"self.port == I", "self.port != S", "self.wait == duration('1m')", "self.ratio > I", "self.waits.all(w, w > duration('2s'))",
		"L.all(x, x != S)", "L.exists(x, x == S || B)", "L.exists_one(x, x.size() > I)", "self.limits.all(k, self.limits[k] < I)",
		"self.limits.exists(k, k == S)", "self.routes.all(a, self.routes.exists_one(b, a.port == b.port))", "self.routes.exists(self, self.port == 1)",
		"self.routes.filter(r, has(r.name)).all(r, r.name < S)", "(B ? self.routes : self.routes.filter(r, B)).exists(r, has(r.port))",
	},
	"I": {"self.count", "1", "-2", "self.limits.a", "9223372036854775807", "I + I", "I - I", "I * I", "size(S)", "L.size()", "size(self.limits)",
		"self.limits[S]", "self.routes[I].port", "B ? I : I"},
	"S": {"self.text", "'a'", "self.x__dash__y", "self.__namespace__", "''", "'1m'", "self.namespace", "L[I]", "B ? S : S", "S + S"},
	"L": {"self.names", "['a', 'b']", "self.routes.map(r, r.name)", "self.names", "[S, S]", "L.filter(x, x != S)", "L.map(x, B, S)", "L + L", "self.limits.map(k, k)"},
}

var placeholder = regexp.MustCompile(`\b[BISL]\b`)

func (d dice) expression(of string, depth int) string {
	forms := grammar[of]
	if depth == 0 || of != "B" && d.IntN(2) == 0 {
		forms = forms[:4]
	}
	return placeholder.ReplaceAllStringFunc(oneOf(d, forms...), func(of string) string { return "(" + d.expression(of, depth-1) + ")" })
}

func (d dice) variedObject() map[string]any {
	text := func() any { return oneOf(d, "", "a", "b", "aéb", "1m", "9h", strings.Repeat("ab", 200)) }
	number := func() any { return oneOf[int64](d, 0, 1, 2, 3, -1<<63) }
	route := func() any { return map[string]any{"port": number(), oneOf(d, "name", "name", "name", "other"): text()} }
	obj := map[string]any{}
	for _, member := range []struct {
		name  string
		value any
	}{
		{"count", number()}, {"text", text()}, {"x-y", text()}, {"namespace", text()}, {"flag", d.IntN(2) == 0}, {"ratio", number()}, {"wait", text()},
		{"port", oneOf(d, text(), number())}, {"names", []any{text(), text(), oneOf(d, text(), text(), d.value(0))}[:d.IntN(4)]}, {"waits", []any{text()}},
		{"limits", map[string]any{"a": number(), "b": oneOf(d, number(), number(), nil)}}, {"routes", []any{route(), route(), route()}[:d.IntN(4)]},
	} {
		switch d.IntN(20) {
		case 0:
		case 1:
			obj[member.name] = d.value(1)
		default:
			obj[member.name] = member.value
		}
	}
	return obj
}

func TestDirectRulesPassOnlyWhatTheInterpreterDoes(t *testing.T) {
	var given apiextensionsv1.CustomResourceValidation
	if err := yaml.UnmarshalStrict([]byte(variedSchema), &given); err != nil {
		t.Fatal(err)
	}
	schema, _ := apiextensions.InternalSchema(level.Level{}, &given)
	s, err := structural.NewStructural(schema)
	if err != nil {
		t.Fatal(err)
	}
	d := dice{rand.New(rand.NewPCG(1, 2))}
	for range 400 {
		rule := d.expression("B", 1+d.IntN(3))
		s.XValidations = append(s.XValidations, apiextensionsv1.ValidationRule{Rule: rule}, apiextensionsv1.ValidationRule{Rule: "!(" + rule + ")"})
	}
	c, kept, passed := newCELFastPath(s, false), 0, 0
	for i, rule := range c.rules {
		if rule.Program == nil {
			t.Fatalf("%s: %v", s.XValidations[i].Rule, rule.Error)
		}
		for range 40 {
			obj := d.variedObject()
			cost, keeps := c.interpret(t.Context(), rule.Program, obj)
			bound, passes := rule.direct.passes(obj)
			if passes && (!keeps || bound < cost) {
				t.Fatalf("%v passes %s for at most %d, and the interpreter says %v for %d", obj, s.XValidations[i].Rule, bound, keeps, cost)
			}
			kept, passed = kept+rank(keeps), passed+rank(passes)
		}
	}
	if passed < kept/2 {
		t.Errorf("only %d of %d objects that keep a rule passed it", passed, kept)
	}
}

func TestDirectRuleStopsAtTheCostLimit(t *testing.T) {
	s := &structural.Structural{Generic: structural.Generic{Type: "array"}, Items: &structural.Structural{Generic: structural.Generic{Type: "boolean"}}}
	rule := newDirectRule("self.all(a, self.all(b, self.all(c, a)))", s)
	for length, want := range map[int]bool{10: true, 100_000: false} {
		list := make([]any, length)
		for i := range list {
			list[i] = true
		}
		if _, passes := rule.passes(list); passes != want {
			t.Errorf("a list of %d passes: %v", length, passes)
		}
	}
}
