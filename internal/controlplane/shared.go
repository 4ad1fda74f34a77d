package controlplane

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/apis/extensions/crd"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// Shared is what the servers of one host have in common, none of which a client can read. The zero value is ready for use.
type Shared struct {
	schemas crd.SharedSchemas
	// declarations has the built-in resources for each level and settings. With the schemas that they compile, they are half of an idle server.
	declarations sync.Map // of string to func() []*resource.Resource
}

// builtInResources returns declarations that hold nothing of any one server. Their
// subresources that lead out of the server find its connections in the request: see withConnections.
func (s *Shared) builtInResources(cfg *config.Config, l level.Level, outside core.Deps) []*resource.Resource {
	key := fmt.Sprintf("%s %s %+v", l.Stamp(), l.MinCompatible(), cfg.Core)
	once, found := s.declarations.Load(key)
	if !found {
		settings, forwarded := &config.Config{Core: cfg.Core}, core.Deps{
			PodConnections:     forwarding(outside, func(d core.Deps) []resource.Connection { return d.PodConnections }),
			ServiceConnections: forwarding(outside, func(d core.Deps) []resource.Connection { return d.ServiceConnections }),
			NodeConnections:    forwarding(outside, func(d core.Deps) []resource.Connection { return d.NodeConnections }),
		}
		once, _ = s.declarations.LoadOrStore(key, sync.OnceValue(func() []*resource.Resource { return builtInResources(settings, l, forwarded) }))
	}
	return slices.Clip(once.(func() []*resource.Resource)())
}

type connectionsKey struct{}

// forwarding returns connections like some of one server's, that pass each request to those of its own server.
func forwarding(like core.Deps, choose func(core.Deps) []resource.Connection) []resource.Connection {
	connections := slices.Clone(choose(like))
	for i := range connections {
		connections[i].Serve = func(req *resource.Request, w http.ResponseWriter, r *http.Request) error {
			return choose(r.Context().Value(connectionsKey{}).(core.Deps))[i].Serve(req, w, r)
		}
	}
	return connections
}

// withConnections returns a handler that gives requests for subresources the server's connections.
func withConnections(outside core.Deps, next request.Handler) request.Handler {
	return func(w http.ResponseWriter, r *request.Request) error {
		if r.Subresource != "" && r.Subresource != "status" {
			r.Request = r.WithContext(context.WithValue(r.Context(), connectionsKey{}, outside))
		}
		return next(w, r)
	}
}
