package crd

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"

	v1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/level"
)

func (d dice) props(depth int) props {
	count, bound := func() *int64 { return seldom(d, new(int64(0)), new(int64(2))) }, func() *float64 { return seldom(d, new(0.0), new(1.5)) }
	value := func() v1.JSON {
		return v1.JSON{Raw: []byte(oneOf(d, `""`, `0`, `false`, `{}`, `[]`, `{"b":null,"a":"<"}`))}
	}
	s := props{
		Type: oneOf(d, "object", "object", "array", "string", "integer"), Format: seldom(d, "date", "odd"), Title: seldom(d, "t"),
		Description: seldom(d, "a < b"), Pattern: seldom(d, "^a"), Nullable: seldom(d, true), Required: seldom(d, []string{"b", "a"}),
		Enum: seldom(d, []v1.JSON{value(), value()}, []v1.JSON{{}}), Default: seldom(d, new(value())),
		Minimum: bound(), Maximum: bound(), ExclusiveMinimum: seldom(d, true), ExclusiveMaximum: seldom(d, true),
		MinLength: count(), MaxLength: count(), MinItems: count(), MaxItems: count(), MinProperties: count(), MaxProperties: count(),
		XListType: seldom(d, new("map"), new("atomic")), XListMapKeys: seldom(d, []string{"a"}), XMapType: seldom(d, new("granular")),
		XPreserveUnknownFields: seldom(d, new(true)),
		XValidations:           seldom(d, v1.ValidationRules{{Rule: "1 < 2", Message: "m", Reason: new(v1.FieldValueForbidden), OptionalOldSelf: new(false)}}),
	}
	if depth > 0 {
		if s.Type == "array" || d.IntN(20) == 0 {
			s.Items = &v1.JSONSchemaPropsOrArray{Schema: new(d.props(depth - 1))}
		}
		s.Properties = map[string]props{oneOf(d, "a", "a", "a", "kind", "apiVersion", "metadata"): oneOf(d, d.props(depth-1), props{Type: "object"})}
		s.AdditionalProperties = seldom(d, &v1.JSONSchemaPropsOrBool{Allows: true, Schema: new(d.props(depth - 1))})
		if d.IntN(4) == 0 {
			s.Properties = nil
		}
	}
	if d.IntN(8) == 0 {
		oneOf(d, func() { s.Type = "" }, func() { s.Pattern = "(" }, func() { s.XIntOrString = true }, func() { s.XEmbeddedResource = true },
			func() { s.XPreserveUnknownFields = new(false) }, func() { s.Example = new(value()) }, func() { s.AnyOf = []props{{Type: "string"}} },
			func() { s.AdditionalProperties = &v1.JSONSchemaPropsOrBool{} }, func() { s.Items = &v1.JSONSchemaPropsOrArray{JSONSchemas: []props{{}}} })()
	}
	return s
}

func TestVerbatimPublishesWhatTheLibrariesDo(t *testing.T) {
	d, published := dice{rand.New(rand.NewPCG(1, 2))}, 0
	for range 5000 {
		root := d.props(2)
		text := publishVerbatim(root)
		if text == "" {
			continue
		}
		published++
		schema, err := apiextensions.InternalSchema(level.At(level.Latest()), &v1.CustomResourceValidation{OpenAPIV3Schema: &root})
		if err != nil {
			t.Fatal(err)
		}
		var got, want any
		upstream := publishV3(structuralOf(schema))
		if json.Unmarshal([]byte(text), &got) != nil || json.Unmarshal([]byte(upstream), &want) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got\n%s\nwant\n%s", text, upstream)
		}
	}
	if published < 300 {
		t.Errorf("only %d schemas were published verbatim", published)
	}
}
