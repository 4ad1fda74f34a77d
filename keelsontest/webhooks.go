package keelsontest

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config/files"
)

// webhookAddress is never dialed. In stored objects it stands for the webhook server of whichever
// Env holds them, so a fork has nothing to rewrite. It is on loopback, which no proxy is asked for.
const webhookAddress = "127.0.0.1:1"

// ServeWebhooks has handler answer the admission and conversion webhooks that name a Service in
// the files of [Options] and [Env.Apply], each at its own path. Those that name a URL are left alone.
// The handler is served over TLS with a certificate made for it, and is in force when the call returns.
//
// It replaces any earlier handler. With none, or nil, the webhooks cannot be reached, and their failurePolicy decides.
func (e *Env) ServeWebhooks(handler http.Handler) {
	if handler == nil {
		e.webhooks.handler.Store(nil)
	} else {
		e.webhooks.handler.Store(&handler)
	}
}

// redirectWebhooks points an object's webhooks at webhookAddress. What is malformed is left for the server to refuse.
func redirectWebhooks(obj files.Object, authority []byte) {
	var hooks []any
	switch obj.GetKind() {
	case mutatingKind, validatingKind:
		hooks, _ = obj.Object["webhooks"].([]any)
	case definitionKind:
		hook, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "conversion", "webhook")
		hooks = []any{hook}
	}
	for _, hook := range hooks {
		fields, _ := hook.(map[string]any)
		client, _ := fields["clientConfig"].(map[string]any)
		if service, named := client["service"].(map[string]any); named {
			path, _ := service["path"].(string)
			fields["clientConfig"] = map[string]any{
				"url":      "https://" + webhookAddress + "/" + strings.TrimPrefix(path, "/"),
				"caBundle": base64.StdEncoding.EncodeToString(authority),
			}
		}
	}
}

func webhookCertificate(ca *pki.Pair) func() (*pki.Pair, error) {
	return sync.OnceValues(func() (*pki.Pair, error) { return ca.IssueServer("127.0.0.1") })
}

// A webhookServer listens from the first call of a webhook.
type webhookServer struct {
	certificate func() (*pki.Pair, error)
	handler     atomic.Pointer[http.Handler]

	mu      sync.Mutex
	running *httptest.Server
	closed  bool
}

var errNoHandler = errors.New("nothing serves the test's webhooks: call ServeWebhooks")

// dial makes the API server's outgoing connections.
func (s *webhookServer) dial(ctx context.Context, network, address string) (_ net.Conn, err error) {
	if address == webhookAddress {
		if address, err = s.address(); err != nil {
			return nil, err
		}
	}
	return (&net.Dialer{}).DialContext(ctx, network, address)
}

func (s *webhookServer) address() (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.handler.Load() == nil {
		return "", errNoHandler
	}
	if s.running == nil {
		pair, err := s.certificate()
		if err != nil {
			return "", err
		}
		s.running = httptest.NewUnstartedServer(s)
		s.running.TLS = &tls.Config{Certificates: []tls.Certificate{pair.TLS}}
		s.running.StartTLS()
	}
	return s.running.Listener.Addr().String(), nil
}

func (s *webhookServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if handler := s.handler.Load(); handler != nil {
		(*handler).ServeHTTP(w, r)
	} else {
		http.Error(w, errNoHandler.Error(), http.StatusServiceUnavailable)
	}
}

func (s *webhookServer) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.running != nil {
		s.running.CloseClientConnections()
		s.running.Close()
	}
}
