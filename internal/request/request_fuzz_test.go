package request

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// What is authorized must be what the path names.
func FuzzParse(f *testing.F) {
	for _, target := range []string{
		"/", "/api/v1/watch", "/api/v1/namespaces/a/status", "/apis/apps/v1/watch/namespaces/a/deployments/b", "/api/v1/proxy/nodes/a/b",
		"/api/v1/namespaces//pods//log", "/api/v1/pods?watch=0&fieldSelector=metadata.name%3D..&labelSelector=a+in+(", "/api/v1/namespaces/a/pods/b%2Fc/exec",
	} {
		f.Add(http.MethodGet, target)
		f.Add(http.MethodDelete, target)
	}
	f.Fuzz(func(t *testing.T, method, target string) {
		address, err := url.ParseRequestURI(target)
		if err != nil {
			return
		}
		r, err := Parse(&http.Request{Method: method, URL: address})
		if err != nil || !r.IsResourceRequest() {
			return
		}
		_, _ = r.GetFieldSelector() // which must not panic
		_, _ = r.GetLabelSelector()
		var path []string
		if r.PathVerb != "" {
			path = append(path, r.PathVerb)
		}
		if r.InNamespace {
			path = append(path, "namespaces", r.Namespace)
		}
		tail := strings.Join(slices.Concat([]string{r.Version}, path, r.Parts), "/")
		if whole := strings.Trim(address.Path, "/"); whole != "api/"+tail && whole != "apis/"+r.Group+"/"+tail {
			t.Errorf("%s was read as %s in the group %q", address.Path, tail, r.Group)
		}
		if r.Resource != r.Parts[0] || len(r.Parts) > 1 && r.Parts[1] != "" && r.Name != r.Parts[1] || strings.Contains(r.Name, "/") {
			t.Errorf("%s names %q and %q", target, r.Resource, r.Name)
		}
		if r.PathVerb == "" && r.IsReadOnly() != (method == http.MethodGet || method == http.MethodHead) {
			t.Errorf("%s %s has the verb %s", method, target, r.Verb)
		}
	})
}
