package crd

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/parser"
)

// These are the operators and functions that a directRule knows.

func (c *directCompiler) call(x ast.CallExpr) term {
	given := x.Args()
	if x.IsMemberFunction() {
		given = slices.Concat([]ast.Expr{x.Target()}, given)
	}
	name, args := x.FunctionName(), c.compileAll(given)
	switch {
	case c.unknown:
	case len(args) == 1:
		return c.unary(name, args[0])
	case name == operators.Conditional:
		// The branches might have different schemas.
		c.require(!isCollection(args[1]) && !isCollection(args[2]))
		return conditional(args[0], args[1], args[2])
	case len(args) != 2:
	case name == operators.LogicalAnd, name == operators.LogicalOr:
		return logical(name == operators.LogicalOr, args[0], args[1])
	case name == operators.Index:
		return c.index(args[0], args[1])
	case name == operators.In:
		return c.in(args[0], args[1])
	case name == overloads.Matches:
		return c.matches(args[0], given[1])
	case name == operators.Add && isResultSoFar(given[0]) && given[1].Kind() == ast.ListKind:
		return binary(args[0], args[1], func(_ *evaluation, a, b any) any { return append(a.([]any), b.([]any)...) })
	case scalarFunction(name) != nil:
		return binary(args[0], args[1], scalarFunction(name))
	}
	c.unknown = true
	return term{}
}

func isCollection(t term) bool {
	return t.schema != nil && (t.schema.Type == "object" || t.schema.Type == "array")
}

// isResultSoFar reports whether an expression is a macro's accumulator, which has a name that no rule can write.
func isResultSoFar(x ast.Expr) bool {
	return x.Kind() == ast.IdentKind && x.AsIdent() == parser.HiddenAccumulatorName
}

func (c *directCompiler) unary(name string, operand term) term {
	var apply func(value any) any
	switch name {
	case operators.LogicalNot, operators.NotStrictlyFalse:
		negates := name == operators.LogicalNot
		apply = func(value any) any {
			if truth, ok := value.(bool); ok {
				return truth != negates
			}
			return nil
		}
	case overloads.Size:
		apply = sizeOf
	case overloads.TypeConvertDuration:
		apply = durationOf
	default:
		c.unknown = true
	}
	return term{eval: func(e *evaluation) any {
		value := operand.eval(e)
		e.cost += stepCost + textCost(value)
		return apply(value)
	}}
}

func sizeOf(value any) any {
	switch value := value.(type) {
	case string:
		return int64(utf8.RuneCountInString(value))
	case []any:
		return int64(len(value))
	case map[string]any:
		return int64(len(value))
	}
	return nil
}

func durationOf(value any) any {
	text, _ := value.(string)
	duration, err := time.ParseDuration(text)
	if err != nil {
		return nil
	}
	return duration
}

// textCost is more than the interpreter counts for going through a value, if that is a string.
func textCost(value any) int64 {
	text, _ := value.(string)
	return int64(len(text)+7) / 8
}

func conditional(test, then, otherwise term) term {
	return term{eval: func(e *evaluation) any {
		e.cost += stepCost
		switch test.eval(e) {
		case true:
			return then.eval(e)
		case false:
			return otherwise.eval(e)
		}
		return nil
	}}
}

// logical returns the term for || if decisive is true, and otherwise that for &&.
func logical(decisive bool, left, right term) term {
	return term{eval: func(e *evaluation) any {
		truth, ok := left.eval(e).(bool)
		if ok && truth != decisive {
			truth, ok = right.eval(e).(bool)
		}
		if !ok {
			return nil
		}
		return truth
	}}
}

func binary(left, right term, apply func(e *evaluation, a, b any) any) term {
	return term{eval: func(e *evaluation) any {
		a, b := left.eval(e), right.eval(e)
		e.cost += stepCost + textCost(a) + textCost(b)
		if a == nil || b == nil || e.exhausted() {
			return nil
		}
		return apply(e, a, b)
	}}
}

func (c *directCompiler) index(collection, key term) term {
	schema := valuesOf(collection.schema)
	if schema != nil {
		c.inner(schema)
	} else {
		schema = c.itemsOf(collection)
	}
	t := binary(collection, key, func(_ *evaluation, a, b any) any {
		members, _ := a.(map[string]any)
		if name, isName := b.(string); isName {
			return read(members[name], schema)
		}
		items, _ := a.([]any)
		if i, isIndex := b.(int64); isIndex && i >= 0 && i < int64(len(items)) {
			return read(items[i], schema)
		}
		return nil
	})
	t.schema = schema
	return t
}

func (c *directCompiler) in(sought, collection term) term {
	items, values := c.itemsOf(collection), valuesOf(collection.schema)
	if values != nil {
		c.inner(values)
	}
	return binary(sought, collection, func(e *evaluation, a, b any) any {
		name, isName := a.(string)
		if members, isMap := b.(map[string]any); isMap && isName && values != nil {
			member, found := members[name]
			if found && read(member, values) == nil {
				return nil
			}
			return found
		}
		list, isList := b.([]any)
		e.cost += int64(len(list))
		if !isList || !isScalar(a) || slices.ContainsFunc(list, func(item any) bool { return !isScalar(read(item, items)) }) {
			return nil
		}
		return slices.Contains(list, a)
	})
}

func (c *directCompiler) matches(subject term, pattern ast.Expr) term {
	if !c.require(pattern.Kind() == ast.LiteralKind) {
		return term{}
	}
	source, _ := pattern.AsLiteral().Value().(string)
	compiled, err := regexp.Compile(source)
	c.require(err == nil)
	return term{eval: func(e *evaluation) any {
		value := subject.eval(e)
		e.cost += stepCost + (1+textCost(value))*int64(1+len(source)/4)
		if text, ok := value.(string); ok && !e.exhausted() {
			return compiled.MatchString(text)
		}
		return nil
	}}
}

// scalarFunction returns a function of two scalars, or nil if it is unknown.
func scalarFunction(name string) func(e *evaluation, a, b any) any {
	switch name {
	case operators.Equals:
		return comparison(func(order int) bool { return order == 0 })
	case operators.NotEquals:
		return comparison(func(order int) bool { return order != 0 })
	case operators.Less:
		return comparison(func(order int) bool { return order < 0 })
	case operators.LessEquals:
		return comparison(func(order int) bool { return order <= 0 })
	case operators.Greater:
		return comparison(func(order int) bool { return order > 0 })
	case operators.GreaterEquals:
		return comparison(func(order int) bool { return order >= 0 })
	case operators.Add:
		return arithmetic(func(a, b int64) int64 { return a + b })
	case operators.Subtract:
		return arithmetic(func(a, b int64) int64 { return a - b })
	case operators.Multiply:
		return arithmetic(func(a, b int64) int64 { return a * b })
	case overloads.StartsWith:
		return textTest(strings.HasPrefix)
	case overloads.EndsWith:
		return textTest(strings.HasSuffix)
	case overloads.Contains:
		return textTest(strings.Contains)
	}
	return nil
}

func comparison(holds func(order int) bool) func(*evaluation, any, any) any {
	return func(_ *evaluation, a, b any) any {
		var order int
		var ok bool
		switch a := a.(type) {
		case int64:
			order, ok = compareWith(a, b)
		case string:
			order, ok = compareWith(a, b)
		case time.Duration:
			order, ok = compareWith(a, b)
		case bool:
			var other bool
			other, ok = b.(bool)
			order = rank(a) - rank(other)
		}
		if !ok {
			return nil
		}
		return holds(order)
	}
}

func compareWith[T cmp.Ordered](a T, b any) (order int, ok bool) {
	other, ok := b.(T)
	return cmp.Compare(a, other), ok
}

func rank(truth bool) int {
	if truth {
		return 1
	}
	return 0
}

// arithmetic takes only integers so small that nothing overflows.
func arithmetic(apply func(a, b int64) int64) func(*evaluation, any, any) any {
	return func(_ *evaluation, a, b any) any {
		left, okLeft := a.(int64)
		right, okRight := b.(int64)
		if !okLeft || !okRight || left != int64(int32(left)) || right != int64(int32(right)) {
			return nil
		}
		return apply(left, right)
	}
}

func textTest(holds func(text, part string) bool) func(*evaluation, any, any) any {
	return func(e *evaluation, a, b any) any {
		text, okText := a.(string)
		part, okPart := b.(string)
		e.cost += textCost(a) * textCost(b)
		if !okText || !okPart {
			return nil
		}
		return holds(text, part)
	}
}
