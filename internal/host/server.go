package host

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"math"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/config"
)

func newHTTPServer(cfg config.HTTP, security *tls.Config, handler http.Handler, log *slog.Logger) *http.Server {
	timeout := cmp.Or(cfg.ClientTimeout, 32*time.Second)
	// The connection's window has room for every stream's, and one to spare for what has been read but not yet
	// acknowledged. Otherwise the unread bodies of queued requests would use it up, and block all other streams.
	streams := cmp.Or(cfg.MaxStreams, 1000)
	streamWindow := min(max(math.MaxInt32/(streams+1), 64<<10), 256<<10)
	connectionWindow := min(int64(streamWindow)*int64(streams+1), math.MaxInt32)
	return &http.Server{
		Handler:   handler,
		TLSConfig: security,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return withCorkable(authn.ConnectionContext(ctx), conn)
		},
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: timeout,
		IdleTimeout:       90 * time.Second,
		MaxHeaderBytes:    1 << 20,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: streams, MaxReadFrameSize: 256 << 10,
			MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: int(connectionWindow),
			// Each response has a new Audit-Id, and to keep a table of past headers costs more than it saves. 0 would mean the default.
			MaxEncoderHeaderTableSize: 1,
			// A stream's deadline cannot end a write that waits for the socket.
			WriteByteTimeout: timeout,
		},
	}
}

// counted returns a handler that keeps inFlight at the number of requests in progress, and corks their responses.
func counted(next http.Handler, inFlight *atomic.Int64) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inFlight.Add(1)
		defer inFlight.Add(-1)
		serveCorked(next, w, r)
	})
}

// drain closes every connection once its requests are answered.
func (h *Host) drain() {
	ctx, giveUp := context.WithTimeout(context.Background(), h.config.RequestTimeout)
	defer giveUp()
	go func() {
		// Shutdown also waits for clients to hang up, which some take seconds to do.
		lastWrites := 200 * time.Millisecond
		if h.config.Backend() == config.MemoryStore {
			lastWrites = 2 * time.Millisecond // each test would wait for this, and no write outlasts the server anyway
		}
		for h.inFlight.Load() > 0 && ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
		select {
		case <-ctx.Done():
		case <-time.After(lastWrites):
			giveUp()
		}
	}()
	if h.server.Shutdown(ctx) != nil {
		_ = h.server.Close() // which reports only on the listener, and that is closed
	}
}
