package host

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyTheLastWriteDeadlineCounts(t *testing.T) {
	const never = 0
	for name, c := range map[string]struct {
		first, last time.Duration
		timesOut    bool
	}{
		"put off":            {time.Second, time.Hour, false},
		"put off too little": {time.Second, 2 * time.Second, true},
		"lifted":             {time.Second, never, false},
		"lifted once past":   {-time.Second, never, false},
		"brought forward":    {time.Hour, time.Second, true},
		"set late":           {never, time.Second, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				conn := &lazyDeadlineConn{Conn: near}
				set := func(after time.Duration) {
					var deadline time.Time
					if after != never {
						deadline = time.Now().Add(after)
					}
					if err := conn.SetDeadline(deadline); err != nil {
						t.Error(err)
					}
				}
				received := make(chan string)
				set(c.first)
				if c.first < 0 {
					set(c.last)
				}
				go func() {
					head := make([]byte, 2)
					_, _ = io.ReadFull(far, head) // what it read is checked
					set(c.last)
					time.Sleep(time.Minute)
					rest, _ := io.ReadAll(far)
					received <- string(head) + string(rest)
				}()
				n, err := conn.Write([]byte("whole"))
				if errors.Is(err, os.ErrDeadlineExceeded) != c.timesOut || (n == len("whole")) == c.timesOut {
					t.Errorf("the write returns %d, %v", n, err)
				}
				if err := conn.Close(); err != nil {
					t.Error(err)
				}
				if got := <-received; got != "whole"[:n] {
					t.Errorf("%q arrives of the %d bytes written", got, n)
				}
			})
		})
	}
}
