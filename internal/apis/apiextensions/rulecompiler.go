package apiextensions

import (
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	schemacel "k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
)

const (
	// selfTypeName names every object that rules are about, so that they all fit one environment.
	selfTypeName = "selfType"
	// maxEnvironments bounds a compiler's, since lists and maps can nest in any number of ways.
	maxEnvironments = 32
)

// A ruleCompiler checks expressions in environments that it uses again for each schema. It serves one goroutine at a time.
type ruleCompiler struct {
	// environments are by the type of oldSelf.
	environments map[string]*cel.Env
	// fields is where all of them look up the fields of self.
	fields struct{ types.Provider }
	// self is nil if its fields cannot be declared.
	self  *types.Type
	sizes sizes
}

func baseEnvironment() *cel.Env {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).NewExpressionsEnv()
}

// setSelf gives the type that the next expressions are about.
func (c *ruleCompiler) setSelf(self *apiservercel.DeclType) {
	c.self, c.sizes = nil, sizes{self}
	named := self.MaybeAssignTypeName(selfTypeName)
	declared := apiservercel.NewDeclTypeProvider(named)
	declared.SetRecognizeKeywordAsFieldName(true)
	if provider, err := declared.WithTypeProvider(baseEnvironment().CELTypeProvider()); err == nil {
		c.self, c.fields.Provider = named.CelType(), provider
	}
}

func (c *ruleCompiler) environment(optionalOld bool) (*cel.Env, error) {
	old := c.self
	if optionalOld {
		old = types.NewOptionalType(c.self)
	}
	key := old.String()
	if known := c.environments[key]; known != nil {
		return known, nil
	}
	env, err := baseEnvironment().Extend(
		cel.CustomTypeProvider(&c.fields), cel.Variable(schemacel.ScopedVarName, c.self), cel.Variable(schemacel.OldScopedVarName, old))
	if c.environments == nil || len(c.environments) == maxEnvironments {
		c.environments = map[string]*cel.Env{}
	}
	c.environments[key] = env
	return env, err
}

// cost returns the most that an expression can cost, if it surely compiles and has the wanted type.
func (c *ruleCompiler) cost(expression string, wanted *types.Type, optionalOld bool) (most uint64, compiles bool) {
	if c.self == nil || strings.Contains(expression, selfTypeName) {
		return 0, false
	}
	env, err := c.environment(optionalOld)
	if err != nil {
		return 0, false
	}
	checked, issues := env.Compile(expression)
	if issues != nil || checked.OutputType() != wanted {
		return 0, false
	}
	if planMayFail(checked.NativeRep().Expr()) {
		if _, err := env.Program(checked); err != nil {
			return 0, false
		}
	}
	estimate, err := env.EstimateCost(checked, &library.CostEstimator{SizeEstimator: c.sizes})
	return estimate.Max, err == nil
}

// planMayFail reports whether an expression has a part that is worked out when a program is made of it, such as a conversion or a pattern.
func planMayFail(root ast.Expr) (may bool) {
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.LiteralKind, ast.IdentKind, ast.SelectKind, ast.ListKind, ast.ComprehensionKind:
		case ast.CallKind:
			may = may || !isLeftToRunTime(e.AsCall().FunctionName())
		default:
			may = true
		}
	}))
	return may
}

func isLeftToRunTime(function string) bool {
	switch function {
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Conditional, operators.NotStrictlyFalse,
		operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
		operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo, operators.Negate,
		overloads.Size, overloads.StartsWith, overloads.EndsWith, overloads.Contains:
		return true
	}
	return false
}

// sizes bounds the parts of self, and of oldSelf, by their schema.
type sizes struct{ self *apiservercel.DeclType }

func (s sizes) EstimateSize(node checker.AstNode) *checker.SizeEstimate {
	path := node.Path()
	if len(path) == 0 {
		return nil
	}
	part := s.self
	for _, step := range path[1:] {
		if part = partOf(part, step); part == nil {
			return nil
		}
	}
	return &checker.SizeEstimate{Max: uint64(part.MaxElements)}
}

func partOf(whole *apiservercel.DeclType, step string) *apiservercel.DeclType {
	if field := whole.Fields[step]; field != nil {
		return field.Type
	}
	switch step {
	case "@keys":
		return whole.KeyType
	case "@items", "@values":
		return whole.ElemType
	}
	return nil
}

func (sizes) EstimateCallCost(_, _ string, _ *checker.AstNode, _ []checker.AstNode) *checker.CallEstimate {
	return nil
}
