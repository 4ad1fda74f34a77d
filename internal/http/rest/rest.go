// Package rest serves the resource set over HTTP: routes, options,
// content negotiation and watch streams.
//
// Reads write the store's bytes, or a cached encoding of them, between a
// head and a tail. Only tables and YAML decode on every request.
package rest

import (
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// Config is what the handler is made of.
type Config struct {
	Registry *registry.Registry
	// Authorizer is asked before an update or patch creates an object, and before the past is shown.
	Authorizer authorizer.UnconditionalAuthorizer
	// MinWatchTimeout is the least time for which a watch without a timeout stays open.
	MinWatchTimeout time.Duration
	// Retired returns what is closed when a dynamic resource has been replaced or removed, which ends its watches.
	Retired func(*resource.Resource) <-chan struct{}
	// Next gets the requests that are for no served group.
	Next    request.Handler
	Metrics *metrics.Metrics
}

type handler struct {
	Config
	sending sendLimit
}

// New returns the handler of the resources below /api and /apis.
func New(config Config) request.Handler {
	return (&handler{Config: config, sending: newSendLimit()}).serve
}

// An exchange is one request for a resource, on its way to a response.
type exchange struct {
	*handler
	w   http.ResponseWriter
	r   *request.Request
	req *resource.Request
	as  Representation
}

func (h *handler) serve(w http.ResponseWriter, r *request.Request) error {
	if !r.IsResourceRequest() {
		return h.Next(w, r)
	}
	if strings.HasPrefix(r.URL.Path, "//") || strings.HasPrefix(r.URL.Path, "/apis//") {
		return h.Next(w, r) // it is authorized as a resource, but no route has such a path
	}
	res := h.Registry.Version(schema.GroupVersion{Group: r.Group, Version: r.Version}).Resource(r.Resource)
	if res == nil {
		if h.Registry.BuiltIn().Group(r.Group) == nil {
			return h.Next(w, r)
		}
		return ErrNoRoute()
	}
	if !res.HasRoutes() {
		// Without a router, kube-apiserver refuses these in other words.
		switch everywhere := res.Namespaced && !r.InNamespace; {
		case r.InNamespace && !res.Namespaced, everywhere && r.Verb != "list" && r.Verb != "watch":
			return h.Next(w, r)
		case r.Subresource != "" && res.Sub(r.Subresource) == nil:
			return apierrors.NewNotFound(res.GroupResource(), r.Name)
		case len(r.Parts) == 1 && (r.Verb == "update" || r.Verb == "patch"):
			return badRequest("name must be provided")
		}
	}
	req, err := route(res, r)
	if err != nil {
		return err
	}
	req.Registry = h.Registry
	if res.Deprecation != "" {
		h.noteDeprecation(r, res, req.Resource.Subresource)
	}
	x := &exchange{handler: h, w: w, r: r, req: req}
	if req.Resource.Connection != nil {
		if req.Resource.Body.Kind == res.Kind {
			if err := acceptsLog(r); err != nil {
				return err
			}
		}
		if err := x.authorizeStream(); err != nil {
			return err
		}
		return req.Resource.Connection.Serve(req, w, r.Request)
	}

	req.MayReadClusterWide = x.mayReadClusterWide
	if wantsHistory(req, r) {
		return x.history()
	}
	if x.as, err = negotiateFor(req, r); err != nil {
		return err
	}
	switch req.Verb {
	case resource.Get:
		return x.get()
	case resource.List:
		return x.list()
	case resource.Watch:
		return x.watch()
	case resource.Create:
		return x.create()
	case resource.Update:
		return x.update()
	case resource.Patch:
		return x.patch()
	case resource.Delete:
		return x.delete()
	default:
		return x.deleteCollection()
	}
}

// route matches a request's path and method against a resource and its subresources.
func route(res *resource.Resource, r *request.Request) (*resource.Request, error) {
	req := &resource.Request{
		Context: r.Context(), User: r.User, Verb: resource.Verb(r.Verb), Resource: res,
		UserAgent: r.UserAgent(), Notes: &r.Notes, Trace: r.Trace,
	}
	named := len(r.Parts) > 1
	if named {
		req.Name = r.Parts[1]
	}
	if r.InNamespace {
		req.Namespace = r.Namespace
	}
	if len(r.Parts) > 2 {
		req.Resource = res.Sub(r.Subresource)
	}
	target := req.Resource
	everywhere := res.Namespaced && req.Namespace == ""
	switch {
	case target == nil, r.PathVerb == "proxy", r.InNamespace && !res.Namespaced,
		r.PathVerb != "" && !target.Allows(resource.Watch),
		named && (everywhere || req.Name == "" || target.Parent == nil && !target.Allows(resource.Get)),
		everywhere && !target.Allows(resource.List),
		len(r.Parts) > 3 && (target.Connection == nil || !target.Connection.HasPath):
		return nil, ErrNoRoute()
	case !allowed(req, r, everywhere):
		return nil, errMethodNotAllowed(req)
	}
	if problems := content.IsPathSegmentName(req.Name); len(problems) > 0 {
		return nil, badRequest("Name parameter invalid: %q: %s", req.Name, strings.Join(problems, ";"))
	}
	return req, nil
}

func allowed(req *resource.Request, r *request.Request, everywhere bool) bool {
	if connection := req.Resource.Connection; connection != nil {
		// A proxy passes on every method.
		return connection.HasPath || r.Method != http.MethodHead && req.Resource.Allows(req.Verb)
	}
	switch req.Verb {
	case resource.Get, resource.List, resource.Watch:
		return r.Method == http.MethodGet && req.Resource.Allows(req.Verb)
	case resource.Create:
		return !everywhere && (req.Name == "" || req.Resource.Parent != nil) && req.Resource.Allows(req.Verb)
	case resource.DeleteCollection:
		return !everywhere && req.Resource.Allows(req.Verb)
	}
	return req.Name != "" && req.Resource.Allows(req.Verb)
}

// mayCreate is a resource.Request's MayCreate.
func (x *exchange) mayCreate() error {
	r := x.r
	return authz.Require(r.Context(), x.Authorizer, authorizer.AttributesRecord{
		User: r.User, Verb: string(resource.Create), ResourceRequest: true, Path: r.URL.Path,
		APIGroup: r.Group, APIVersion: r.Version, Resource: r.Resource, Subresource: r.Subresource,
		Namespace: r.Namespace, Name: r.Name,
	})
}

// authorizeStream keeps those who may only read from running a command in a pod by a WebSocket, whose handshake is a GET.
func (x *exchange) authorizeStream() error {
	r := x.r
	isStream := r.Group == "" && r.Resource == "pods" && slices.Contains([]string{"exec", "attach", "portforward"}, r.Subresource)
	if !isStream || x.req.Verb == resource.Create || !r.Level.Enabled("AuthorizePodWebsocketUpgradeCreatePermission") {
		return nil
	}
	return x.mayCreate()
}

// mayReadClusterWide is a resource.Request's MayReadClusterWide.
func (x *exchange) mayReadClusterWide() bool {
	return x.require(x.req.Verb, "") == nil
}

// require asks whether the user may use a verb in a namespace, on the resource and name of the request.
func (x *exchange) require(verb resource.Verb, namespace string) error {
	r := x.r
	question := authorizer.AttributesRecord{
		User: r.User, Verb: string(verb), ResourceRequest: true, Path: r.URL.Path,
		APIGroup: r.Group, APIVersion: r.Version, Resource: r.Resource, Namespace: namespace, Name: r.Name,
	}
	if r.Name != "" && verb != resource.Get {
		question.FieldSelectorRequirements = fields.OneTermEqualSelector(metav1.ObjectNameField, r.Name).Requirements()
	}
	return authz.Require(r.Context(), x.Authorizer, question)
}

// ErrNoRoute is the router's 404.
func ErrNoRoute() error { return ErrGeneric(http.StatusNotFound, "") }

func errMethodNotAllowed(req *resource.Request) error {
	if !req.Resource.HasRoutes() {
		return apierrors.NewMethodNotSupported(req.Resource.GroupResource(), string(req.Verb))
	}
	return ErrGeneric(http.StatusMethodNotAllowed, "")
}

// noteDeprecation tells the client, the audit and the metrics that a deprecated resource is in use.
func (h *handler) noteDeprecation(r *request.Request, res *resource.Resource, subresource string) {
	r.Notes.Warn(res.Deprecation)
	r.Notes.Annotate("k8s.io/deprecated", "true")
	// A built-in resource's warning has a fixed form, and a custom one's is its author's.
	_, rest, removed := strings.Cut(res.Deprecation, "unavailable in v")
	removedIn := ""
	if removed && !res.Removable() {
		removedIn, _, _ = strings.Cut(rest, "+")
		r.Notes.Annotate("k8s.io/removed-release", removedIn)
	}
	h.Metrics.UsedDeprecated(res.GroupResource().WithVersion(r.Version), subresource, removedIn)
}
