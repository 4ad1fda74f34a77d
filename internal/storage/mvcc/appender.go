package mvcc

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// An appender is the sequencer's goroutine, the only one that calls the journal.
type appender struct {
	*sequencer
	// marks are the journal's own, and compactions what it has yet to learn.
	marks       Watermarks
	compactions []compaction
	// failure is what has left the journal in doubt.
	failure error
}

// maxCompactions bounds the steps in one batch, so that dropping much history holds up no write for long.
const maxCompactions = 4096

func (a *appender) run() {
	defer close(a.stopped)
	for last, crowd := false, 0; !last; {
		<-a.wake
		a.linger(crowd)
		a.mu.Lock()
		current := a.open
		a.open, last = newGroup(), a.closed
		a.mu.Unlock()
		// A wake-up may find no writer, and one straggler does not mean that the others are gone.
		if current.writers > 0 {
			crowd = max(current.writers, crowd/2)
		}
		a.finish(current)
		behind := len(a.compactions) > 0 && a.failure == nil && a.full.Load() == nil
		switch {
		case last && behind:
			_ = a.appendCompactions() // the next start drops that history again
		case !last && (a.shrink() || behind):
			a.nudge()
		}
	}
}

// finish makes a group durable and visible, and tells its writers.
func (a *appender) finish(g *group) {
	a.compactions = append(a.compactions, a.store.takeCompactions()...)
	g.err = a.failure
	if a.failure != nil {
		a.compactions = nil
	} else if len(g.events) > 0 || len(a.compactions) > 0 || a.full.Load() != nil {
		g.err = a.appendMakingRoom(g.events)
	}
	if a.failure == nil {
		a.watched(a.measureRoom)
	}
	if g.err == nil {
		a.store.publish(g.events)
	}
	a.mu.Lock()
	if g.err != nil {
		a.plainBytes -= g.plainGrowth
	}
	for _, event := range g.events {
		delete(a.pending, location{event.Collection, event.Key()})
	}
	a.mu.Unlock()
	close(g.done)
}

// appendMakingRoom appends events. If the disk is full it drops history, half of it at a time, and tries again.
func (a *appender) appendMakingRoom(events []*Event) error {
	err := a.append(events, max(maxCompactions, 4*len(events)))
	// A delete is the way out of a full disk, so it is worth the last of the history.
	keep := int64(minJournalHistory)
	if slices.ContainsFunc(events, func(e *Event) bool { return e.Entry == nil }) {
		keep = 0
	}
	for errors.Is(err, ErrNoSpace) {
		pending := len(a.compactions)
		// Dropping records takes a little space too. If there is none even for that, the history is better kept.
		if stuck := a.appendCompactions(); stuck != nil {
			a.full.Store(&stuck)
			return stuck
		}
		if pending == 0 && !a.halveHistory(keep) {
			break
		}
		if pending > 0 {
			err = a.append(events, 0)
		}
	}
	a.full.Store(nil)
	return err
}

// appendCompactions gives the journal all that it has yet to learn, in batches as small as a full disk needs.
func (a *appender) appendCompactions() error {
	for size := maxCompactions; ; {
		err := a.append(nil, size)
		switch {
		case err == nil && len(a.compactions) == 0:
			return nil
		case err == nil:
			size = min(2*size, maxCompactions)
		case !errors.Is(err, ErrNoSpace) || min(size, len(a.compactions)) <= 1:
			return err
		default:
			size = max(1, min(size, len(a.compactions))/8)
		}
	}
}

// halveHistory reports whether it dropped any, which it does if there is more than keep bytes.
func (a *appender) halveHistory(keep int64) bool {
	s := a.store
	held := s.historyBytes.bytes.Load()
	if held <= keep {
		return false
	}
	s.journalHistoryLimit.Store(held / 2)
	t := s.begin()
	t.publish()
	a.compactions = append(a.compactions, s.takeCompactions()...)
	return len(a.compactions) > 0
}

// append writes one batch, with the events and up to a number of compactions.
func (a *appender) append(events []*Event, compactions int) (err error) {
	if a.failure != nil {
		return a.failure
	}
	compactions = min(compactions, len(a.compactions))
	batch := newBatch(a.marks, a.compactions[:compactions], events)
	a.watched(func() { err = a.journal.Append(batch) })
	switch {
	case errors.Is(err, ErrNoSpace):
		return err
	case err != nil:
		return a.fail(err)
	}
	a.marks, a.compactions = batch.Watermarks, a.compactions[compactions:]
	if len(a.compactions) == 0 {
		a.compactions = nil
	}
	return nil
}

// shrink reports whether the journal has more to do.
func (a *appender) shrink() (more bool) {
	if a.failure != nil {
		return false
	}
	var err error
	a.watched(func() { more, err = a.journal.Shrink() })
	if err != nil {
		_ = a.fail(err) // later writes report it
	}
	return more && err == nil
}

// fail ends all writing. After a failed fsync nobody knows what the file holds, so there is no second try.
func (a *appender) fail(cause error) error {
	a.failure = fmt.Errorf("the store refuses writes until it is restarted, because one failed: %w", cause)
	a.refusal.CompareAndSwap(nil, new(a.failure))
	return a.failure
}

// watched makes a call to the journal. While it is overdue, writers give up and new writes are refused.
func (a *appender) watched(call func()) {
	stalled := *a.stalled.Load()
	timer := time.AfterFunc(a.store.options.StallTimeout, func() { close(stalled) })
	call()
	if !timer.Stop() {
		a.stalled.Store(new(make(chan struct{})))
	}
}
