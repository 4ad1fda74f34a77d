package keelsontest

import (
	"context"
	"net"

	"google.golang.org/grpc/test/bufconn"

	"github.com/keelson/keelson/internal/testmode"
)

// A memoryListener carries connections within the process. They block only in ways that testing/synctest knows of.
type memoryListener struct{ *bufconn.Listener }

func newMemoryListener() *memoryListener { return &memoryListener{bufconn.Listen(64 << 10)} }

// memoryAddress stands for an Env's own listener, and is never dialed on the network.
func memoryAddress() *net.TCPAddr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 2} }

func (l *memoryListener) Addr() net.Addr { return memoryAddress() }

func (l *memoryListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return memoryConn{conn}, nil
}

// A memoryConn has addresses that the server can parse.
type memoryConn struct{ net.Conn }

func (memoryConn) LocalAddr() net.Addr  { return memoryAddress() }
func (memoryConn) RemoteAddr() net.Addr { return memoryAddress() }

// dial makes the server's outgoing connections, and those of an in-memory server's clients.
func (e *Env) dial(ctx context.Context, network, address string) (net.Conn, error) {
	switch {
	case address == testmode.WebhookAddress:
		return e.webhooks.dial(ctx)
	case e.memory != nil && address == memoryAddress().String():
		return e.memory.DialContext(ctx)
	}
	return (&net.Dialer{}).DialContext(ctx, network, address)
}
