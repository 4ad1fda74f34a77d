package apiextensions

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	servercel "k8s.io/apiserver/pkg/cel"
)

// The library makes four CEL environments for each node that has rules, which costs more than compiling them.
// A rule on a nested object compiles at the root just as well, with a longer path and a slightly higher cost.

// passesHoisted reports whether a new definition is valid with its rules moved to the root, and so as it is.
// It says nothing of one that it does not pass.
func passesHoisted(converted *internal.CustomResourceDefinition) bool {
	trial, moved := *converted, 0
	hoisted := func(schema *internal.CustomResourceValidation) *internal.CustomResourceValidation {
		if schema == nil || schema.OpenAPIV3Schema == nil || schema.OpenAPIV3Schema.Default != nil {
			return schema
		}
		var rules internal.ValidationRules
		root := liftBelow(*schema.OpenAPIV3Schema, "", &rules)
		root.XValidations, moved = slices.Concat(root.XValidations, rules), moved+len(rules)
		return &internal.CustomResourceValidation{OpenAPIV3Schema: &root}
	}
	trial.Spec.Validation, trial.Spec.Versions = hoisted(trial.Spec.Validation), slices.Clone(trial.Spec.Versions)
	for i := range trial.Spec.Versions {
		trial.Spec.Versions[i].Schema = hoisted(trial.Spec.Versions[i].Schema)
	}
	return moved > 1 && !slices.ContainsFunc(validation.ValidateCustomResourceDefinition(context.Background(), &trial),
		func(err *field.Error) bool { return !aboutMetadata(err) })
}

// liftBelow returns a copy of a node whose descendants have given up their rules to lifted, where that changes no verdict.
func liftBelow(node internal.JSONSchemaProps, path string, lifted *internal.ValidationRules) internal.JSONSchemaProps {
	given, copied := node.Properties, false
	for name, child := range given {
		// Defaults are held to the rules at and below them, and a resource has a type of its own.
		if child.Type != "object" || child.Default != nil || child.XEmbeddedResource || name == "metadata" {
			continue
		}
		escaped, reachable := servercel.Escape(name)
		if !reachable {
			continue
		}
		before := len(*lifted)
		child = liftBelow(child, path+"."+escaped, lifted)
		if !slices.ContainsFunc(child.XValidations, isRooted) {
			for _, rule := range child.XValidations {
				rule.Rule = selves().ReplaceAllString(rule.Rule, "${0}"+path+"."+escaped)
				*lifted = append(*lifted, rule)
			}
			child.XValidations = nil
		}
		if len(*lifted) > before {
			if !copied {
				node.Properties, copied = maps.Clone(given), true
			}
			node.Properties[name] = child
		}
	}
	return node
}

var selves = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(self|oldSelf)\b`) })

// isRooted reports whether a rule has to stay where it is: unless it only selects fields of its variables, it might mean something else.
func isRooted(rule internal.ValidationRule) bool {
	for _, at := range selves().FindAllStringIndex(rule.Rule, -1) {
		if !strings.HasPrefix(rule.Rule[at[1]:], ".") || strings.HasSuffix(strings.TrimSpace(rule.Rule[:at[0]]), ".") ||
			strings.ContainsAny(rule.Rule[max(0, at[0]-1):at[0]], "?`") {
			return true
		}
	}
	return rule.MessageExpression != "" || rule.FieldPath != "" || rule.OptionalOldSelf != nil
}
