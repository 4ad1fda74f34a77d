package nodeproxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/proxy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/request"
)

// lastWrite is how long a client that does not read can hold a request that has ended.
const lastWrite = time.Second

// A Route reaches backends that are trusted alike, and are shown the same certificate.
type Route struct {
	dial     egress.Dialer
	security *tls.Config
	pooled   *http.Transport
}

// NewRoute returns a route that has no connections yet.
func NewRoute(dial egress.Dialer, security *tls.Config) *Route {
	return &Route{dial, security, &http.Transport{
		DialContext:         dial.Dial,
		TLSClientConfig:     security.Clone(),
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 25,
		ForceAttemptHTTP2:   true,
		// Or every request would go on waiting on the one connection to a machine that has vanished.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second, PingTimeout: 15 * time.Second},
	}}
}

// RoundTrip sends a request that is not an upgrade. It follows no redirect.
func (o *Route) RoundTrip(r *http.Request) (*http.Response, error) { return o.pooled.RoundTrip(r) }

// Close closes the idle connections.
func (o *Route) Close() { o.pooled.CloseIdleConnections() }

// upgrading returns a transport that speaks HTTP/1.1, and whose connections end with ctx.
func (o *Route) upgrading(ctx context.Context) *http.Transport {
	return &http.Transport{
		TLSClientConfig: o.security,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			conn, err := o.dial.Dial(ctx, network, address)
			if err == nil {
				context.AfterFunc(ctx, func() { _ = conn.Close() })
			}
			return conn, err
		},
	}
}

// Forward passes a request, which may be an upgrade, to where the handler says. It sets the
// handler's Transport and Responder, and returns an error only if it has written nothing.
// Authentication has already taken the credentials out of the headers.
func (o *Route) Forward(w http.ResponseWriter, r *http.Request, handler *proxy.UpgradeAwareHandler) error {
	var failed failure
	handler.Transport, handler.Responder = o.pooled, &failed
	handler.FlushInterval = -1
	if httpstream.IsUpgradeRequest(r) {
		taken, ctx := takeOver(w, r)
		defer taken.end()
		w, r, handler.Transport = taken, r.WithContext(ctx), o.upgrading(ctx)
	} else {
		defer request.Interrupt(r.Context(), http.NewResponseController(w).SetWriteDeadline, lastWrite)()
	}
	handler.ServeHTTP(w, r)
	return failed.err
}

type failure struct{ err error }

func (f *failure) Error(_ http.ResponseWriter, _ *http.Request, err error) { f.err = err }

// A takeover is a ResponseWriter whose connection, once hijacked, lives and dies with a context.
type takeover struct {
	http.ResponseWriter
	ctx context.Context
	end context.CancelFunc
}

// takeOver returns a writer for an upgrade, and its context. The caller must end it.
func takeOver(w http.ResponseWriter, r *http.Request) (takeover, context.Context) {
	// The streaming libraries would report each ordinary end of a connection on standard error.
	ctx, end := context.WithCancel(logr.NewContext(r.Context(), logr.Discard()))
	return takeover{w, ctx, end}, ctx
}

func (t takeover) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(t.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(t.ctx, func() { _ = conn.Close() })
	return takenConn{conn, t.end}, buffered, nil
}

type takenConn struct {
	net.Conn
	end context.CancelFunc
}

func (c takenConn) Close() error {
	defer c.end()
	return c.Conn.Close()
}
