package authz

import (
	"testing"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

func TestABACLines(t *testing.T) {
	alice := &user.DefaultInfo{Name: "alice", Groups: []string{"developers"}}
	asked := authorizer.AttributesRecord{User: alice, ResourceRequest: true, Verb: "update", Namespace: "shop", Resource: "pods"}
	for name, c := range map[string]struct {
		line policy
		want bool
	}{
		"a user is enough":                {policy{User: "alice", Namespace: "shop", Resource: "pods"}, true},
		"a group is enough":               {policy{Group: "developers", Namespace: "*", Resource: "*", APIGroup: "*"}, true},
		"both must match if both stand":   {policy{User: "alice", Group: "auditors", Namespace: "*", Resource: "*"}, false},
		"a line for nobody allows none":   {policy{Namespace: "*", Resource: "*"}, false},
		"read-only allows no write":       {policy{User: "alice", ReadOnly: true, Namespace: "*", Resource: "*"}, false},
		"an empty namespace is not all":   {policy{User: "alice", Resource: "*"}, false},
		"the API group must match":        {policy{User: "alice", Namespace: "*", Resource: "*", APIGroup: "apps"}, false},
		"a path does not cover resources": {policy{User: "alice", NonResourcePath: "*"}, false},
	} {
		if got := c.line.allows(asked); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
