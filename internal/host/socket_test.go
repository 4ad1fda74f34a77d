package host

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// net/http tells by these errors why a connection has ended.
func TestASocketFailsAsATCPConnDoes(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for name, c := range map[string]struct {
		cause func(server net.Conn, client *net.TCPConn) error
		want  error
	}{
		"end":      {func(_ net.Conn, client *net.TCPConn) error { return client.Close() }, io.EOF},
		"deadline": {func(server net.Conn, _ *net.TCPConn) error { return server.SetReadDeadline(time.Now()) }, os.ErrDeadlineExceeded},
		"close":    {func(server net.Conn, _ *net.TCPConn) error { return server.Close() }, net.ErrClosed},
		"reset":    {func(_ net.Conn, client *net.TCPConn) error { return errors.Join(client.SetLinger(0), client.Close()) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			client, err := net.Dial("tcp", listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			accepted, err := listener.Accept()
			if err != nil {
				t.Fatal(err)
			}
			server := newSocket(accepted)
			defer server.Close()
			if err := c.cause(server, client.(*net.TCPConn)); err != nil {
				t.Fatal(err)
			}
			n, err := server.Read(make([]byte, 8))
			failure, described := errors.AsType[*net.OpError](err)
			if n != 0 || c.want != nil && !errors.Is(err, c.want) || !errors.Is(c.want, io.EOF) && (!described || failure.Op != "read") {
				t.Errorf("a read returns %d, %v", n, err)
			}
		})
	}
}
