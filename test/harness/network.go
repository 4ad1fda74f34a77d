package harness

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/host"
)

// A Network stands in for a cluster's. Its addresses lead to servers of the test's own, and no other leads anywhere.
type Network struct {
	listeners sync.Map
}

// Serve serves HTTPS at an address, or HTTP if security is nil, until the test ends.
func (n *Network) Serve(t testing.TB, address string, security *tls.Config, handler http.Handler) *httptest.Server {
	backend := httptest.NewUnstartedServer(handler)
	backend.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)
	backend.TLS, backend.EnableHTTP2 = security, true
	if security != nil {
		backend.StartTLS()
	} else {
		backend.Start()
	}
	t.Cleanup(func() {
		backend.CloseClientConnections()
		backend.Close()
	})
	n.listeners.Store(address, backend.Listener.Addr().String())
	return backend
}

func (n *Network) dial(ctx context.Context, network, address string) (net.Conn, error) {
	listener, found := n.listeners.Load(address)
	if !found {
		return nil, fmt.Errorf("the test's network has no %s", address)
	}
	return (&net.Dialer{}).DialContext(ctx, network, listener.(string))
}

// Start is the package's Start for a server whose every outgoing connection is within the network.
// stop closes the server before the test ends.
func (n *Network) Start(t testing.TB, more ...string) (s *Server, stop func() error) {
	t.Helper()
	s, common := prepare(t, more)
	cfg := config.APIServerDefaults()
	env := controlplane.Environment{Dialer: n.dial, Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))}
	args := slices.Concat(common, []string{"--secure-port=0", "--storage-backend=memory"}, more)
	if hosted() {
		Must(t, startHosted(context.Background(), t, s, args, env))
		return s, s.Stop
	}
	Must(t, flags.Parse(&cfg, args))
	running, err := host.Start(context.Background(), cfg, host.Deps{Environment: env})
	Must(t, err)
	t.Cleanup(func() { Must(t, running.Close()) })
	s.URL = running.URL()
	return s, running.Close
}
