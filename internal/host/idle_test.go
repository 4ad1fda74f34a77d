package host

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keelson/keelson/internal/config"
)

// A pipeListener accepts the far end of each pipe that it dials.
type pipeListener struct {
	accepted chan net.Conn
	dials    int
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	l.dials++
	l.accepted <- far
	return near, nil
}

func (l *pipeListener) Accept() (net.Conn, error) {
	conn, open := <-l.accepted
	if !open {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (l *pipeListener) Close() error {
	close(l.accepted)
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestAnIdleConnectionIsClosedAfter90Seconds(t *testing.T) {
	for _, major := range []int{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			var protocols http.Protocols
			protocols.SetHTTP1(major == 1)
			protocols.SetUnencryptedHTTP2(major == 2)
			server := newHTTPServer(config.HTTP{}, nil, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), slog.New(slog.DiscardHandler))
			server.Protocols, server.ConnContext = &protocols, nil // which expects TLS
			listener := &pipeListener{accepted: make(chan net.Conn)}
			go func() { _ = server.Serve(listener) }() // it ends with Close
			defer server.Close()
			client := &http.Client{Transport: &http.Transport{DialContext: listener.dial, Protocols: &protocols}}

			for _, step := range []struct {
				idle  time.Duration
				dials int
			}{{0, 1}, {89 * time.Second, 1}, {89 * time.Second, 1}, {92 * time.Second, 2}} {
				time.Sleep(step.idle)
				response, err := client.Get("http://pipe.invalid/")
				if err != nil {
					t.Fatal(err)
				}
				response.Body.Close()
				if response.ProtoMajor != major || listener.dials != step.dials {
					t.Errorf("after %s, an answer in %s came on connection %d, want %d", step.idle, response.Proto, listener.dials, step.dials)
				}
			}
		})
	}
}
