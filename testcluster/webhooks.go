package testcluster

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// ServeWebhooks has handler answer the admission and conversion webhooks that name a Service, each at its own path,
// whether they came from manifests or through a client. The handler is served over TLS, and is in force when the call returns.
// Left alone are those that name a URL, those of [Cluster.RouteService], and a client's that name an ExternalName Service.
//
// It replaces any earlier handler. With none, or nil, the webhooks cannot be reached, and their failurePolicy decides.
func (c *Cluster) ServeWebhooks(handler http.Handler) { c.report(c.serveWebhooks(handler)) }

func (c *Cluster) serveWebhooks(handler http.Handler) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.webhooks == nil {
		c.webhooks = &handlerServer{}
	}
	s, route := c.webhooks, map[string]string{}
	s.handler.Store(&handler)
	if handler != nil {
		if s.running == nil {
			s.running = httptest.NewTLSServer(s)
		}
		route["url"] = s.running.URL
	}
	return c.call(http.MethodPost, "routes", route, nil)
}

// RouteService sends the webhooks that name a Service to a port of this machine, such as "https://127.0.0.1:9443"
// or "http://localhost:8000". The Service need not exist, and the certificate is not checked. "" removes the route.
func (c *Cluster) RouteService(t testing.TB, namespace, name, url string) {
	t.Helper()
	if name == "" {
		must(t, errors.New("RouteService needs the name of a Service"))
	}
	must(t, c.call(http.MethodPost, "routes", map[string]string{"namespace": namespace, "name": name, "url": url}, nil))
}

// A WebhookServer is a webhook.Server of controller-runtime, in any version, that has no port or certificate.
// Give it to the manager, and its WebhookMux to [Cluster.ServeWebhooks].
type WebhookServer[Checker ~func(*http.Request) error] struct{ mux http.ServeMux }

// Register serves a webhook at a path.
func (s *WebhookServer[Checker]) Register(path string, hook http.Handler) { s.mux.Handle(path, hook) }

// WebhookMux returns what has been registered, and will be.
func (s *WebhookServer[Checker]) WebhookMux() *http.ServeMux { return &s.mux }

// Start does nothing, since the Cluster serves the webhooks.
func (*WebhookServer[Checker]) Start(context.Context) error { return nil }

// NeedLeaderElection reports false.
func (*WebhookServer[Checker]) NeedLeaderElection() bool { return false }

// StartedChecker returns a check that passes. Checker is controller-runtime's healthz.Checker, which this package does not import.
func (*WebhookServer[Checker]) StartedChecker() Checker {
	return func(*http.Request) error { return nil }
}

// A handlerServer serves a test's handler, from the first time that it has one.
type handlerServer struct {
	handler atomic.Pointer[http.Handler]
	running *httptest.Server
}

func (s *handlerServer) current() http.Handler {
	if s == nil {
		return nil
	}
	return *s.handler.Load()
}

func (s *handlerServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if handler := s.current(); handler != nil {
		handler.ServeHTTP(w, r)
	} else {
		http.Error(w, "nothing serves the test's webhooks", http.StatusServiceUnavailable)
	}
}

func (s *handlerServer) close() {
	if s != nil && s.running != nil {
		s.running.CloseClientConnections()
		s.running.Close()
	}
}
