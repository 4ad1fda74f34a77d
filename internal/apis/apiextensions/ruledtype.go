package apiextensions

import (
	"cmp"
	"slices"
	"strings"

	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/level"
)

// ShowsRuledType reports whether a broken rule's error shows the type of the value, where the library shows the value itself.
func ShowsRuledType(l level.Level) bool { return !l.AtLeast(35) }

// RuledType returns the type of the schema whose rule gave an error, which is at a path below s and has the given detail.
func RuledType(s *structural.Structural, path, detail string) string {
	says := func(rule apiextensionsv1.ValidationRule) bool {
		return strings.HasSuffix(detail, strings.TrimSpace(cmp.Or(rule.Message, rule.Rule)))
	}
	// The error does not name its rule. Best is one with those words, then one that computes its words, and then the deepest.
	computed, deepest := "", s.Type
	for node := s; node != nil; node, path = descend(node, path) {
		for _, rule := range node.XValidations {
			deepest = node.Type
			if (rule.FieldPath == "") != (path == "") {
				continue
			}
			if says(rule) {
				return node.Type
			}
			if rule.MessageExpression != "" {
				computed = node.Type
			}
		}
	}
	return cmp.Or(computed, deepest)
}

// descend takes the first step of an error's path. It returns nil if there is none.
func descend(s *structural.Structural, path string) (below *structural.Structural, rest string) {
	path = strings.TrimPrefix(path, ".")
	if _, rest, indexed := strings.Cut(path, "]"); indexed && path[0] == '[' {
		if s.Items != nil {
			return s.Items, rest
		}
		if s.AdditionalProperties != nil {
			return s.AdditionalProperties.Structural, rest
		}
	}
	for name, property := range s.Properties {
		if rest, found := strings.CutPrefix(path, name); found && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return &property, rest
		}
	}
	return nil, ""
}

// showRuledTypes gives RuledType's value to the errors about defaults that break a rule.
func showRuledTypes(d *internal.CustomResourceDefinition, errs field.ErrorList) {
	if len(errs) == 0 {
		return
	}
	eachSchema(d, func(path func() *field.Path, node *internal.JSONSchemaProps, _ bool) {
		if node.Default == nil {
			return
		}
		s, err := structural.NewStructural(node)
		if err != nil {
			return // its defaults were not checked
		}
		at := path().Child("default").String()
		for _, err := range errs {
			below, found := strings.CutPrefix(err.Field, at)
			if found && showsValue(err) && hasRuleSaying(s, below, err.Detail) {
				err.BadValue = RuledType(s, below, err.Detail)
			}
		}
	})
}

func showsValue(err *field.Error) bool {
	return err.Type == field.ErrorTypeInvalid || err.Type == field.ErrorTypeDuplicate
}

// hasRuleSaying reports whether a rule along the path may have given the detail.
func hasRuleSaying(s *structural.Structural, path, detail string) bool {
	fromSchema := strings.Contains(detail, " in body ") || detail == "must not have unknown fields"
	for node := s; node != nil && !fromSchema; node, path = descend(node, path) {
		if slices.ContainsFunc(node.XValidations, func(rule apiextensionsv1.ValidationRule) bool {
			return rule.MessageExpression != "" || strings.HasSuffix(detail, strings.TrimSpace(cmp.Or(rule.Message, rule.Rule)))
		}) {
			return true
		}
	}
	return false
}
