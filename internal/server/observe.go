package server

import (
	"cmp"
	"log/slog"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

// requestLevel is that of the line logged for each request, which -v=3 shows.
const requestLevel = slog.Level(-3)

func (s *Server) addObservingRoutes(m mux) {
	state := metrics.State{Registry: s.registry, Flow: s.flow, Version: Version, Available: s.aggregator.Availability}
	m["/metrics"] = plain(s.metrics.Handler(state, s.config.DisabledMetrics))
	m["/metrics/slis"] = plain(s.metrics.HealthHandler())
	if s.config.Profiling {
		m["/debug/pprof/*"] = serveProfile
	}
}

// observed measures and logs a request.
func (s *Server) observed(w *answer, r *request.Request) {
	w.span = s.metrics.Begin(r, s.rowOf(r))
	unsaid := http.StatusInternalServerError // the status of a request that panics before it answers
	defer func() {
		code := cmp.Or(w.code, unsaid)
		took := w.span.End(code, w.bytes)
		if s.log.Enabled(r.Context(), requestLevel) {
			s.log.Log(r.Context(), requestLevel, "HTTP", "verb", r.Verb, "URI", r.RequestURI, "latency", took,
				"userAgent", r.UserAgent(), "audit-ID", w.Header().Get("Audit-Id"), "srcIP", r.RemoteAddr, "resp", code)
		}
	}()
	s.audited(w, r)
	unsaid = http.StatusOK
}

// rowOf returns the resource or subresource that a request addresses, or nil.
func (s *Server) rowOf(r *request.Request) *registry.Resource {
	if !r.IsResourceRequest() {
		return nil
	}
	res := s.registry.Version(schema.GroupVersion{Group: r.Group, Version: r.Version}).Resource(r.Resource)
	if res == nil || r.Subresource == "" {
		return res
	}
	return res.Sub(r.Subresource)
}
