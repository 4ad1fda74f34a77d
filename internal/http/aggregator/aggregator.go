// Package aggregator hands the group versions that APIServices register to their extension servers.
//
// Requests follow a view of the stored APIServices, so a registration is in
// force when its write returns. Each extension server has a goroutine of its
// own, which keeps its Available condition and fetches its documents. No
// request waits for any of them, so a slow one delays only its own group.
package aggregator

import (
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/keelson/keelson/internal/apis/apiregistration"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Config is what an Aggregator is made of.
type Config struct {
	Registry *registry.Registry
	Resolver *egress.Resolver
	Log      *slog.Logger
	Metrics  *metrics.Metrics
	// Certificate, if set, proves to extension servers that the identity headers are this server's.
	Certificate pki.CertificateSource
	// RejectRedirects keeps an extension server from sending clients, and their credentials, elsewhere.
	RejectRedirects bool
}

// An Aggregator is the first link of a server's chain of handlers.
type Aggregator struct {
	Config

	services client.Client[apiregistration.APIService]
	view     *registry.View[*snapshot]

	// documentChanges counts the changes to what extension servers have said of themselves.
	documentChanges atomic.Int64
	merging         sync.Mutex
	merged          *merged
}

// A snapshot is the APIServices at one revision. Both indexes are by group, and then by version.
type snapshot struct {
	services registry.Index[string, apiregistration.APIService]
	backends registry.Index[string, *backend]
}

func (s *snapshot) service(gv schema.GroupVersion) apiregistration.APIService {
	return s.services.Get(gv.Group, gv.Version)
}

func (s *snapshot) backend(gv schema.GroupVersion) *backend {
	return s.backends.Get(gv.Group, gv.Version)
}

// New returns an aggregator, which proxies to nothing new until Run has found it available.
func New(config Config) *Aggregator {
	a := &Aggregator{Config: config, services: client.For[apiregistration.APIService](config.Registry)}
	working := &snapshot{
		services: registry.NewIndex[string, apiregistration.APIService](strings.Compare),
		backends: registry.NewIndex[string, *backend](strings.Compare),
	}
	publish := func() *snapshot { return &snapshot{working.services.Snapshot(), working.backends.Snapshot()} }
	apply := func(before, after apiregistration.APIService) { a.apply(working, before, after) }
	a.view = registry.NewView(config.Registry, publish, registry.Follow(a.services.Resource(), a.decode, apply))
	return a
}

func (a *Aggregator) snapshot() *snapshot {
	current, _ := a.view.Get() // decode has logged what cannot be read
	return current
}

func (a *Aggregator) decode(entry *resource.Entry) (apiregistration.APIService, error) {
	s, err := a.services.DecodeCached(entry)
	if err != nil {
		a.Log.Error("an APIService cannot be read, and is not served", "name", entry.Name(), "error", err)
		return nil, err
	}
	if apiregistration.GroupVersionOf(s) == registrationv1.SchemeGroupVersion {
		return nil, nil // handing it over could never be undone
	}
	return s, nil
}

// apply keeps a backend, with its connections and documents, for as long as its registration stays the same.
func (a *Aggregator) apply(working *snapshot, before, after apiregistration.APIService) {
	var b *backend
	if before != nil {
		gv := apiregistration.GroupVersionOf(before)
		b = working.backend(gv)
		working.services.Delete(gv.Group, gv.Version)
		working.backends.Delete(gv.Group, gv.Version)
	}
	if after == nil {
		return
	}
	gv := apiregistration.GroupVersionOf(after)
	working.services.Set(gv.Group, gv.Version, after)
	if after.Spec.Service == nil {
		return
	}
	if b == nil || !sameRegistration(b.registered, after) {
		b = a.newBackend(after)
	}
	working.backends.Set(gv.Group, gv.Version, b)
}

func sameRegistration(a, b apiregistration.APIService) bool {
	return a == b || a.UID == b.UID && validation.Equal(a.Spec, b.Spec)
}

// Handler returns a handler that proxies the requests for extension servers, and passes the others to next.
func (a *Aggregator) Handler(next request.Handler) request.Handler {
	return func(w http.ResponseWriter, r *request.Request) error { return a.serve(w, r, next) }
}

func (a *Aggregator) serve(w http.ResponseWriter, r *request.Request, next request.Handler) error {
	e := a.snapshot()
	if e.backends.Len() == 0 {
		return next(w, r)
	}
	path, openAPI := strings.CutPrefix(r.URL.Path, openAPIv3Path)
	gv := groupVersionOf(path)
	b := e.backend(gv)
	switch {
	case b == nil, openAPI && b.documents().v3URL == "":
		return next(w, r)
	case openAPI && path != pathOf(gv):
		// Every user may get /openapi/*, so only the document itself is passed on.
		return next(w, r)
	case apiregistration.Available(e.service(gv)).Status != registrationv1.ConditionTrue:
		unavailable(w)
		return nil
	}
	return b.proxy(w, r)
}

// groupVersionOf returns the group version that a path is in or below, or else the zero one.
func groupVersionOf(path string) (gv schema.GroupVersion) {
	if below, named := strings.CutPrefix(path, "/apis/"); named {
		gv.Group, below, _ = strings.Cut(below, "/")
		if gv.Group != "" {
			gv.Version, _, _ = strings.Cut(below, "/")
		}
	} else if below, core := strings.CutPrefix(path, "/api/"); core {
		gv.Version, _, _ = strings.Cut(below, "/")
	}
	return gv
}

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

func unavailable(w http.ResponseWriter) {
	http.Error(w, "service unavailable", http.StatusServiceUnavailable)
}
