package mvcc

import (
	"errors"
	"time"
)

// Fork returns a memory store that begins with this one's objects and revision, and none of
// its history. The two share entries and tree nodes, so the cost does not grow with the objects.
func (s *Store) Fork(now func() time.Time) (*Store, error) {
	if s.options.Journal != nil || s.options.Remote != nil {
		return nil, errors.New("only the memory store can be forked")
	}
	s.mu.Lock() // cloning a tree changes it
	defer s.mu.Unlock()
	fork := &Store{
		options:         s.options,
		encodings:       &encodingCache{limit: s.options.CacheBytes, origin: s.encodings, inherited: s.Revision()},
		collections:     make(map[string]*collection, len(s.collections)),
		compactRevision: s.compactRevision,
		trimmed:         s.Revision(),
		expiries:        s.expiries.Clone(),
	}
	fork.options.Now = now
	fork.revision.Store(s.Revision())
	for name, c := range s.collections {
		twin := &collection{entries: c.entries.Clone(), unreadable: c.unreadable, compactRevision: c.changed.Load()}
		twin.changed.Store(twin.compactRevision)
		fork.collections[name] = twin
	}
	fork.sequencer = startSequencer(fork, nil, Watermarks{})
	return fork, nil
}

// owner returns the cache of the store that wrote an entry. One lock must guard an entry's renditions, whichever fork reads it.
func (c *encodingCache) owner(e *Entry) *encodingCache {
	for c.origin != nil && e.Revision != 0 && e.Revision <= c.inherited {
		c = c.origin
	}
	return c
}

// CompactAll puts every revision so far out of reach, the latest too, by moving on to one
// that has no write. It is for the memory store.
func (s *Store) CompactAll() {
	q := s.sequencer
	q.mu.Lock()
	defer q.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	q.revision++
	s.trim(func(*Event) bool { return true })
	s.compactRevision = q.revision
	s.advance(q.revision)
}
