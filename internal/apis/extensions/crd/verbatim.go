package crd

import (
	"maps"
	"reflect"
	"regexp"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/encoding/fastjson"
)

type props = apiextensionsv1.JSONSchemaProps

var schemaCodec fastjson.Codec

// publishVerbatim is publishV3 for a schema that the libraries would only copy, through three other types. It returns "" for any other.
func publishVerbatim(root props) string {
	if root.Type != "object" || root.AdditionalProperties != nil || !isVerbatim(&root) {
		return ""
	}
	doc := metav1.TypeMeta{}.SwaggerDoc()
	identity := map[string]props{
		"apiVersion": {Type: "string", Description: doc["apiVersion"]},
		"kind":       {Type: "string", Description: doc["kind"]},
		"metadata":   {AllOf: []props{{Ref: new(objectMetaV3)}}, Description: aboutMetadata},
	}
	properties := maps.Clone(identity)
	for name, given := range root.Properties {
		_, replaced := identity[name]
		switch {
		case !replaced:
			properties[name] = given
		case name == "metadata" && !reflect.DeepEqual(given, props{Type: "object"}), name != "metadata" && given.Type != "string":
			return "" // which may not be structural
		}
	}
	root.Properties = properties
	text, err := schemaCodec.Append(nil, &root)
	if err != nil {
		return ""
	}
	return string(text)
}

// isVerbatim reports whether a node is plainly structural, and has only keywords that are published as they are written.
func isVerbatim(s *props) bool {
	if s == nil || s.Type == "" || s.Type == "array" && s.Items == nil || s.Items != nil && !isVerbatim(s.Items.Schema) {
		return false
	}
	if more := s.AdditionalProperties; more != nil && (len(s.Properties) > 0 || !isVerbatim(more.Schema)) {
		return false
	}
	if s.Pattern != "" {
		if _, err := regexp.Compile(s.Pattern); err != nil {
			return false
		}
	}
	for _, property := range apiextensions.EachProperty(s.Properties) {
		if !isVerbatim(property) {
			return false
		}
	}
	rest := *s
	rest.Type, rest.Format, rest.Title, rest.Description, rest.Pattern, rest.Nullable = "", "", "", "", "", false
	rest.Properties, rest.Items, rest.AdditionalProperties, rest.Required, rest.Enum, rest.Default = nil, nil, nil, nil, nil, nil
	rest.Minimum, rest.Maximum, rest.ExclusiveMinimum, rest.ExclusiveMaximum = nil, nil, false, false
	rest.MinLength, rest.MaxLength, rest.MinItems, rest.MaxItems, rest.MinProperties, rest.MaxProperties = nil, nil, nil, nil, nil, nil
	rest.XListType, rest.XListMapKeys, rest.XMapType, rest.XValidations = nil, nil, nil, nil
	if s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields {
		rest.XPreserveUnknownFields = nil
	}
	return reflect.ValueOf(&rest).Elem().IsZero()
}
