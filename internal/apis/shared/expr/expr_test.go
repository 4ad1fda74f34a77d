package expr

import (
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiserver/pkg/cel/environment"
)

func TestCheck(t *testing.T) {
	const usesAuthorizer = "authorizer.path('/').check('get').allowed()"
	for _, c := range []struct {
		name                         string
		expression                   Expression
		params, authorizer, variable bool
		wantError                    string
	}{
		{name: "the request is known", expression: Bool("object == oldObject && request.name == ''")},
		{name: "a decision is a boolean", expression: Bool("'a'"), wantError: "must evaluate to bool"},
		{name: "a text is not null", expression: Text("null"), wantError: "must evaluate to string"},
		{name: "an optional text may be", expression: OptionalText("null")},
		{name: "params is known if declared", expression: Bool("params == null"), params: true},
		{name: "params is unknown otherwise", expression: Bool("params == null"), wantError: "undeclared reference to 'params'"},
		{name: "the authorizer is known if allowed", expression: Bool(usesAuthorizer), authorizer: true},
		{name: "the authorizer is unknown otherwise", expression: Bool(usesAuthorizer), wantError: "undeclared reference to 'authorizer'"},
		{name: "a variable has its expression's type", expression: Text("variables.a"), variable: true},
		{name: "another variable is unknown", expression: Text("variables.b"), variable: true, wantError: "undefined field 'b'"},
		{name: "without any, variables is unknown", expression: Text("variables.a"), wantError: "undeclared reference to 'variables'"},
	} {
		t.Run(c.name, func(t *testing.T) {
			compiler := Compiler{HasParams: c.params}
			if c.variable {
				compiler.Declare(Variable(admissionregistrationv1.Variable{Name: "a", Expression: "'text'"}), environment.NewExpressions)
			}
			err := compiler.Check(c.expression, c.authorizer, environment.NewExpressions).Error
			if (err == nil) != (c.wantError == "") || err != nil && !strings.Contains(err.Detail, c.wantError) {
				t.Errorf("got %v, want %q", err, c.wantError)
			}
		})
	}
}
