package crd

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"unicode/utf8"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

// A schemaFastPath tells quickly that a value meets the common OpenAPI constraints. Like a celFastPath,
// it passes nothing that it is unsure of. The library builds a validator for every value that it visits.
type schemaFastPath struct {
	*spec.Schema
	// undecidable marks constraints that only the library can check.
	undecidable   bool
	pattern       *regexp.Regexp
	properties    map[string]*schemaFastPath
	items, values *schemaFastPath
}

func newSchemaFastPath(s *spec.Schema) *schemaFastPath {
	v := &schemaFastPath{Schema: s, properties: map[string]*schemaFastPath{}}
	sized := slices.Equal(s.Type, []string{"integer"}) && (s.Format == "int32" || s.Format == "int64")
	v.undecidable = len(s.Type) > 1 || s.Format != "" && !sized || s.MultipleOf != nil || s.UniqueItems || s.Not != nil || s.AdditionalItems != nil ||
		len(s.AllOf)+len(s.AnyOf)+len(s.OneOf)+len(s.PatternProperties)+len(s.Dependencies) > 0
	if s.Pattern != "" {
		var err error
		v.pattern, err = regexp.Compile(s.Pattern)
		v.undecidable = v.undecidable || err != nil
	}
	for name, property := range s.Properties {
		v.properties[name] = newSchemaFastPath(&property)
	}
	if s.Items != nil && s.Items.Schema != nil {
		v.items = newSchemaFastPath(s.Items.Schema)
	}
	if more := s.AdditionalProperties; more != nil && more.Schema != nil {
		v.values = newSchemaFastPath(more.Schema)
	}
	v.undecidable = v.undecidable || s.Items != nil && v.items == nil || s.AdditionalProperties != nil && v.values == nil
	return v
}

// passes reports whether a value surely meets the schema. v is nil where there is none.
func (v *schemaFastPath) passes(value any) bool {
	if v == nil {
		return true
	}
	if text, isText := value.(string); v.undecidable || len(v.Enum) > 0 && !(isText && slices.Contains(v.Enum, any(text))) {
		return false
	}
	switch value := value.(type) {
	case bool:
		return v.is("boolean")
	case int64:
		return (v.is("integer") || v.is("number")) && v.fits(float64(value)) && v.inRange(float64(value))
	case string:
		return v.is("string") && within(utf8.RuneCountInString(value), v.MinLength, v.MaxLength) && (v.pattern == nil || v.pattern.MatchString(value))
	case []any:
		return v.is("array") && within(len(value), v.MinItems, v.MaxItems) && !slices.ContainsFunc(value, func(item any) bool { return !v.items.passes(item) })
	case map[string]any:
		return v.is("object") && within(len(value), v.MinProperties, v.MaxProperties) && v.passesMembers(value)
	}
	return false
}

func (v *schemaFastPath) passesMembers(members map[string]any) bool {
	for name, member := range members {
		if !cmp.Or(v.properties[name], v.values).passes(member) {
			return false
		}
	}
	return !slices.ContainsFunc(v.Required, func(name string) bool { return members[name] == nil })
}

func (v *schemaFastPath) is(kind string) bool { return len(v.Type) == 0 || v.Type[0] == kind }

// fits reports whether a number is an integer of the schema's format, and one that a float64 holds exactly.
func (v *schemaFastPath) fits(number float64) bool {
	if v.Format == "int32" && (number < math.MinInt32 || number > math.MaxInt32) {
		return false
	}
	return number == math.Trunc(number) && math.Abs(number) < 1<<53
}

func (v *schemaFastPath) inRange(number float64) bool {
	// The library refuses every integer if a bound is not one itself.
	return (v.Minimum == nil || v.fits(*v.Minimum) && (number > *v.Minimum || number == *v.Minimum && !v.ExclusiveMinimum)) &&
		(v.Maximum == nil || v.fits(*v.Maximum) && (number < *v.Maximum || number == *v.Maximum && !v.ExclusiveMaximum))
}

func within(count int, least, most *int64) bool {
	return (least == nil || int64(count) >= *least) && (most == nil || int64(count) <= *most)
}
