package metrics

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

// A Target is what a request asks for, in the labels of the request series.
type Target struct {
	Component, Group, Resource, Scope, Subresource, Verb, Version string
}

func targetLabels(more ...string) []string {
	return append([]string{"component", "group", "resource", "scope", "subresource", "verb", "version"}, more...)
}

func (t Target) values(more ...string) []string {
	return append([]string{t.Component, t.Group, t.Resource, t.Scope, t.Subresource, t.Verb, t.Version}, more...)
}

// targetOf names a request by its row, and leaves the names empty if it has none.
func targetOf(r *request.Request, res *registry.Resource) Target {
	t := Target{Verb: verbOf(r)}
	if !r.IsResourceRequest() {
		t.Component, t.Subresource = routeOf(r.URL.Path)
		return t
	}
	if res == nil {
		return t
	}
	t.Component, t.Resource, t.Subresource = "apiserver", res.Plural, res.Subresource
	t.Group, t.Version = r.Group, r.Version
	switch {
	case r.Name != "" || r.Verb == "create":
		t.Scope = "resource"
	case r.Namespace != "":
		t.Scope = "namespace"
	default:
		t.Scope = "cluster"
	}
	if r.Verb != "watch" && r.LongRunning() {
		t.Verb = http.MethodConnect
	}
	return t
}

func verbOf(r *request.Request) string {
	switch {
	case r.Verb == "list":
		return "LIST"
	case r.Verb == "watch":
		return "WATCH"
	case r.Method == http.MethodPatch && strings.HasPrefix(r.Header.Get("Content-Type"), string(types.ApplyYAMLPatchType)):
		return "APPLY"
	}
	for _, method := range [...]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if r.Method == method {
			return method
		}
	}
	return "other"
}

func routeOf(path string) (component, subresource string) {
	switch path {
	case "/api":
		return "apiserver", "api"
	case "/apis":
		return "apiserver", "apis"
	case "/openapi/v3":
		return "", "openapi/v3"
	}
	for _, probe := range [...]string{"/healthz", "/livez", "/readyz"} {
		if path == probe {
			return "", probe
		}
	}
	if strings.HasPrefix(path, "/openapi/v3/") {
		return "", "openapi/v3/"
	}
	return "", ""
}
