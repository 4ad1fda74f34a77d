package metrics

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

// A target is what a request asks for, in the labels of the request series.
type target struct {
	component, group, resource, scope, subresource, verb, version string
}

func targetLabels(more ...string) []string {
	return append([]string{"component", "group", "resource", "scope", "subresource", "verb", "version"}, more...)
}

func (t target) values(more ...string) []string {
	return append([]string{t.component, t.group, t.resource, t.scope, t.subresource, t.verb, t.version}, more...)
}

// targetOf names a request by its row, and leaves the names empty if it has none.
func targetOf(r *request.Request, row *registry.Resource) target {
	t := target{verb: verbOf(r)}
	if !r.IsResourceRequest() {
		t.component, t.subresource = routeOf(r.URL.Path)
		return t
	}
	if row == nil {
		return t
	}
	t.component, t.resource, t.subresource = "apiserver", row.Plural, row.Subresource
	t.group, t.version = r.Group, r.Version
	switch {
	case r.Name != "" || r.Verb == "create":
		t.scope = "resource"
	case r.Namespace != "":
		t.scope = "namespace"
	default:
		t.scope = "cluster"
	}
	if r.Verb != "watch" && r.LongRunning() {
		t.verb = http.MethodConnect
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
