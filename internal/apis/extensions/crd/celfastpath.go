package crd

import (
	"context"
	"maps"
	"slices"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"
)

// A celFastPath tells quickly that an object keeps all of a schema's CEL rules, as nearly all do.
// It never says why one does not, and passes none that it is unsure of: that is left to the library's validator.
//
// The library spends most of its time copying a schema's properties, at each field that a rule reads.
type celFastPath struct {
	// undecidable marks rules that only the library can check.
	undecidable bool
	rules       []celFastRule
	schema      common.Schema
	// These are nil where there are no rules below.
	properties    map[string]*celFastPath
	items, values *celFastPath
}

type celFastRule struct {
	cel.CompilationResult
	optionalOld bool
	// direct is nil if only the program can evaluate the rule.
	direct *directRule
}

// newCELFastPath returns nil for a schema without rules.
func newCELFastPath(s *structural.Structural, isResource bool) *celFastPath {
	if s == nil {
		return nil
	}
	c := &celFastPath{items: newCELFastPath(s.Items, s.Items != nil && s.Items.XEmbeddedResource)}
	if more := s.AdditionalProperties; more != nil && more.Structural != nil {
		c.values = newCELFastPath(more.Structural, more.Structural.XEmbeddedResource)
	}
	for name, property := range s.Properties {
		if below := newCELFastPath(&property, property.XEmbeddedResource); below != nil {
			if c.properties == nil {
				c.properties = map[string]*celFastPath{}
			}
			c.properties[name] = below
		}
	}
	if s.ValueValidation != nil && slices.ContainsFunc(s.ValueValidation.AllOf, hasRules) {
		c.undecidable = true
	}
	if len(s.XValidations) > 0 {
		c.compile(s, isResource)
	} else if c.items == nil && c.values == nil && c.properties == nil && !c.undecidable {
		return nil
	}
	return c
}

func hasRules(s structural.NestedValueValidation) bool {
	return len(s.XValidations) > 0 || slices.ContainsFunc(s.AllOf, hasRules) ||
		slices.ContainsFunc(slices.Collect(maps.Values(s.Properties)), hasRules) ||
		s.Items != nil && hasRules(*s.Items) || s.AdditionalProperties != nil && hasRules(*s.AdditionalProperties)
}

func (c *celFastPath) compile(s *structural.Structural, isResource bool) {
	results, err := cel.Compile(s, model.SchemaDeclType(s, isResource), celconfig.PerCallLimit,
		environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()), cel.StoredExpressionsEnvLoader())
	c.undecidable = c.undecidable || err != nil || len(results) != len(s.XValidations)
	rules := s.XValidations
	if isResource {
		s = model.WithTypeAndObjectMeta(s)
	}
	for i, result := range results {
		c.undecidable = c.undecidable || result.Error != nil || result.Program == nil
		c.rules = append(c.rules, celFastRule{result, ptr.Deref(rules[i].OptionalOldSelf, false), newDirectRule(rules[i].Rule, s)})
	}
	c.schema = remember(&model.Structural{Structural: s})
}

// passes reports whether a value surely keeps the rules, within the budget, which it spends. c may be nil.
func (c *celFastPath) passes(ctx context.Context, value any, creating bool, budget *int64) bool {
	if c == nil || value == nil {
		return true
	}
	if c.undecidable || *budget <= 0 {
		return false
	}
	for _, rule := range c.rules {
		if rule.UsesOldSelf {
			if creating && !rule.optionalOld {
				continue
			}
			return false
		}
		cost, ok := rule.direct.passes(value)
		if !ok {
			cost, ok = c.interpret(ctx, rule.Program, value)
		}
		*budget -= cost
		if !ok || *budget <= 0 {
			return false
		}
	}
	switch value := value.(type) {
	case []any:
		return c.items == nil || !slices.ContainsFunc(value, func(item any) bool { return !c.items.passes(ctx, item, creating, budget) })
	case map[string]any:
		if c.properties == nil && c.values == nil {
			return true
		}
		for name, child := range value {
			if !c.properties[name].passes(ctx, child, creating, budget) || !c.values.passes(ctx, child, creating, budget) {
				return false
			}
		}
	}
	return true
}

// interpret reports whether a value keeps a rule, and what it cost to find out.
func (c *celFastPath) interpret(ctx context.Context, rule celgo.Program, value any) (cost int64, ok bool) {
	verdict, details, err := rule.ContextEval(ctx, self{common.UnstructuredToVal(value, c.schema)})
	if err != nil || verdict != types.True || details == nil || details.ActualCost() == nil {
		return 0, false
	}
	return int64(*details.ActualCost()), true
}

// self is a rule's only variable.
type self struct{ value ref.Val }

func (s self) ResolveName(name string) (any, bool) { return s.value, name == cel.ScopedVarName }
func (self) Parent() interpreter.Activation        { return nil }

// remembered is a schema whose parts are adapted once.
type remembered struct {
	common.Schema
	properties map[string]common.Schema
	items      common.Schema
	additional common.SchemaOrBool
}

type rememberedValues struct {
	common.SchemaOrBool
	schema common.Schema
}

func (r *remembered) Properties() map[string]common.Schema      { return r.properties }
func (r *remembered) Items() common.Schema                      { return r.items }
func (r *remembered) AdditionalProperties() common.SchemaOrBool { return r.additional }
func (r rememberedValues) Schema() common.Schema                { return r.schema }

func remember(s *model.Structural) common.Schema {
	r := &remembered{Schema: s, properties: s.Properties(), items: s.Items(), additional: s.AdditionalProperties()}
	for name, property := range s.Structural.Properties {
		r.properties[name] = remember(&model.Structural{Structural: &property})
	}
	if items := s.Structural.Items; items != nil {
		r.items = remember(&model.Structural{Structural: items})
	}
	if more := s.Structural.AdditionalProperties; more != nil && more.Structural != nil {
		r.additional = rememberedValues{r.additional, remember(&model.Structural{Structural: more.Structural})}
	}
	return r
}
