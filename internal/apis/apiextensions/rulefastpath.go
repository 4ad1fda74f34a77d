package apiextensions

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"
	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/utils/ptr"
)

// surelyValid tells quickly that the library accepts a new definition, and passes none that it is unsure of.
//
// The library spends most of its time making four CEL environments for each node that has rules. So it is shown the
// definition without the rules that need nothing but to compile within their cost, and a ruleCompiler sees to that.
func surelyValid(d *internal.CustomResourceDefinition, compiler *ruleCompiler) bool {
	shown := *d
	shown.Spec.Validation = withoutPlainRules(d.Spec.Validation)
	shown.Spec.Versions = slices.Clone(d.Spec.Versions)
	for i, version := range d.Spec.Versions {
		shown.Spec.Versions[i].Schema = withoutPlainRules(version.Schema)
	}
	if slices.ContainsFunc(crdvalidation.ValidateCustomResourceDefinition(context.Background(), &shown), aboutSpec) {
		return false
	}
	valid := true
	eachRoot(d, func(_ *field.Path, root *internal.JSONSchemaProps) {
		scope := crdvalidation.RootCELContext(root)
		valid = valid && compiler.acceptsAll(root, scope) && scope.TotalCost.Total <= crdvalidation.StaticEstimatedCRDCostLimit
	})
	return valid
}

func aboutSpec(err *field.Error) bool { return !aboutMetadata(err) }

func withoutPlainRules(schema *internal.CustomResourceValidation) *internal.CustomResourceValidation {
	if schema == nil || schema.OpenAPIV3Schema == nil {
		return schema
	}
	if len(schema.OpenAPIV3Schema.Properties["metadata"].XValidations) > 0 {
		return schema // no rule may stand there, which the library must see
	}
	return &internal.CustomResourceValidation{OpenAPIV3Schema: dropPlainRules(schema.OpenAPIV3Schema, true)}
}

// dropPlainRules returns node itself if it has none, and otherwise a copy. hasOld says that its rules may surely read oldSelf.
func dropPlainRules(node *internal.JSONSchemaProps, hasOld bool) *internal.JSONSchemaProps {
	if node == nil || node.Default != nil {
		return node // a default must keep all rules from here down
	}
	result := node
	edit := func() *internal.JSONSchemaProps {
		if result == node {
			result = new(*node)
			result.Properties = maps.Clone(node.Properties)
		}
		return result
	}
	needsLibrary := func(rule internal.ValidationRule) bool { return !isPlain(rule, hasOld) }
	if len(node.XValidations) > 0 && !slices.ContainsFunc(node.XValidations, needsLibrary) {
		edit().XValidations = nil
	}
	hasOld = hasOld && cel.MapIsCorrelatable(node.XMapType)
	for name, property := range EachProperty(node.Properties) {
		if dropped := dropPlainRules(property, hasOld); dropped != property {
			edit().Properties[name] = *dropped
		}
	}
	if items := node.Items; items != nil {
		if dropped := dropPlainRules(items.Schema, hasOld && ptr.Deref(node.XListType, "") == "map"); dropped != items.Schema {
			edit().Items = &internal.JSONSchemaPropsOrArray{Schema: dropped, JSONSchemas: items.JSONSchemas}
		}
	}
	if more := node.AdditionalProperties; more != nil {
		if dropped := dropPlainRules(more.Schema, hasOld); dropped != more.Schema {
			edit().AdditionalProperties = &internal.JSONSchemaPropsOrBool{Schema: dropped, Allows: more.Allows}
		}
	}
	return result
}

// isPlain reports whether a rule is valid if only its expressions are.
func isPlain(rule internal.ValidationRule, hasOld bool) bool {
	const lineBreaks = "\r\n"
	if rule.Reason != nil || rule.FieldPath != "" || rule.OptionalOldSelf != nil || !hasOld && strings.Contains(rule.Rule, cel.OldScopedVarName) {
		return false
	}
	if rule.Message == "" {
		return !strings.ContainsAny(rule.Rule, lineBreaks)
	}
	return strings.TrimSpace(rule.Message) != "" && !strings.ContainsAny(rule.Message, lineBreaks)
}

// acceptsAll reports whether the rules in and below a node compile, each within its cost, which it adds to the scope's total.
func (c *ruleCompiler) acceptsAll(node *internal.JSONSchemaProps, scope *crdvalidation.CELSchemaContext) bool {
	if len(node.XValidations) > 0 && !c.accepts(node.XValidations, scope) {
		return false
	}
	for name, property := range EachProperty(node.Properties) {
		if !c.acceptsAll(property, scope.ChildPropertyContext(property, name)) {
			return false
		}
	}
	if items := node.Items; items != nil && items.Schema != nil && !c.acceptsAll(items.Schema, scope.ChildItemsContext(items.Schema)) {
		return false
	}
	more := node.AdditionalProperties
	return more == nil || more.Schema == nil || c.acceptsAll(more.Schema, scope.ChildAdditionalPropertiesContext(more.Schema))
}

func (c *ruleCompiler) accepts(rules []internal.ValidationRule, scope *crdvalidation.CELSchemaContext) bool {
	self, err := scope.TypeInfo()
	if err != nil || self == nil || self.DeclType == nil {
		return false
	}
	// Where the schema does not bound how often a node occurs, the size of a request does.
	occurrences := ptr.Deref(scope.MaxCardinality, uint64(celconfig.MaxRequestSizeBytes/(self.DeclType.MinSerializedSize+1)))
	spend := func(cost, times uint64) bool {
		if times > 0 && cost > crdvalidation.StaticEstimatedCostLimit/times {
			return false
		}
		scope.TotalCost.Total += cost * times
		return true
	}
	c.setSelf(self.DeclType)
	for _, rule := range rules {
		optionalOld := ptr.Deref(rule.OptionalOldSelf, false)
		cost, compiles := c.cost(rule.Rule, types.BoolType, optionalOld)
		if !compiles || !spend(cost, occurrences) {
			return false
		}
		if rule.MessageExpression == "" {
			continue
		}
		cost, compiles = c.cost(rule.MessageExpression, types.StringType, optionalOld)
		if !compiles || !spend(cost, 1) {
			return false
		}
	}
	return true
}
