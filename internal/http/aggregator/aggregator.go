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
	// last is the snapshot that the next is made from. Only the view's build uses it.
	last *snapshot

	// documentChanges counts the changes to what extension servers have said of themselves.
	documentChanges atomic.Int64
	merging         sync.Mutex
	merged          *merged
}

// An snapshot is the APIServices at one revision.
type snapshot struct {
	services map[schema.GroupVersion]apiregistration.APIService
	backends map[schema.GroupVersion]*backend
}

// New returns an aggregator, which proxies to nothing new until Run has found it available.
func New(config Config) *Aggregator {
	a := &Aggregator{Config: config, services: client.For[apiregistration.APIService](config.Registry), last: &snapshot{}}
	a.view = registry.NewView(config.Registry, a.build, a.services.Resource())
	return a
}

func (a *Aggregator) snapshot() *snapshot {
	current, _ := a.view.Get() // build leaves out what it cannot read, and does not fail
	return current
}

func (a *Aggregator) build() (*snapshot, error) {
	entries := a.services.Entries("", nil)
	next := &snapshot{
		services: make(map[schema.GroupVersion]apiregistration.APIService, len(entries)),
		backends: map[schema.GroupVersion]*backend{},
	}
	for _, entry := range entries {
		s, err := a.services.DecodeCached(entry)
		if err != nil {
			a.Log.Error("an APIService cannot be read, and is not served", "name", entry.Name(), "error", err)
			continue
		}
		gv := apiregistration.GroupVersionOf(s)
		if gv == registrationv1.SchemeGroupVersion {
			continue // handing it over could never be undone
		}
		next.services[gv] = s
		if s.Spec.Service == nil {
			continue
		}
		b := a.last.backends[gv]
		if b == nil || !sameRegistration(b.registered, s) {
			b = a.newBackend(s)
		}
		next.backends[gv] = b
	}
	a.last = next
	return next, nil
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
	if len(e.backends) == 0 {
		return next(w, r)
	}
	path, openAPI := strings.CutPrefix(r.URL.Path, openAPIv3Path)
	gv := groupVersionOf(path)
	b := e.backends[gv]
	switch {
	case b == nil, openAPI && b.documents().v3URL == "":
		return next(w, r)
	case openAPI && path != pathOf(gv):
		// Every user may get /openapi/*, so only the document itself is passed on.
		return next(w, r)
	case apiregistration.Available(e.services[gv]).Status != registrationv1.ConditionTrue:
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
