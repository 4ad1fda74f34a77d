package validation

import (
	"strings"

	"github.com/google/cel-go/common"
	"github.com/google/cel-go/parser"

	"github.com/keelson/keelson/internal/level"
)

// NewerCELSyntax returns the parser's complaint if an expression quotes a field with backticks, and otherwise "".
// The CEL library that we link allows that in every environment, and that of the releases before 1.37 in none.
func NewerCELSyntax(l level.Level, expression string) string {
	if l.AtLeast(37) || !strings.Contains(expression, "`") {
		return ""
	}
	older, err := parser.NewParser(parser.Macros(parser.AllMacros...), parser.EnableOptionalSyntax(true), parser.EnableIdentEscapeSyntax(false))
	if err != nil {
		return err.Error()
	}
	_, errs := older.Parse(common.NewTextSource(expression))
	if complaint := errs.ToDisplayString(); strings.Contains(complaint, "unsupported syntax: '`'") {
		return complaint
	}
	return ""
}
