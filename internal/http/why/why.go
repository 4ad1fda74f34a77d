// Package why lets a server explain itself: its decisions, its dry runs, its load and its size.
// All but the count of requests is worked out when it is asked for.
package why

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/http/rest"
	"github.com/keelson/keelson/internal/observability/load"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

// The routes. Each takes a GET, and answers with JSON.
const (
	AccessRoute = request.WhyRoutes + "access"
	WhoCanRoute = request.WhyRoutes + "who-can"
	TopRoute    = request.WhyRoutes + "top"
	UsageRoute  = request.WhyRoutes + "du"
)

// A Server explains one control plane.
type Server struct {
	Registry   *registry.Registry
	Authorizer *authz.Chain
	Load       *load.Meter
	// Started is when Load began to count.
	Started time.Time
	// DatabaseSizes returns the bytes of the data file, or of each etcd.
	DatabaseSizes func() map[string]int64
}

// Handler serves the routes, traces the dry runs that ask for it, and passes on all other requests.
func (s *Server) Handler(next request.Handler) request.Handler {
	return func(w http.ResponseWriter, r *request.Request) error {
		switch {
		case strings.HasPrefix(r.URL.Path, request.WhyRoutes):
			return s.serve(w, r)
		case r.Query.Has("dryRun") && r.Header.Get("Accept") == TraceMediaType:
			return s.trace(w, r, next)
		}
		return next(w, r)
	}
}

// serve gets requests that nobody has authorized. Each route does so before it shows anything.
func (s *Server) serve(w http.ResponseWriter, r *request.Request) error {
	if r.Method != http.MethodGet {
		return rest.ErrGeneric(http.StatusMethodNotAllowed, "")
	}
	switch r.URL.Path {
	case AccessRoute:
		return answer(w, r, s.access)
	case WhoCanRoute:
		return answer(w, r, s.whoCan)
	case TopRoute:
		return answer(w, r, s.top)
	case UsageRoute:
		return answer(w, r, s.usage)
	}
	return rest.ErrNoRoute()
}

const decisionAnnotation = "authorization.k8s.io/decision"

func answer[T any](w http.ResponseWriter, r *request.Request, route func(*request.Request) (T, error)) error {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	report, err := route(r)
	if err != nil {
		return err
	}
	r.Notes.Annotate(decisionAnnotation, "allow")
	return send(w, http.StatusOK, "application/json", report)
}

func send[T any](w http.ResponseWriter, code int, mediaType string, report T) error {
	data, err := json.Marshal(report)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(code)
	_, _ = w.Write(data) // fails only if the client is gone
	return nil
}

// A right is a verb on a resource.
type right struct{ verb, group, resource, namespace, name string }

// listEverything is what a view of the whole server needs. An authorizer may allow "*" and still deny Secrets.
func listEverything() []right {
	return []right{{verb: "list", group: "*", resource: "*"}, {verb: "list", resource: "secrets"}}
}

// check returns the refusal of the first right that a user lacks.
func (s *Server) check(r *request.Request, who user.Info, rights ...right) error {
	for _, need := range rights {
		err := s.Authorizer.Require(r.Context(), authorizer.AttributesRecord{
			User: who, ResourceRequest: true, Verb: need.verb, APIGroup: need.group, Resource: need.resource, Namespace: need.namespace, Name: need.name,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// require is check for the rights without which a request is refused.
func (s *Server) require(r *request.Request, rights ...right) error {
	err := s.check(r, r.User, rights...)
	if err != nil {
		r.Notes.Annotate(decisionAnnotation, "forbid")
	}
	return err
}

// resourceName returns a name such as "deployments.apps", or the collection's own if it is not served.
func (s *Server) resourceName(collection string) string {
	if res := s.Registry.ResourceIn(collection); res != nil {
		return res.GroupResource().String()
	}
	return collection
}
