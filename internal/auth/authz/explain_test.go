package authz

import (
	"math/rand/v2"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

func TestARuleLacksNothingExactlyIfItAllows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	one := func(of ...string) string { return of[random.IntN(len(of))] }
	some := func(of ...string) (chosen []string) {
		for range random.IntN(3) {
			chosen = append(chosen, one(of...))
		}
		return chosen
	}
	allowed := 0
	for range 20000 {
		rule := &rbacv1.PolicyRule{
			Verbs: some("get", "list", "*"), APIGroups: some("", "apps", "*"), Resources: some("pods", "pods/log", "*/log", "*", "nodes"),
			ResourceNames: some("a", "b"), NonResourceURLs: some("/a", "/a/*", "*"),
		}
		a := authorizer.AttributesRecord{
			Verb: one("get", "list"), APIGroup: one("", "apps"), Resource: one("pods", "nodes"), Subresource: one("", "log"),
			Name: one("", "a"), Path: one("/a", "/a/b"), ResourceRequest: random.IntN(4) > 0,
		}
		if m := compareRule(rule, a); (m.distance == 0) != allows(rule, a) {
			t.Fatalf("%v lacks %q for %+v", rule, m.Lacks, a)
		} else if m.distance == 0 {
			allowed++
		}
	}
	if allowed < 500 {
		t.Errorf("only %d requests were allowed", allowed)
	}
}
