package apiextensions

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

type node = internal.JSONSchemaProps

// A ruleMaker makes random schemas whose rules are mostly valid.
type ruleMaker struct{ *rand.Rand }

func pick[T any](m ruleMaker, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m ruleMaker) oneIn(n int) bool { return m.IntN(n) == 0 }

func (m ruleMaker) bound() *int64 {
	return pick(m, nil, new(int64(0)), new(int64(8)), new(int64(8)), new(int64(64)), new(int64(3000)))
}

func (m ruleMaker) object(depth int) node {
	n := node{Type: "object", Properties: map[string]node{
		"a": {Type: "integer"}, "namespace": {Type: "string", MaxLength: m.bound()}, pick(m, "c", "c", "c d"): m.node(depth - 1),
	}}
	if m.oneIn(6) {
		n.XMapType = new("atomic")
	}
	return n
}

func (m ruleMaker) node(depth int) (n node) {
	var rules []string
	switch m.IntN(3 + 5*min(1, max(0, depth))) {
	case 0:
		n, rules = node{Type: "integer"}, []string{"self > 3", "self % 2 == 0", "self in [1, 2]", "self < 2.5"}
		if m.oneIn(4) {
			n.Default = new(internal.JSON(int64(m.IntN(6))))
		}
	case 1:
		n = node{Type: "string", MaxLength: m.bound()}
		rules = []string{"self.matches('^a+$')", "self.contains(self)", "self.size() > 1", "isURL(self)", "self.find('a') != ''"}
	case 2:
		n, rules = node{XIntOrString: true}, []string{"type(self) == int", "self == 1 || self == 'a'"}
	case 3:
		n = node{Type: "array", MaxItems: m.bound(), Items: &internal.JSONSchemaPropsOrArray{Schema: new(m.node(depth - 1))}}
		rules = []string{"self.size() < 5", "self.all(x, self.exists_one(y, x == y))", "self[0] == self[1]"}
		if item := n.Items.Schema; item.Properties != nil && m.oneIn(2) {
			n.XListType, n.XListMapKeys, item.Required = new("map"), []string{"a"}, []string{"a"}
		}
	case 4:
		n = node{Type: "object", MaxProperties: m.bound(), AdditionalProperties: &internal.JSONSchemaPropsOrBool{Allows: true, Schema: new(m.node(depth - 1))}}
		rules = []string{"'a' in self", "self.all(k, k.matches('^a'))", "self.all(k, self[k] == self[k])"}
	case 5:
		n, rules = node{XPreserveUnknownFields: new(true), Properties: map[string]node{"c": m.node(depth - 1)}}, []string{"true"}
		if !m.oneIn(8) {
			return n
		}
	default:
		n, rules = m.object(depth), []string{"self.a <= 1 + self.a", "has(self.namespace)", "self.__namespace__.startsWith('a')", "self.?a.orValue(1) > 0"}
	}
	for range m.IntN(3) {
		n.XValidations = append(n.XValidations, m.rule(pick(m, rules...)))
	}
	return n
}

func (m ruleMaker) rule(usual string) internal.ValidationRule {
	rule := internal.ValidationRule{Rule: usual, Message: pick(m, "", "no")}
	switch m.IntN(40) {
	case 0, 1, 2:
		rule.Rule = "self == oldSelf"
	case 3:
		rule.Rule, rule.OptionalOldSelf = pick(m, "oldSelf.hasValue()", usual), new(m.oneIn(2))
	case 4, 5:
		rule.Rule = pick(m, "", " ", "1", "(", "self.none", "true\n", "int('x') > 0", "'a'.matches('(')", "'a'.find('(') == ''", "duration('x') > duration('1s')",
			"[1, 'a'].size() > 0", "type(self) == selfType", "dyn(self)[null] == 1", "{dyn([]): 1}.size() > 0", "1 / 0 > 0", "dyn(true)")
	case 6:
		rule.Message = pick(m, " ", "a\nb", "a\rb", "a\n")
	case 7, 8:
		rule.MessageExpression = pick(m, "'a'", "'a' + string(1)", "1", " ", "string(self)", "'a' + string(int('x'))")
	case 9:
		rule.FieldPath = pick(m, ".a", ".none", " ")
	case 10:
		rule.Reason = new(pick(m, internal.FieldValueForbidden, "Other"))
	}
	return rule
}

func definitionOf(root node) *internal.CustomResourceDefinition {
	d := &internal.CustomResourceDefinition{
		Spec: internal.CustomResourceDefinitionSpec{
			Group: "a.test", Scope: internal.ClusterScoped, Version: "v1", PreserveUnknownFields: new(false),
			Names:      internal.CustomResourceDefinitionNames{Plural: "things", Singular: "thing", Kind: "Thing", ListKind: "ThingList"},
			Versions:   []internal.CustomResourceDefinitionVersion{{Name: "v1", Served: true, Storage: true}},
			Validation: &internal.CustomResourceValidation{OpenAPIV3Schema: &root},
		},
		Status: internal.CustomResourceDefinitionStatus{StoredVersions: []string{"v1"}},
	}
	d.Name = "things.a.test"
	return d
}

func TestRulesPassOnlyWhereTheLibraryPassesThem(t *testing.T) {
	const seeds = 600
	compiler, valid := &ruleCompiler{}, 0
	for seed := range uint64(seeds) {
		m := ruleMaker{rand.New(rand.NewPCG(seed, 0))}
		root := node{Type: "object", Properties: map[string]node{"spec": m.node(3)}}
		if m.oneIn(4) {
			root.XValidations = append(root.XValidations, m.rule("self.metadata.name.contains(self.kind)"))
		}
		if m.oneIn(8) {
			name := node{Type: "string", XValidations: pick(m, nil, internal.ValidationRules{m.rule("self.size() > 1")})}
			rules := pick(m, nil, internal.ValidationRules{m.rule("self.name.size() > 1")})
			root.Properties["metadata"] = node{Type: "object", Properties: map[string]node{"name": name}, XValidations: rules}
		}
		d := definitionOf(root)
		before := d.DeepCopy()
		errs := crdvalidation.ValidateCustomResourceDefinition(context.Background(), d)
		if got := surelyValid(d, compiler); got != (len(errs) == 0) {
			text, _ := json.Marshal(root)
			t.Fatalf("seed %d: surelyValid = %v, and the library says %v of %s", seed, got, errs, text)
		}
		if !reflect.DeepEqual(d, before) {
			t.Fatalf("seed %d: the definition has changed", seed)
		}
		if len(errs) == 0 {
			valid++
		}
	}
	if valid < seeds/3 || valid > seeds*9/10 {
		t.Errorf("%d of %d definitions are valid, which tests too little", valid, seeds)
	}
}

func TestRulesCostWhatTheLibrarySays(t *testing.T) {
	compiler, compared := &ruleCompiler{}, 0
	for seed := range uint64(300) {
		n := ruleMaker{rand.New(rand.NewPCG(seed, 1))}.node(2)
		self, err := crdvalidation.RootCELContext(&node{}).ChildPropertyContext(&n, "spec").TypeInfo()
		if err != nil || self == nil {
			continue
		}
		results, err := cel.Compile(self.Schema, self.DeclType, celconfig.PerCallLimit,
			environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()), cel.NewExpressionsEnvLoader())
		if err != nil {
			t.Fatal(err)
		}
		for i, result := range results {
			rule := n.XValidations[i]
			rule.MessageExpression = ""
			scope := crdvalidation.RootCELContext(&node{}).ChildPropertyContext(&n, "spec")
			if !compiler.accepts([]internal.ValidationRule{rule}, scope) {
				continue
			}
			compared++
			if scope.TotalCost.Total != result.MaxCost {
				t.Errorf("seed %d: %q costs %d, want %d", seed, rule.Rule, scope.TotalCost.Total, result.MaxCost)
			}
		}
	}
	if compared < 150 {
		t.Errorf("only %d rules were compared", compared)
	}
}

func TestRulesThatTogetherCostTooMuchDoNotPass(t *testing.T) {
	compiler := &ruleCompiler{}
	for count, want := range map[int]bool{10: true, 40: false} {
		rules := slices.Repeat([]internal.ValidationRule{{Rule: "self > 0"}}, count)
		list := node{Type: "array", Items: &internal.JSONSchemaPropsOrArray{Schema: &node{Type: "integer", XValidations: rules}}}
		d := definitionOf(node{Type: "object", Properties: map[string]node{"spec": list}})
		errs := crdvalidation.ValidateCustomResourceDefinition(context.Background(), d)
		if got := surelyValid(d, compiler); got != want || (len(errs) == 0) != want {
			t.Errorf("with %d rules surelyValid = %v, want %v; the library says %v", count, got, want, errs)
		}
	}
}
