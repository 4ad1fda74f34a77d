package host

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func TestAConnectionIsResetAfterAWriteTimesOut(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	conn, err := corkableListener{listener}.Accept()
	if err != nil {
		t.Fatal(err)
	}
	for err = conn.SetWriteDeadline(time.Now().Add(50 * time.Millisecond)); err == nil; {
		_, err = conn.Write(make([]byte, 1<<20))
	}
	if err := errors.Join(err, conn.Close()); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal(err)
	}
	if _, err := io.Copy(io.Discard, client); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the client's reading ends with %v, want a reset", err)
	}
}
