package mvcc

import (
	"math"
	"time"
)

// protectedAge is how long a collection keeps its events while another churns: what etcd gives kube-apiserver.
const protectedAge = 5 * time.Minute

// A churn measures how fast a collection's history grows: it sums the recorded bytes, each fading with its age.
type churn struct {
	bytes float64
	at    int64
}

func (c *churn) add(bytes int64, now time.Time) {
	c.bytes, c.at = c.rate(now)+float64(bytes), now.UnixNano()
}

func (c *churn) rate(now time.Time) float64 {
	age := max(0, now.UnixNano()-c.at)
	return c.bytes * math.Exp(-float64(age)/float64(time.Minute))
}

// historyLimit returns the bytes that the store's history may take now.
func (s *Store) historyLimit() int64 {
	allowance := s.historyBytes.allowance(s.options.Budget.HistoryLimit())
	return min(int64(s.options.HistoryBytes), allowance, s.journalHistoryLimit.Load())
}

// enforceHistoryLimit trims the history until it fits.
func (t *transaction) enforceHistoryLimit() {
	s := t.store
	limit := s.historyLimit()
	if s.historyBytes.bytes.Load() <= limit {
		return
	}
	// Choosing looks at every collection, so each choice frees enough for many writes.
	step := min(limit/64, 256<<10)
	now := s.options.Now()
	for s.historyBytes.bytes.Load() > limit {
		victim, onlyOld := t.chooseVictim(limit, now)
		if victim == nil {
			break
		}
		until := victim.trimmedBytes + max(step, (s.historyBytes.bytes.Load()-limit)/16)
		t.trim(victim, func(e *Event) bool { return e.offset <= until && (!onlyOld || isOld(e, now)) })
	}
	t.noteOldestEvent()
}

func isOld(e *Event, now time.Time) bool { return now.Sub(e.Time) > protectedAge }

// chooseVictim returns the collection that is to lose its oldest events, and whether it loses
// only those past protectedAge. It is the first of these that exists:
//
//  1. the one that churns most, if it holds more than half of the limit;
//  2. the largest that has events past protectedAge;
//  3. the one that churns most among those that hold more than an eighth of the limit;
//  4. the largest.
//
// So a churning collection keeps its newest events, which the server's own controllers are about to read,
// and a quiet one loses recent events only if the quiet ones together are too much.
func (t *transaction) chooseVictim(limit int64, now time.Time) (victim *collection, onlyOld bool) {
	var busiest, busiestLarge, largest, largestOld *collection
	busier := func(best, c *collection) *collection {
		if best == nil || c.churn.rate(now) > best.churn.rate(now) {
			return c
		}
		return best
	}
	larger := func(best, c *collection) *collection {
		if best == nil || c.historyBytes() > best.historyBytes() {
			return c
		}
		return best
	}
	for _, c := range t.collections.all() {
		if c.history.len() == 0 {
			continue
		}
		busiest, largest = busier(busiest, c), larger(largest, c)
		if isOld(c.oldest(), now) {
			largestOld = larger(largestOld, c)
		}
		if c.historyBytes() > limit/8 {
			busiestLarge = busier(busiestLarge, c)
		}
	}
	switch {
	case busiest != nil && busiest.historyBytes() > limit/2:
		return busiest, false
	case largestOld != nil:
		return largestOld, true
	case busiestLarge != nil:
		return busiestLarge, false
	}
	return largest, false
}

// expireHistory drops the events past HistoryAge, and the collections that are then
// left with nothing, such as those of deleted CustomResourceDefinitions.
func (t *transaction) expireHistory(now time.Time) {
	expired := func(at time.Time) bool { return now.Sub(at) > t.store.options.HistoryAge }
	for _, c := range t.collections.all() {
		t.trim(c, func(e *Event) bool { return expired(e.Time) })
	}
	oldest := t.oldestRevision()
	for name, c := range t.collections.all() {
		// Its watermark passes to the whole store, which must cost no other collection an event.
		if c.entries.len() > 0 || c.trimmedRevision >= oldest || c.history.len() > 0 || !expired(c.trimmedAt) {
			continue
		}
		t.collections = t.collections.without(name)
		t.removedRevision = max(t.removedRevision, c.trimmedRevision)
		t.compactRevision = max(t.compactRevision, c.trimmedRevision)
		t.store.noteCompaction(compaction{kind: removedCollection, collection: name, revision: c.trimmedRevision})
	}
	t.noteOldestEvent()
}

// oldestRevision returns that of the oldest event in any history, or the next revision if there is none.
func (s *state) oldestRevision() int64 {
	oldest := s.revision + 1
	for _, c := range s.collections.all() {
		if c.history.len() > 0 {
			oldest = min(oldest, c.oldest().Revision)
		}
	}
	return oldest
}

// noteOldestEvent moves the journal's Forgotten, if the transaction has trimmed anything.
func (t *transaction) noteOldestEvent() {
	if len(t.trimmed) > 0 && t.store.options.Journal != nil {
		t.store.noteCompaction(compaction{kind: forgottenUpTo, revision: min(t.oldestRevision()-1, t.trimmedRevision)})
	}
}
