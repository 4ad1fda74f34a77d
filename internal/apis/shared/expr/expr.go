// Package expr compiles the CEL expressions of webhooks and policies.
package expr

import (
	"github.com/google/cel-go/cel"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/version"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// An Expression is CEL source with the types that it may yield. Only conditions and variables have names.
type Expression struct {
	Name, Source string
	yields       []*cel.Type
}

// GetName implements the library's accessor.
func (e Expression) GetName() string { return e.Name }

// GetExpression implements the library's accessor.
func (e Expression) GetExpression() string { return e.Source }

// ReturnTypes implements the library's accessor.
func (e Expression) ReturnTypes() []*cel.Type { return e.yields }

// Bool is an expression that decides something.
func Bool(source string) Expression { return Expression{"", source, []*cel.Type{cel.BoolType}} }

// Text is an expression that yields a string.
func Text(source string) Expression { return Expression{"", source, []*cel.Type{cel.StringType}} }

// OptionalText is an expression that yields a string or null.
func OptionalText(source string) Expression {
	return Expression{"", source, []*cel.Type{cel.StringType, cel.NullType}}
}

// Variable is an expression whose value later ones can use.
func Variable(v admissionregistrationv1.Variable) Expression {
	return Expression{v.Name, v.Expression, []*cel.Type{cel.AnyType, cel.DynType}}
}

// Environment returns the environment of the release before the one served, so that a rollback
// can run every expression. The library builds it on first use.
func Environment() *environment.EnvSet {
	return environment.MustBaseEnvSet(version.MajorMinor(1, 33))
}

// A Compiler compiles the expressions of one policy or webhook configuration, and remembers their variables.
type Compiler struct {
	// HasParams declares the variable params.
	HasParams bool
	inner     *plugincel.CompositedCompiler
	plain     plugincel.Compiler
}

func (c *Compiler) library() *plugincel.CompositedCompiler {
	if c.inner == nil {
		var err error
		if c.inner, err = plugincel.NewCompositedCompiler(Environment()); err != nil {
			panic(err) // nothing that a user writes goes into it
		}
	}
	return c.inner
}

func (c *Compiler) declarations(authorizer bool) plugincel.OptionalVariableDeclarations {
	return plugincel.OptionalVariableDeclarations{HasParams: c.HasParams, HasAuthorizer: authorizer}
}

// AllowVariables makes "variables" a known name, though none may come to be declared.
func (c *Compiler) AllowVariables() { c.library() }

// Declare compiles a variable for the expressions that follow.
func (c *Compiler) Declare(e Expression, mode environment.Type) plugincel.CompilationResult {
	return c.library().CompileAndStoreVariable(e, c.declarations(true), mode)
}

// Check compiles an expression, which may or may not use the authorizer.
func (c *Compiler) Check(e Expression, authorizer bool, mode environment.Type) plugincel.CompilationResult {
	if c.inner != nil {
		return c.inner.CompileCELExpression(e, c.declarations(authorizer), mode)
	}
	if c.plain == nil { // until a variable is declared, "variables" is an unknown name
		c.plain = plugincel.NewCompiler(Environment())
	}
	return c.plain.CompileCELExpression(e, c.declarations(authorizer), mode)
}

// Stored compiles expressions that are in the store. One that does not compile fails when it is run.
func (c *Compiler) Stored(authorizer bool, expressions ...Expression) plugincel.ConditionEvaluator {
	accessors := make([]plugincel.ExpressionAccessor, len(expressions))
	for i, e := range expressions {
		if e.Source != "" {
			accessors[i] = e
		}
	}
	return c.library().CompileCondition(accessors, c.declarations(authorizer), environment.StoredExpressions)
}

// Conditions compiles match conditions. It returns nil if there are none.
func (c *Compiler) Conditions(conditions []admissionregistrationv1.MatchCondition) plugincel.ConditionEvaluator {
	if len(conditions) == 0 {
		return nil
	}
	expressions := make([]Expression, len(conditions))
	for i, condition := range conditions {
		expressions[i] = Bool(condition.Expression)
	}
	return c.Stored(true, expressions...)
}
