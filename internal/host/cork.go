package host

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// corkedBytes and corkedTime bound what a connection holds back. The bytes are within HTTP/2's least usual window.
	corkedBytes = 48 << 10
	corkedTime  = 3 * time.Millisecond
)

// A corkable is a connection, below TLS, that can gather writes. net/http makes a system call for
// an HTTP/2 answer's headers, two for each full frame of its body, and one for its end.
type corkable struct {
	net.Conn
	corks atomic.Int32
	// another says that the next write is sure to be followed at once.
	another atomic.Bool
	// overdue sends what is held if no write comes for it, as when the client's window is full.
	overdue *time.Timer

	mu      sync.Mutex
	held    *[]byte
	failure error
}

var corkBuffers = sync.Pool{New: func() any { return new([]byte) }}

type corkableListener struct{ net.Listener }

func (l corkableListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &corkable{Conn: &lazyDeadlineConn{Conn: newSocket(conn)}}
	c.overdue = time.AfterFunc(time.Hour, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.held != nil {
			c.release()
		}
	})
	c.overdue.Stop()
	return c, nil
}

type corkableKey struct{}

func withCorkable(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, corkableKey{}, conn.(*tls.Conn).NetConn())
}

// cork holds writes back, until the first one after uncork.
func (c *corkable) cork()   { c.corks.Add(1) }
func (c *corkable) uncork() { c.corks.Add(-1) }

// corkOnce holds the next write back, until the one after it.
func (c *corkable) corkOnce() { c.another.Store(true) }

// hasten has what is held sent now. It does not wait, since only HTTP/2's own writes can be interrupted.
func (c *corkable) hasten() {
	if c.overdue.Stop() {
		c.overdue.Reset(0)
	}
}

func (c *corkable) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	corked := c.another.Swap(false) || c.corks.Load() > 0
	switch {
	case c.failure != nil:
		return 0, c.failure
	case c.held == nil && !corked:
		return c.Conn.Write(data)
	case c.held == nil:
		c.held = corkBuffers.Get().(*[]byte)
		c.overdue.Reset(corkedTime)
	}
	*c.held = append(*c.held, data...)
	if !corked || len(*c.held) >= corkedBytes {
		c.release()
		if c.failure != nil {
			return 0, c.failure
		}
	}
	return len(data), nil
}

func (c *corkable) release() {
	c.overdue.Stop()
	_, c.failure = c.Conn.Write(*c.held)
	*c.held = (*c.held)[:0]
	corkBuffers.Put(c.held)
	c.held = nil
}
