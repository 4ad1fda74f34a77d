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
	// The time is for a write that never comes: on a busy server, those of one response are milliseconds apart.
	corkedBytes = 56 << 10
	corkedTime  = 30 * time.Millisecond
	// bulkTime takes its place while a large response is written, which may well be waiting for the client to read what is held.
	bulkTime = 3 * time.Millisecond
	// updateBytes is the size of a TLS 1.3 record with one WINDOW_UPDATE.
	updateBytes = 35
)

// A corkable is a connection, below TLS, that can gather writes. net/http makes a system call for
// an HTTP/2 answer's headers, two for each full frame of its body, and one for its end.
type corkable struct {
	net.Conn
	// corks counts the responses that are being written, and bulk those of them that are large.
	corks, bulk atomic.Int32
	// another says that the next write is sure to be followed at once.
	another atomic.Bool
	// uploads counts the requests in progress that have a small body. To read one gives the client room
	// for more, of which it has plenty, so that news can go with the response.
	uploads atomic.Int32
	// overdue sends what is held if no write comes for it, as when the client's window is full.
	overdue *time.Timer

	mu      sync.Mutex
	held    *[]byte
	failure error
	// hurried says that overdue has been set to bulkTime for what is held.
	hurried bool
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
	if c.failure != nil {
		return 0, c.failure
	}
	corked := c.another.Swap(false) || c.corks.Load() > 0
	if c.held == nil {
		corked = corked || len(data) == updateBytes && c.uploads.Load() > 0
		if !corked {
			return c.Conn.Write(data)
		}
		c.held, c.hurried = corkBuffers.Get().(*[]byte), false
		c.overdue.Reset(corkedTime)
	}
	if !c.hurried && c.bulk.Load() > 0 {
		c.hurried = true
		c.overdue.Reset(bulkTime)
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
