package registry

import (
	"testing"
	"time"
)

func TestConflictPausesDoubleUpToALimit(t *testing.T) {
	var backoff conflictBackoff
	for i, want := range []time.Duration{0, time.Millisecond, 2 * time.Millisecond, 4 * time.Millisecond} {
		if got := backoff.pause(); got != want {
			t.Errorf("conflict %d pauses for %v, want %v", i+1, got, want)
		}
	}
	for range 100 {
		backoff.pause()
	}
	if got := backoff.pause(); got != maxConflictPause {
		t.Errorf("after many conflicts the pause is %v", got)
	}
}
