package crd

import (
	"slices"

	celcommon "github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/parser"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
)

// A directRule evaluates a rule on an object's own maps and lists. The interpreter wraps each value that it reads
// and tracks the cost of each step, which takes twenty times as long. Only the common part of CEL is known here, and
// no errors: wherever the interpreter might meet one, or a null, the evaluation gives up and leaves the rule to it.
type directRule struct {
	root term
	self *structural.Structural
	// variables is how many there are at once, with self.
	variables int
}

// A term is a compiled expression.
type term struct {
	// eval returns a bool, an int64, a string, a time.Duration, a map or a list, or nil to give up.
	eval func(*evaluation) any
	// schema is set for a value that is part of the object. The items of other lists are scalars.
	schema *structural.Structural
}

type evaluation struct {
	variables []any
	// cost is never less than what the interpreter would have counted so far.
	cost int64
}

// stepCost is more than the interpreter counts for a step whose cost does not depend on its operands.
const stepCost = 2

// newDirectRule returns nil for a rule that only the interpreter can evaluate. The library has checked the rule's types.
func newDirectRule(rule string, self *structural.Structural) *directRule {
	p, err := parser.NewParser(parser.Macros(parser.AllMacros...), parser.EnableHiddenAccumulatorName(true))
	if err != nil {
		return nil
	}
	parsed, errs := p.Parse(celcommon.NewTextSource(rule))
	if len(errs.GetErrors()) > 0 {
		return nil
	}
	c := directCompiler{scope: []variable{{cel.ScopedVarName, self}}, most: 1}
	c.require(isReadable(self))
	root := c.compile(parsed.Expr())
	if c.unknown {
		return nil
	}
	return &directRule{root, self, c.most}
}

// passes reports whether a value surely keeps the rule, and at most what the interpreter would have charged. r may be nil.
func (r *directRule) passes(self any) (cost int64, ok bool) {
	if r == nil || read(self, r.self) == nil {
		return 0, false
	}
	e := evaluation{variables: make([]any, r.variables)}
	e.variables[0] = self
	ok = r.root.eval(&e) == true
	return e.cost, ok && !e.exhausted()
}

func (e *evaluation) exhausted() bool { return e.cost >= celconfig.PerCallLimit }

// isReadable reports whether CEL sees the values of a schema as they are.
func isReadable(s *structural.Structural) bool {
	if s == nil {
		return false
	}
	switch s.Type {
	case "string":
		return s.ValueValidation == nil || !slices.Contains([]string{"duration", "date", "date-time", "byte"}, s.ValueValidation.Format)
	case "array":
		return s.Items != nil
	}
	return s.XIntOrString || s.Type == "object" || s.Type == "integer" || s.Type == "boolean"
}

// read returns a value if it is of the schema's type, or is a scalar and has no schema. Otherwise it returns nil.
func read(value any, s *structural.Structural) any {
	var fits bool
	switch value.(type) {
	case string:
		fits = s == nil || s.XIntOrString || s.Type == "string"
	case int64:
		fits = s == nil || s.XIntOrString || s.Type == "integer"
	case bool:
		fits = s == nil || !s.XIntOrString && s.Type == "boolean"
	case map[string]any:
		fits = s != nil && !s.XIntOrString && s.Type == "object"
	case []any:
		fits = s != nil && !s.XIntOrString && s.Type == "array"
	}
	if !fits {
		return nil
	}
	return value
}

type directCompiler struct {
	scope []variable
	most  int
	// unknown says that the rule has something that only the interpreter knows, and the terms are worthless.
	unknown bool
}

type variable struct {
	name   string
	schema *structural.Structural
}

func (c *directCompiler) require(known bool) bool {
	c.unknown = c.unknown || !known
	return !c.unknown
}

func (c *directCompiler) compile(x ast.Expr) term {
	switch x.Kind() {
	case ast.LiteralKind:
		value := x.AsLiteral().Value()
		c.require(isScalar(value))
		return term{eval: func(*evaluation) any { return value }}
	case ast.IdentKind:
		return c.variable(x.AsIdent())
	case ast.SelectKind:
		return c.selection(x.AsSelect())
	case ast.ListKind:
		return c.list(x.AsList())
	case ast.CallKind:
		return c.call(x.AsCall())
	case ast.ComprehensionKind:
		return c.loop(x.AsComprehension())
	}
	c.unknown = true
	return term{}
}

func (c *directCompiler) variable(name string) term {
	for i, v := range slices.Backward(c.scope) {
		if v.name == name {
			return term{schema: v.schema, eval: func(e *evaluation) any {
				e.cost += stepCost
				return e.variables[i]
			}}
		}
	}
	c.unknown = true
	return term{}
}

// valuesOf returns the schema of a map's values, or nil if s is not that of a map.
func valuesOf(s *structural.Structural) *structural.Structural {
	if s == nil || s.Properties != nil || s.XEmbeddedResource || s.AdditionalProperties == nil {
		return nil
	}
	return s.AdditionalProperties.Structural
}

// inner notes that the rule reads values of a schema that is part of another.
func (c *directCompiler) inner(s *structural.Structural) *structural.Structural {
	c.require(isReadable(s) && !s.XEmbeddedResource)
	return s
}

func (c *directCompiler) selection(x ast.SelectExpr) term {
	from, name := c.compile(x.Operand()), x.FieldName()
	schema := valuesOf(from.schema)
	if schema == nil && from.schema != nil {
		var ok bool
		name, ok = apiservercel.Unescape(name)
		if property, found := from.schema.Properties[name]; found && ok {
			schema = &property
		}
	}
	c.inner(schema)
	if !x.IsTestOnly() {
		return term{schema: schema, eval: func(e *evaluation) any {
			e.cost += stepCost
			members, _ := from.eval(e).(map[string]any)
			return read(members[name], schema)
		}}
	}
	return term{eval: func(e *evaluation) any {
		e.cost += stepCost
		members, ok := from.eval(e).(map[string]any)
		member, found := members[name]
		if !ok || found && read(member, schema) == nil {
			return nil
		}
		return found
	}}
}

func (c *directCompiler) compileAll(list []ast.Expr) []term {
	terms := make([]term, len(list))
	for i, x := range list {
		terms[i] = c.compile(x)
	}
	return terms
}

func (c *directCompiler) list(x ast.ListExpr) term {
	const listCost = 12
	items := c.compileAll(x.Elements())
	return term{eval: func(e *evaluation) any {
		e.cost += listCost
		list := make([]any, len(items))
		for i, item := range items {
			list[i] = item.eval(e)
			if list[i] == nil {
				return nil
			}
		}
		return list
	}}
}

// itemsOf returns the schema of a list's items, which is nil for a list that the rule has made, and for a map's keys.
func (c *directCompiler) itemsOf(collection term) *structural.Structural {
	if collection.schema == nil || valuesOf(collection.schema) != nil {
		return nil
	}
	return c.inner(collection.schema.Items)
}

// loop compiles what the macros all, exists, exists_one, filter and map expand to.
func (c *directCompiler) loop(x ast.ComprehensionExpr) term {
	over, start := c.compile(x.IterRange()), c.compile(x.AccuInit())
	items, at := c.itemsOf(over), len(c.scope)
	c.scope = append(c.scope, variable{x.AccuVar(), nil}, variable{x.IterVar(), items})
	c.most = max(c.most, len(c.scope))
	goOn, step, result := c.compile(x.LoopCondition()), c.compile(x.LoopStep()), c.compile(x.Result())
	c.scope = c.scope[:at]
	// A map's keys come in any order, so nothing may depend on that: not a list that is made of them, nor how far a loop gets.
	unordered := valuesOf(over.schema) != nil
	c.require(!x.HasIterVar2() && (!unordered || x.AccuInit().Kind() != ast.ListKind))
	t := term{eval: func(e *evaluation) any {
		list, ok := itemsOrKeys(over.eval(e), unordered)
		if !ok {
			return nil
		}
		e.cost += stepCost + int64(len(list))
		e.variables[at] = start.eval(e)
		for _, item := range list {
			e.variables[at+1] = read(item, items)
			if e.variables[at+1] == nil || e.exhausted() {
				return nil
			}
			if goOn.eval(e) != true {
				if unordered {
					return nil
				}
				break
			}
			e.variables[at] = step.eval(e)
			if e.variables[at] == nil {
				return nil
			}
		}
		return result.eval(e)
	}}
	if items != nil && isFilter(x) {
		t.schema = over.schema
	}
	return t
}

func itemsOrKeys(collection any, isMap bool) (list []any, ok bool) {
	if !isMap {
		list, ok = collection.([]any)
		return list, ok
	}
	members, ok := collection.(map[string]any)
	for key := range members {
		list = append(list, key)
	}
	return list, ok
}

// isFilter reports whether a loop's step is `test ? result + [item] : result`.
func isFilter(x ast.ComprehensionExpr) bool {
	step := x.LoopStep().AsCall()
	if x.AccuInit().Kind() != ast.ListKind || step.FunctionName() != operators.Conditional {
		return false
	}
	added := step.Args()[1].AsCall().Args()[1].AsList().Elements()[0]
	return added.Kind() == ast.IdentKind && added.AsIdent() == x.IterVar()
}
