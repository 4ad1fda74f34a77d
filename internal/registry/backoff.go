package registry

import (
	"context"
	"math/rand/v2"
	"time"
)

// A conflictBackoff spaces out the tries of a write that keeps losing races for its object.
// Without it, n writers of one object would each redo their work, and call their webhooks, n times.
type conflictBackoff struct{ conflicts int }

const (
	firstConflictPause = time.Millisecond
	maxConflictPause   = 128 * time.Millisecond
)

// pause returns the longest wait before the next try. One conflict is common, and is retried at once.
func (b *conflictBackoff) pause() time.Duration {
	b.conflicts++
	if b.conflicts == 1 {
		return 0
	}
	const maxDoublings = 16
	return min(firstConflictPause<<min(b.conflicts-2, maxDoublings), maxConflictPause)
}

// wait sleeps for a random part of the pause, or until ctx ends, which the next try then reports.
func (b *conflictBackoff) wait(ctx context.Context) {
	pause := b.pause()
	if pause == 0 {
		return
	}
	select {
	case <-time.After(rand.N(pause)):
	case <-ctx.Done():
	}
}
