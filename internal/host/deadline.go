package host

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// A lazyDeadlineConn is a connection whose write deadline costs next to nothing to put off or to lift, as HTTP/2 does around
// every write. The socket keeps the earliest deadline, and a write that meets it too soon moves it and goes on.
type lazyDeadlineConn struct {
	net.Conn

	mu sync.Mutex
	// armed is the socket's deadline, which is never later than wanted. The zero time is the latest.
	wanted, armed time.Time
}

func (c *lazyDeadlineConn) SetDeadline(deadline time.Time) error {
	return errors.Join(c.SetReadDeadline(deadline), c.SetWriteDeadline(deadline))
}

func (c *lazyDeadlineConn) SetWriteDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted = deadline
	if deadline.IsZero() || !c.armed.IsZero() && !deadline.Before(c.armed) {
		return nil
	}
	c.armed = deadline
	return c.Conn.SetWriteDeadline(deadline)
}

// Write has the connection end with a reset once it has timed out. After a plain close the kernel would
// keep the unread bytes, and the client would learn of the end only after them, at the pace of TCP's retries.
func (c *lazyDeadlineConn) Write(data []byte) (written int, _ error) {
	for {
		n, err := c.Conn.Write(data[written:])
		written += n
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
		if c.putOff() {
			continue
		}
		if tcp, ok := c.Conn.(interface{ SetLinger(int) error }); ok {
			_ = tcp.SetLinger(0) // fails only if it is closed already
		}
		return written, err
	}
}

// putOff gives the socket the wanted deadline, and reports whether that differed.
func (c *lazyDeadlineConn) putOff() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.armed.Equal(c.wanted) {
		return false
	}
	c.armed = c.wanted
	return c.Conn.SetWriteDeadline(c.wanted) == nil
}
