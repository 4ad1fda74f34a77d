package host

import (
	"bytes"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// A wire is a listener with one connection, which notes its writes.
type wire struct {
	net.Listener
	writes chan []byte
	err    error
}

type wireConn struct {
	net.Conn
	*wire
}

func (w *wire) Accept() (net.Conn, error) { return wireConn{wire: w}, nil }

func (c wireConn) Close() error { return nil }

func (c wireConn) Write(data []byte) (int, error) {
	c.writes <- bytes.Clone(data)
	return len(data), c.err
}

func TestCorkGathersWritesAndLosesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &wire{writes: make(chan []byte, 16)}
		accepted, _ := corkableListener{w}.Accept()
		conn := accepted.(*corkable)
		write := func(texts ...string) {
			for _, text := range texts {
				if n, err := conn.Write([]byte(text)); n != len(text) || err != nil {
					t.Fatalf("a write of %d bytes returns %d, %v", len(text), n, err)
				}
			}
		}
		sent := func(when string, want ...string) {
			t.Helper()
			synctest.Wait()
			if len(w.writes) != len(want) {
				t.Fatalf("%s, there are %d writes, want %d", when, len(w.writes), len(want))
			}
			for _, text := range want {
				if got := <-w.writes; string(got) != text {
					t.Fatalf("%s, %.20q is sent, want %.20q", when, got, text)
				}
			}
		}
		write("a", "b")
		sent("with no cork", "a", "b")

		conn.cork()
		write("head", "body")
		conn.uncork()
		sent("before the end")
		write("end")
		sent("with the end", "headbodyend")

		conn.corkOnce()
		write("head", "small body", "next")
		sent("corked once", "headsmall body", "next")

		update := string(make([]byte, updateBytes))
		write(update)
		sent("with no upload", update)
		conn.uploads.Add(1)
		write("other", update)
		sent("during an upload", "other")
		write(update)
		sent("with a second update", update+update)
		write(update)
		time.Sleep(corkedTime)
		sent("with no response in time", update)
		write(update)
		conn.cork()
		write("head")
		conn.uncork()
		write("end")
		sent("with a response", update+"headend")
		conn.uploads.Add(-1)

		conn.cork()
		write("waits")
		time.Sleep(corkedTime)
		sent("in time", "waits")
		write("small")
		time.Sleep(bulkTime)
		sent("too soon")
		conn.bulk.Add(1)
		write("large")
		time.Sleep(bulkTime)
		sent("during a large response", "smalllarge")
		conn.bulk.Add(-1)
		write("event")
		conn.hasten()
		sent("hastened", "event")
		large := string(make([]byte, corkedBytes))
		write("a", large)
		sent("when full", "a"+large)

		w.err = errors.New("broken")
		write("held")
		time.Sleep(corkedTime)
		sent("to a broken connection", "held")
		if _, err := conn.Write([]byte("more")); !errors.Is(err, w.err) {
			t.Errorf("after held bytes were lost, a write returns %v", err)
		}
	})
}
