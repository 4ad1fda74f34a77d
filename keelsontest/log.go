package keelsontest

import (
	"strings"
	"sync"
	"testing"
)

// A testLog writes to a test until it is closed, since a test that has ended panics if written to.
type testLog struct {
	mu sync.Mutex
	t  testing.TB
}

func (l *testLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.t != nil {
		l.t.Log(strings.TrimSuffix(string(line), "\n"))
	}
	return len(line), nil
}

func (l *testLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.t = nil
}

// fail reports a mistake in a call that takes no test. Without a test of the server's own to fail, it panics.
func (l *testLog) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.t == nil {
		panic("keelsontest: " + err.Error())
	}
	l.t.Helper()
	l.t.Errorf("keelsontest: %v", err)
}
