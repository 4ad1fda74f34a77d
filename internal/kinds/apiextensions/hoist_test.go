package apiextensions

import (
	"context"
	"encoding/json"
	"reflect"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"

	"github.com/keelson/keelson/internal/sample"
)

type props = apiextensionsv1.JSONSchemaProps

func randomSchema(d sample.Dice, depth int) props {
	node := props{Type: "object", Properties: map[string]props{
		"n": {Type: "integer"}, "list": {Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &props{Type: "string"}}},
	}}
	node.XValidations = []apiextensionsv1.ValidationRule{{Rule: sample.OneOf(d, "self.n > 0", "self.n == oldSelf.n", "has(self.n)", "'self.' != ''")}}
	switch d.IntN(20) {
	case 0:
		node.XValidations[0].Rule = sample.OneOf(d, "has(self)", "self.m > 0", "self.n", "", "self.kind == ''", "self.self.n > 0", "self == oldSelf",
			"self.list.all(self, self.n > 0)", "self.list.all(a, self.list.all(b, a.contains(b)))", "self.n > 0\n&& true", "'a'.find('(') == 'self.'")
	case 1:
		node.Default = &apiextensionsv1.JSON{Raw: []byte(sample.OneOf(d, `{"n":0}`, `{"n":1}`, `{"a":{"n":0}}`))}
	case 2:
		node.XValidations[0].FieldPath = sample.OneOf(d, ".n", ".a")
	case 3:
		node.XValidations[0].OptionalOldSelf = new(d.IntN(2) == 0)
	case 4:
		node.XEmbeddedResource = true
	}
	if depth > 0 {
		node.Properties[sample.OneOf(d, "a", "a", "self", "a-b", "namespace", "1")] = randomSchema(d, depth-1)
	}
	return node
}

func TestHoistingPassesOnlyWhatTheLibraryDoes(t *testing.T) {
	d, passed := sample.New(1, 1, 0), 0
	for range 200 {
		definition := &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "example.com", Scope: apiextensionsv1.ClusterScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Plural: "as", Kind: "A"},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: "v1", Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: new(randomSchema(d, 3))},
			}},
		}}
		definition.Name = "as.example.com"
		setDefaults(definition)
		converted, err := toInternal(definition)
		if err != nil {
			t.Fatal(err)
		}
		before := converted.DeepCopy()
		passes := passesHoisted(converted)
		if !reflect.DeepEqual(converted, before) {
			t.Fatal("hoisting changes the definition")
		}
		if !passes {
			continue
		}
		passed++
		if errs := validation.ValidateCustomResourceDefinition(context.Background(), converted); len(errs) > 0 {
			text, _ := json.Marshal(definition)
			t.Fatalf("%s passes, and the library says %v", text, errs)
		}
	}
	if passed < 40 {
		t.Errorf("only %d definitions pass", passed)
	}
}
