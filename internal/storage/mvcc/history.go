package mvcc

import (
	"errors"
	"maps"
	"slices"
	"sort"
)

// record adds an event to the history. The caller holds mu.
func (s *Store) record(c *collection, event *Event) {
	c.history = append(c.history, event)
	s.history = append(s.history, event)
	s.historyBytes += event.retained()
}

// trim forgets the oldest events while stale says so. The caller holds mu.
func (s *Store) trim(stale func(oldest *Event) bool) {
	for len(s.history) > 0 && stale(s.history[0]) {
		event := s.history[0]
		c := s.collections[event.Collection]
		s.history[0], c.history[0] = nil, nil
		s.history, c.history = s.history[1:], c.history[1:]
		s.historyBytes -= event.retained()
		c.compactRevision, s.trimmed, s.trimmedAt = event.Revision, event.Revision, event.Time
		c.snapshots = slices.DeleteFunc(c.snapshots, func(kept snapshot) bool { return kept.last < c.compactRevision })
		s.encodings.release(event.Prev)
		s.encodings.release(event.deletedObject.Load())
		if s.options.Journal != nil {
			s.forgotten = append(s.forgotten, event)
		}
	}
}

// compactRevisionOf returns the oldest revision at which c can be read. A quiet
// collection's is far older than the history, which spares its clients a relist.
func (s *Store) compactRevisionOf(c *collection) int64 {
	return max(s.compactRevision, c.compactRevision)
}

// CompactRevision returns the oldest revision at which a collection can be read or watched.
func (s *Store) CompactRevision(collection string) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.compactRevisionOf(s.collection(collection))
}

// Since returns the events of all collections after a revision, and the revision
// that they lead to. complete is false if the history no longer has them all.
func (s *Store) Since(after int64) (events []*Event, revision int64, complete bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if after < max(s.compactRevision, s.trimmed) {
		return nil, s.Revision(), false
	}
	first := sort.Search(len(s.history), func(i int) bool { return s.history[i].Revision > after })
	return slices.Clone(s.history[first:]), s.Revision(), true
}

// Compact forgets all history up to a revision, in every collection. Reads of older revisions then fail.
func (s *Store) Compact(revision int64) {
	s.mu.Lock()
	revision = min(revision, s.Revision())
	s.trim(func(oldest *Event) bool { return oldest.Revision <= revision })
	s.compactRevision = max(s.compactRevision, revision)
	s.mu.Unlock()
	s.sequencer.nudge()
}

// An expiry is an entry that has a time to live.
type expiry struct {
	collection string
	entry      *Entry
}

func (a expiry) before(b expiry) bool {
	if a.entry.Expires != b.entry.Expires {
		return a.entry.Expires < b.entry.Expires
	}
	return a.entry.Revision < b.entry.Revision
}

// Sweep does what the passing of time calls for: it deletes expired entries,
// and drops old history and unused indexes. The store's owner calls it every second or so.
func (s *Store) Sweep() error {
	now := s.options.Now()
	var expired []Write
	s.mu.Lock()
	s.trim(func(oldest *Event) bool { return now.Sub(oldest.Time) > s.options.HistoryAge })
	for _, c := range s.collections {
		maps.DeleteFunc(c.indexes, func(_ attribute, x *index) bool { return now.Sub(x.used) > indexIdle })
	}
	s.expiries.Ascend(func(e expiry) bool {
		due := e.entry.Expires <= now.UnixNano()
		if due {
			expired = append(expired, Write{
				Collection: e.collection, Key: e.entry.Key, Expect: e.entry.Revision, Author: Author{Verb: "expire"},
			})
		}
		return due
	})
	s.mu.Unlock()
	s.sequencer.nudge()

	for batch := range slices.Chunk(expired, 256) {
		// A conflict means that an entry was renewed. The others wait for the next sweep.
		if _, err := s.Commit(batch...); err != nil && !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return nil
}
