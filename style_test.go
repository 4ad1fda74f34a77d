package keelson_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// One statement does one thing: an if or switch header holds only what its condition needs.
func TestHeadersHideNoStatement(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if init, conditions := header(node); init != nil && !feeds(init, conditions) {
				t.Errorf("%s: the condition does not need this statement: put it on a line of its own", files.Position(init.Pos()))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func header(node ast.Node) (init ast.Stmt, conditions []ast.Expr) {
	switch s := node.(type) {
	case *ast.IfStmt:
		return s.Init, []ast.Expr{s.Cond}
	case *ast.SwitchStmt:
		if s.Tag != nil {
			conditions = append(conditions, s.Tag)
		}
		for _, clause := range s.Body.List {
			conditions = append(conditions, clause.(*ast.CaseClause).List...)
		}
		return s.Init, conditions
	}
	return nil, nil
}

// feeds reports whether a statement assigns to something that one of the conditions reads.
func feeds(statement ast.Stmt, conditions []ast.Expr) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok {
		return false
	}
	for _, condition := range conditions {
		for node := range ast.Preorder(condition) {
			read, ok := node.(ast.Expr)
			if ok && slices.ContainsFunc(assignment.Lhs, func(set ast.Expr) bool { return types.ExprString(set) == types.ExprString(read) }) {
				return true
			}
		}
	}
	return false
}
