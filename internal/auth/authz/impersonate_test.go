package authz

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/request"
)

func TestImpersonation(t *testing.T) {
	allButRoot := authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if a.GetName() == "root" {
			return authorizer.DecisionNoOpinion, "", nil
		}
		return authorizer.DecisionAllow, "", nil
	})
	for name, c := range map[string]struct{ headers, want string }{
		"no header changes nothing":        {"", "alice []"},
		"a user is authenticated":          {"User=bob", "bob [system:authenticated]"},
		"the anonymous user is not":        {"User=system:anonymous", "system:anonymous [system:unauthenticated]"},
		"a service account has its groups": {"User=system:serviceaccount:a:b", "[system:serviceaccounts system:serviceaccounts:a system:authenticated]"},
		"unless others are named":          {"User=system:serviceaccount:a:b Group=g", "[g system:authenticated]"},
		"a group needs a user":             {"Group=g", "without impersonating a user"},
		"the user must be allowed":         {"User=root", `cannot impersonate resource "users"`},
		"each group must be allowed":       {"User=bob Group=g Group=root", `cannot impersonate resource "groups"`},
		"the UID must be allowed":          {"User=bob Uid=root", `cannot impersonate resource "uids"`},
		"each extra value must be allowed": {"User=bob Extra-Scope=root", `cannot impersonate resource "userextras/scope"`},
	} {
		r := &request.Request{Request: &http.Request{Header: http.Header{}}, User: &user.DefaultInfo{Name: "alice"}}
		for pair := range strings.FieldsSeq(c.headers) {
			key, value, _ := strings.Cut(pair, "=")
			r.Header.Add("Impersonate-"+key, value)
		}
		err := Impersonate(allButRoot, r)
		got := fmt.Sprint(r.User.GetName(), " ", r.User.GetGroups(), " ", err)
		if !strings.Contains(got, c.want) || len(r.Header) > 0 {
			t.Errorf("%s: got %s, and the headers %v", name, got, r.Header)
		}
	}
}
