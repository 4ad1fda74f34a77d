package mvcc

import (
	"fmt"
	"math"
)

// errNoRoom is ErrNoSpace for a write that was refused before the journal saw it.
var errNoRoom = fmt.Errorf("%w", ErrNoSpace)

// A room is how much the live objects may still grow in the journal. History gives way to them.
type room struct {
	space Space
	bytes int64
}

const (
	// minJournalHistory is kept however full the journal is, since the server's own controllers read the newest events.
	minJournalHistory = 256 << 10
	// smallGrowth is what an update may add when there is no room: enough to renew a lease or to mark an object for deletion.
	smallGrowth = 512
)

// measureRoom divides the journal's space between the live objects and the history.
// It is called between appends, by the goroutine that makes them.
func (q *sequencer) measureRoom() {
	s, space := q.store, q.journal.Space()
	spare := space.Limit - space.Used + s.historyBytes.bytes.Load()
	historyLimit := int64(math.MaxInt64)
	if space.Limit > 0 {
		// A third leaves room for the pages that a copy-on-write file has partly filled, or has yet to reuse.
		historyLimit = max(minJournalHistory, space.Limit/64, spare/3)
	}
	s.journalHistoryLimit.Store(historyLimit)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.room = room{space: space, bytes: spare - space.Limit/64 - q.open.growth}
}

// claimRoom takes the room that events need, or refuses them. Deletes are never refused. The caller holds mu.
func (q *sequencer) claimRoom(events []*Event) error {
	limit := q.room.space.Limit
	if limit == 0 {
		return nil
	}
	var growth, plainGrowth int64
	creates := false
	for _, event := range events {
		growth += int64(q.store.packer.Growth(event.Prev.body(), event.Entry.body()))
		plainGrowth += event.Entry.plainSize() - event.Prev.plainSize()
		if event.Prev == nil {
			growth, creates = growth+entryOverhead, true
		}
	}
	if growth <= 0 {
		return nil
	}
	available := q.room.bytes
	if !creates && min(growth, plainGrowth) <= smallGrowth {
		available += limit / 2
	}
	if growth > available {
		return fmt.Errorf("%w: %s", errNoRoom, q.room.space.Cause)
	}
	q.room.bytes -= growth
	q.open.growth += growth
	return nil
}
