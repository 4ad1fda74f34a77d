package server

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keelson/keelson/internal/request"
)

const (
	// corkedBytes and corkedTime bound what a connection holds back.
	corkedBytes = 128 << 10
	corkedTime  = 3 * time.Millisecond
)

// A corkable is a connection, below TLS, that can gather writes. net/http sends an HTTP/2 answer's
// headers, body and end in a system call each. With the first two corked, the end takes them along.
type corkable struct {
	net.Conn
	corks atomic.Int32

	mu   sync.Mutex
	held *[]byte
	// overdue sends what is held if no write comes for it, as when the client's window is full.
	overdue *time.Timer
	failure error
}

var corkBuffers = sync.Pool{New: func() any { return new([]byte) }}

type corkableListener struct{ net.Listener }

func (l corkableListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &corkable{Conn: conn}, nil
}

type corkableKey struct{}

func withCorkable(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, corkableKey{}, conn.(*tls.Conn).NetConn())
}

// corkableOf returns the connection of a request whose answer is sure to be followed soon by its end, or nil.
func corkableOf(r *request.Request) *corkable {
	if r.ProtoMajor != 2 || r.LongRunning() {
		return nil
	}
	conn, _ := r.Context().Value(corkableKey{}).(*corkable)
	return conn
}

// cork holds writes back, until the first one after uncork.
func (c *corkable) cork()   { c.corks.Add(1) }
func (c *corkable) uncork() { c.corks.Add(-1) }

func (c *corkable) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	corked := c.corks.Load() > 0
	switch {
	case c.failure != nil:
		return 0, c.failure
	case c.held == nil && !corked:
		return c.Conn.Write(data)
	case c.held == nil:
		c.hold()
	}
	if *c.held = append(*c.held, data...); !corked || len(*c.held) >= corkedBytes {
		if c.release(); c.failure != nil {
			return 0, c.failure
		}
	}
	return len(data), nil
}

func (c *corkable) hold() {
	if c.held = corkBuffers.Get().(*[]byte); c.overdue != nil {
		c.overdue.Reset(corkedTime)
		return
	}
	c.overdue = time.AfterFunc(corkedTime, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.held != nil {
			c.release()
		}
	})
}

func (c *corkable) release() {
	c.overdue.Stop()
	_, c.failure = c.Conn.Write(*c.held)
	*c.held = (*c.held)[:0]
	corkBuffers.Put(c.held)
	c.held = nil
}
