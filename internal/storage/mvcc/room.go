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
	space := &q.room.space
	if space.Limit == 0 {
		return nil
	}
	var growth int64
	creates := false
	for _, event := range events {
		growth += int64(q.store.packer.Growth(event.Prev.body(), event.Entry.body()))
		if event.Prev == nil {
			growth, creates = growth+entryOverhead, true
		}
	}
	plainGrowth := plainGrowthOf(events)
	var leeway int64
	if !creates && plainGrowth <= smallGrowth {
		leeway = space.Limit / 2
	}
	if space.Quota > 0 && plainGrowth > 0 && q.plainBytes+plainGrowth > space.Quota+leeway {
		return fmt.Errorf("%w: %s", errNoRoom, space.QuotaCause)
	}
	if growth > 0 && growth > q.room.bytes+leeway {
		return fmt.Errorf("%w: %s", errNoRoom, space.Cause)
	}
	q.plainBytes += plainGrowth
	q.open.plainGrowth += plainGrowth
	q.room.bytes -= max(0, growth)
	q.open.growth += max(0, growth)
	return nil
}

func plainGrowthOf(events []*Event) (growth int64) {
	for _, event := range events {
		growth += event.Entry.plainSize() - event.Prev.plainSize()
	}
	return growth
}

// countPlainBytes returns the unpacked size of the live objects.
func (s *Store) countPlainBytes() (bytes int64) {
	entries, _ := s.All()
	for _, entry := range entries {
		bytes += entry.plainSize()
	}
	return bytes
}
