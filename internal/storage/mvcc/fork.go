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
	s.writeMu.Lock() // cloning a btree changes it
	origin, expiries, count := s.current.Load(), s.expiries.Clone(), s.objects.Load()
	s.writeMu.Unlock()

	collections := make(map[string]*collection, origin.collections.len())
	for name, c := range origin.collections.all() {
		collections[name] = &collection{name: name, objects: c.objects, changed: c.changed, trimmedRevision: c.changed, readCache: &readCache{}}
	}
	options := s.options
	options.Now = now
	fork := newStore(options, &state{
		revision: origin.revision, collections: buildTree(collections),
		compactRevision: origin.compactRevision, removedRevision: origin.removedRevision, trimmedRevision: origin.revision,
	}, expiries)
	fork.objects.Store(count)
	fork.sequencer = startSequencer(fork, nil, Watermarks{})
	return fork, nil
}

// CompactAll puts every revision so far out of reach, the latest too, by moving on to one
// that has no write. It is for the memory store.
func (s *Store) CompactAll() {
	q := s.sequencer
	q.mu.Lock()
	defer q.mu.Unlock()
	q.revision++
	t := s.begin()
	t.revision = q.revision
	t.compact(q.revision)
	t.publish()
}
