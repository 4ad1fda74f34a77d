package controlplane

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/request"
)

// routes is the end of the chain of handlers: the paths that are not resources or discovery.
// A path that ends in "/*" takes all below it.
type routes map[string]request.Handler

// index returns the handler of "/", which lists the routes, and what apiPaths says that the earlier handlers serve.
func (m routes) index(apiPaths func() []string) request.Handler {
	return func(w http.ResponseWriter, _ *request.Request) error {
		listed := slices.DeleteFunc(slices.Collect(maps.Keys(m)), func(path string) bool {
			return strings.HasSuffix(path, "/") || strings.HasSuffix(path, "*") || strings.HasPrefix(path, "/debug/") || strings.HasPrefix(path, "/keelson/")
		})
		paths := append(listed, apiPaths()...)
		slices.Sort(paths)
		return sendJSON(w, metav1.RootPaths{Paths: paths})
	}
}

func (m routes) serve(w http.ResponseWriter, r *request.Request) error {
	path := r.URL.Path
	handler := m[path]
	for end := strings.LastIndexByte(path, '/'); handler == nil && end > 0; end = strings.LastIndexByte(path[:end], '/') {
		handler = m[path[:end]+"/*"]
	}
	if handler == nil {
		http.NotFound(w, r.Request)
		return nil
	}
	return handler(w, r)
}

// plain adapts a handler that needs nothing from the filters.
func plain(handler http.Handler) request.Handler {
	return func(w http.ResponseWriter, r *request.Request) error {
		handler.ServeHTTP(w, r.Request)
		return nil
	}
}

func serveVersion(l level.Level) request.Handler {
	return func(w http.ResponseWriter, r *request.Request) error {
		if r.Method != http.MethodGet {
			return apierrors.NewGenericServerResponse(http.StatusMethodNotAllowed, "", schema.GroupResource{}, "", "", 0, false)
		}
		return sendJSON(w, Version(l))
	}
}

func sendJSON(w http.ResponseWriter, document any) error {
	data, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(data) // fails only if the client is gone
	return nil
}
