package host

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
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
	c := &corkable{Conn: conn}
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

// corking returns a writer that corks an HTTP/2 request's connection during each write.
// In HTTP/1.1 no write need follow the body, so nothing would send what is held.
func corking(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
	if r.ProtoMajor != 2 {
		return w
	}
	return &corkingWriter{ResponseWriter: w, conn: r.Context().Value(corkableKey{}).(*corkable)}
}

type corkingWriter struct {
	http.ResponseWriter
	conn *corkable
}

func (w *corkingWriter) Write(data []byte) (int, error) {
	w.conn.cork()
	defer w.conn.uncork()
	return w.ResponseWriter.Write(data)
}

// FlushError and Unwrap are for http.ResponseController.
func (w *corkingWriter) FlushError() error {
	defer w.conn.hasten()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *corkingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// cork holds writes back, until the first one after uncork.
func (c *corkable) cork()   { c.corks.Add(1) }
func (c *corkable) uncork() { c.corks.Add(-1) }

// hasten has what is held sent now. It does not wait, since only HTTP/2's own writes can be interrupted.
func (c *corkable) hasten() {
	if c.overdue.Stop() {
		c.overdue.Reset(0)
	}
}

func (c *corkable) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	corked := c.corks.Load() > 0
	switch {
	case c.failure != nil:
		return 0, c.failure
	case c.held == nil && !corked:
		return c.send(data)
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

// send has a connection end with a reset once a write has timed out. After a plain close the kernel would
// keep the unread bytes, and the client would learn of the end only after them, at the pace of TCP's retries.
func (c *corkable) send(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	if tcp, ok := c.Conn.(*net.TCPConn); ok && errors.Is(err, os.ErrDeadlineExceeded) {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
	return n, err
}

func (c *corkable) release() {
	c.overdue.Stop()
	_, c.failure = c.send(*c.held)
	*c.held = (*c.held)[:0]
	corkBuffers.Put(c.held)
	c.held = nil
}
