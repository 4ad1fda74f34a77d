package keelsontest

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/testmode"
)

// ServeWebhooks has handler answer the admission and conversion webhooks that name a Service, each at its own path,
// whether they came from manifests or through a client. The handler is served over TLS, and is in force when the call returns.
// Left alone are those that name a URL, those of [Env.RouteService], and a client's that name an ExternalName Service.
//
// It replaces any earlier handler. With none, or nil, the webhooks cannot be reached, and their failurePolicy decides.
func (e *Env) ServeWebhooks(handler http.Handler) {
	var route testmode.Route
	if handler == nil {
		e.webhooks.handler.Store(nil)
	} else {
		e.webhooks.handler.Store(&handler)
		route.URL = "https://" + testmode.WebhookAddress
	}
	_ = e.controls.SetRoute(route) // it is valid
}

// RouteService sends the webhooks that name a Service to a port of this machine, such as "https://127.0.0.1:9443"
// or "http://localhost:8000". The Service need not exist, and the certificate is not checked. "" removes the route.
func (e *Env) RouteService(t testing.TB, namespace, name, url string) {
	t.Helper()
	if name == "" {
		must(t, errors.New("RouteService needs the name of a Service"))
	}
	must(t, e.controls.SetRoute(testmode.Route{Namespace: namespace, Name: name, URL: url}))
}

// A WebhookServer is a webhook.Server of controller-runtime, in any version, that has no port or certificate.
// Give it to the manager, and its WebhookMux to [Env.ServeWebhooks].
type WebhookServer[Checker ~func(*http.Request) error] struct{ mux http.ServeMux }

// Register serves a webhook at a path.
func (s *WebhookServer[Checker]) Register(path string, hook http.Handler) { s.mux.Handle(path, hook) }

// WebhookMux returns what has been registered, and will be.
func (s *WebhookServer[Checker]) WebhookMux() *http.ServeMux { return &s.mux }

// Start does nothing, since the Env serves the webhooks.
func (*WebhookServer[Checker]) Start(context.Context) error { return nil }

// NeedLeaderElection reports false.
func (*WebhookServer[Checker]) NeedLeaderElection() bool { return false }

// StartedChecker returns a check that passes. Checker is controller-runtime's healthz.Checker, which this package does not import.
func (*WebhookServer[Checker]) StartedChecker() Checker {
	return func(*http.Request) error { return nil }
}

func webhookCertificate(ca *pki.Pair) func() (*pki.Pair, error) {
	return sync.OnceValues(func() (*pki.Pair, error) { return ca.IssueServer("127.0.0.1") })
}

// A handlerServer serves a test's handler, in memory, from the first call of a webhook.
type handlerServer struct {
	certificate func() (*pki.Pair, error)
	handler     atomic.Pointer[http.Handler]

	mu       sync.Mutex
	listener *memoryListener
	running  *httptest.Server
	closed   bool
}

func (s *handlerServer) dial(ctx context.Context) (net.Conn, error) {
	listener, err := s.listen()
	if err != nil {
		return nil, err
	}
	return listener.DialContext(ctx)
}

func (s *handlerServer) listen() (*memoryListener, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.handler.Load() == nil {
		return nil, testmode.ErrNoRoute
	}
	if s.running == nil {
		pair, err := s.certificate()
		if err != nil {
			return nil, err
		}
		s.listener = newMemoryListener()
		s.running = &httptest.Server{Listener: s.listener, Config: &http.Server{Handler: s}, TLS: &tls.Config{Certificates: []tls.Certificate{pair.TLS}}}
		s.running.StartTLS()
	}
	return s.listener, nil
}

func (s *handlerServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if handler := s.handler.Load(); handler != nil {
		(*handler).ServeHTTP(w, r)
	} else {
		http.Error(w, testmode.ErrNoRoute.Error(), http.StatusServiceUnavailable)
	}
}

func (s *handlerServer) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.running != nil {
		s.running.CloseClientConnections()
		s.running.Close()
	}
}
