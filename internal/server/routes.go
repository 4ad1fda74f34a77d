package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/http/openapi"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/backup"
)

// A mux routes the paths that are not the resource table's. A path that ends in "/*" takes all below it.
type mux map[string]request.Handler

// routes returns the end of the chain of handlers. apiPaths lists what the earlier links serve.
func (s *Server) routes(apiPaths func() []string) mux {
	m := mux{"/version": serveVersion, "/version/": serveVersion}
	s.addHealthRoutes(m)
	s.addObservingRoutes(m)
	m[backup.Route] = s.serveBackup
	maps.Copy(m, s.authenticator.Accounts.Routes(s.externalAddress()))
	documents := plain(openapi.NewHandler(s.registry.Served, s.aggregator.Extensions))
	m["/openapi/v2"], m["/openapi/v3"], m["/openapi/v3/*"] = documents, documents, documents
	m["/"] = func(w http.ResponseWriter, _ *request.Request) error {
		listed := slices.DeleteFunc(slices.Collect(maps.Keys(m)), func(path string) bool {
			return strings.HasSuffix(path, "/") || strings.HasSuffix(path, "*") || path == backup.Route
		})
		paths := append(listed, apiPaths()...)
		slices.Sort(paths)
		return sendJSON(w, metav1.RootPaths{Paths: paths})
	}
	return m
}

func (m mux) serve(w http.ResponseWriter, r *request.Request) error {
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

func serveVersion(w http.ResponseWriter, r *request.Request) error {
	if r.Method != http.MethodGet {
		return apierrors.NewGenericServerResponse(http.StatusMethodNotAllowed, "", schema.GroupResource{}, "", "", 0, false)
	}
	return sendJSON(w, Version())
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
