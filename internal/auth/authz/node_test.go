package authz

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// These are the rules that depend on no stored object.
func TestWhatAKubeletMayAsk(t *testing.T) {
	kubelet := &user.DefaultInfo{Name: "system:node:n", Groups: []string{user.NodesGroup}}
	const leases, slices = "coordination.k8s.io/leases", "resource.k8s.io/resourceslices"
	for rule, c := range map[string]struct {
		verb, path, namespace, name, selector string
		want                                  bool
	}{
		"it reads its own Node":              {"get", "/nodes", "", "n", "", true},
		"it reads no other Node":             {"get", "/nodes", "", "other", "", false},
		"it lists no Nodes":                  {"list", "/nodes", "", "", "", false},
		"it writes a Node's status":          {"patch", "/nodes/status", "", "n", "", true},
		"it deletes no Node":                 {"delete", "/nodes", "", "n", "", false},
		"it watches its own pods":            {"watch", "/pods", "", "", "spec.nodeName=n", true},
		"it watches no other node's pods":    {"watch", "/pods", "", "", "spec.nodeName=other", false},
		"a negated selector does not count":  {"watch", "/pods", "", "", "spec.nodeName!=n", false},
		"it evicts pods":                     {"create", "/pods/eviction", "a", "p", "", true},
		"it runs no commands in pods":        {"create", "/pods/exec", "a", "p", "", false},
		"it lists no Secrets":                {"list", "/secrets", "a", "", "", false},
		"it writes no Secret":                {"update", "/secrets", "a", "s", "", false},
		"a Secret needs a namespace":         {"get", "/secrets", "", "s", "", false},
		"so does a service account":          {"get", "/serviceaccounts", "", "s", "", false},
		"it renews its own Lease":            {"update", leases, "kube-node-lease", "n", "", true},
		"it renews no other Lease":           {"update", leases, "kube-node-lease", "other", "", false},
		"its Lease is in one namespace":      {"update", leases, "kube-system", "n", "", false},
		"it deletes its own ResourceSlices":  {"deletecollection", slices, "", "", "spec.nodeName=n", true},
		"it does not delete all of them":     {"deletecollection", slices, "", "", "", false},
		"it lists Services":                  {"list", "/services", "", "", "", true},
		"it has nothing to do with the rest": {"get", "apps/deployments", "a", "d", "", false},
	} {
		group, path, _ := strings.Cut(c.path, "/")
		resource, subresource, _ := strings.Cut(path, "/")
		decision, reason, err := new(nodeGraph).Authorize(t.Context(), authorizer.AttributesRecord{
			User: kubelet, ResourceRequest: true, Verb: c.verb, APIGroup: group, Resource: resource, Subresource: subresource,
			Namespace: c.namespace, Name: c.name, FieldSelectorRequirements: fields.ParseSelectorOrDie(c.selector).Requirements(),
		})
		if err != nil || (decision == authorizer.DecisionAllow) != c.want {
			t.Errorf("%s: got %v, %q, %v", rule, decision, reason, err)
		}
	}
}
