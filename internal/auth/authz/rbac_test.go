package authz

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/apis/rbac"
)

func TestResourcePatterns(t *testing.T) {
	for name, c := range map[string]struct {
		pattern, resource, subresource string
		want                           bool
	}{
		"a resource matches itself":                {"pods", "pods", "", true},
		"a resource does not cover a subresource":  {"pods", "pods", "log", false},
		"a subresource does not cover its parent":  {"pods/log", "pods", "", false},
		"a subresource matches itself":             {"pods/log", "pods", "log", true},
		"a subresource is its own parent's":        {"pods/status", "nodes", "status", false},
		"a star covers subresources too":           {"*", "pods", "log", true},
		"a star stands for any parent":             {"*/scale", "deployments", "scale", true},
		"a star parent needs a subresource":        {"*/scale", "deployments/scale", "", false},
		"a star stands for no subresource":         {"pods/*", "pods", "log", false},
		"a resource may hold a slash":              {"https://a.test/v2", "https://a.test/v2", "", true},
		"the question may put the slash elsewhere": {"a/b/c", "a/b", "c", true},
	} {
		if got := resourceFits(c.pattern, c.resource, c.subresource); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestRules(t *testing.T) {
	words := strings.Fields
	named := rbacv1.PolicyRule{Verbs: words("get list"), APIGroups: words("apps"), Resources: words("deployments"), ResourceNames: words("web")}
	paths := rbacv1.PolicyRule{Verbs: words("get"), NonResourceURLs: words("/healthz /logs/*")}
	resource := func(verb, group, name string) authorizer.AttributesRecord {
		return authorizer.AttributesRecord{ResourceRequest: true, Verb: verb, APIGroup: group, Resource: "deployments", Name: name}
	}
	path := func(verb, path string) authorizer.AttributesRecord {
		return authorizer.AttributesRecord{Verb: verb, Path: path}
	}
	for name, c := range map[string]struct {
		rule  rbacv1.PolicyRule
		asked authorizer.AttributesRecord
		want  bool
	}{
		"all parts match":                   {named, resource("get", "apps", "web"), true},
		"the verb must be listed":           {named, resource("delete", "apps", "web"), false},
		"the group must be listed":          {named, resource("get", "", "web"), false},
		"the name must be listed":           {named, resource("get", "apps", "db"), false},
		"names do not cover the collection": {named, resource("list", "apps", ""), false},
		"stars cover any resource":          {rbac.Everything()[0], resource("bind", "a.test", "x"), true},
		"resources cover no path":           {rbac.Everything()[0], path("get", "/healthz"), false},
		"paths cover no resource":           {rbac.Everything()[1], resource("get", "apps", "web"), false},
		"a path matches itself":             {paths, path("get", "/healthz"), true},
		"a path is no prefix":               {paths, path("get", "/healthz/ping"), false},
		"a final star makes it one":         {paths, path("get", "/logs/a/b"), true},
		"a path needs its verb":             {paths, path("post", "/healthz"), false},
	} {
		if got := allows(&c.rule, c.asked); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
