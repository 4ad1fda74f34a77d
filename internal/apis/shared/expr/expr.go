// Package expr compiles the CEL expressions of webhooks and policies.
package expr

import (
	"context"

	"github.com/google/cel-go/cel"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/keelson/keelson/internal/level"
)

// An Expression is CEL source with the types that it may yield. Only conditions and variables have names.
type Expression struct {
	Name, Source string
	yields       []*cel.Type
	// patches declares the types Object and JSONPatch.
	patches bool
}

// GetName implements the library's accessor.
func (e Expression) GetName() string { return e.Name }

// GetExpression implements the library's accessor.
func (e Expression) GetExpression() string { return e.Source }

// ReturnTypes implements the library's accessor.
func (e Expression) ReturnTypes() []*cel.Type { return e.yields }

// Bool is an expression that decides something.
func Bool(source string) Expression {
	return Expression{Source: source, yields: []*cel.Type{cel.BoolType}}
}

// Text is an expression that yields a string.
func Text(source string) Expression {
	return Expression{Source: source, yields: []*cel.Type{cel.StringType}}
}

// OptionalText is an expression that yields a string or null.
func OptionalText(source string) Expression {
	return Expression{Source: source, yields: []*cel.Type{cel.StringType, cel.NullType}}
}

// Variable is an expression whose value later ones can use.
func Variable(v admissionregistrationv1.Variable) Expression {
	return Expression{Name: v.Name, Source: v.Expression, yields: []*cel.Type{cel.AnyType, cel.DynType}}
}

// ApplyConfiguration is an expression that yields a part of an object, to be merged into the whole.
func ApplyConfiguration(source string) Expression {
	return Expression{Source: source, yields: new(patch.ApplyConfigurationCondition).ReturnTypes(), patches: true}
}

// JSONPatch is an expression that yields the operations of a JSON patch.
func JSONPatch(source string) Expression {
	return Expression{Source: source, yields: new(patch.JSONPatchCondition).ReturnTypes(), patches: true}
}

// Environment returns the environment of the oldest release that the level is compatible with, so that
// a rollback can run every new expression. Stored ones have all functions. The library builds it on first use.
func Environment(l level.Level) *environment.EnvSet {
	return environment.MustBaseEnvSet(l.MinCompatible().Version())
}

// A Compiler compiles the expressions of one policy or webhook configuration, and remembers their variables.
type Compiler struct {
	Level level.Level
	// HasParams declares the variable params.
	HasParams bool
	inner     *plugincel.CompositedCompiler
	plain     plugincel.Compiler
}

func (c *Compiler) library() *plugincel.CompositedCompiler {
	if c.inner == nil {
		var err error
		if c.inner, err = plugincel.NewCompositedCompiler(Environment(c.Level)); err != nil {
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
	declarations := c.declarations(authorizer)
	declarations.HasPatchTypes = e.patches
	if c.inner != nil {
		return c.inner.CompileCELExpression(e, declarations, mode)
	}
	if c.plain == nil { // until a variable is declared, "variables" is an unknown name
		c.plain = plugincel.NewCompiler(Environment(c.Level))
	}
	return c.plain.CompileCELExpression(e, declarations, mode)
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

// StoredPatch is Stored for the expression of a mutation. It must be evaluated within WithVariables.
func (c *Compiler) StoredPatch(e Expression) plugincel.MutatingEvaluator {
	c.AllowVariables()
	return plugincel.NewMutatingEvaluator(c.Check(e, true, environment.StoredExpressions))
}

// WithVariables returns a context in which the expressions of mutations find the declared variables.
func (c *Compiler) WithVariables(ctx context.Context) context.Context {
	return c.library().CreateContext(ctx)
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
