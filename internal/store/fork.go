package store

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
		options:     s.options,
		renditions:  &renditionCache{limit: s.options.CacheBytes, origin: s.renditions, inherited: s.Revision()},
		collections: make(map[string]*collection, len(s.collections)),
		floor:       s.floor,
		trimmed:     s.Revision(),
		expiries:    s.expiries.Clone(),
	}
	fork.options.Now = now
	fork.revision.Store(s.Revision())
	for name, c := range s.collections {
		twin := &collection{entries: c.entries.Clone(), faults: c.faults, floor: c.changed.Load()}
		twin.changed.Store(twin.floor)
		fork.collections[name] = twin
	}
	fork.sequencer = startSequencer(fork, nil, Marks{})
	return fork, nil
}

// owner returns the cache of the store that wrote an entry. One lock must guard an entry's renditions, whichever fork reads it.
func (c *renditionCache) owner(e *Entry) *renditionCache {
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
	s.floor = q.revision
	s.advance(q.revision)
}
