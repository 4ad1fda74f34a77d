package mvcc

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/btree"
)

var (
	// ErrConflict reports that a key is not at the revision that a write expected.
	ErrConflict = errors.New("the key has changed")
	// ErrCompacted reports a revision older than the history.
	ErrCompacted = errors.New("the revision has been compacted")
	// ErrClosed reports a write to a closed store.
	ErrClosed = errors.New("the store is closed")
)

// Options configure a Store. The zero value is the memory store.
type Options struct {
	// Journal makes the store durable. The store closes it.
	Journal Journal
	// Remote, in place of a Journal, makes the store a replica. The store closes it.
	Remote Remote
	// StorageFormat, if set, returns the Form that a write to a collection would get now, or why there can be none.
	StorageFormat func(collection string) (string, error)
	// Now is the clock. The default is time.Now.
	Now func() time.Time
	// HistoryBytes and HistoryAge bound past revisions. The defaults are 128 MiB and one hour.
	HistoryBytes int
	HistoryAge   time.Duration
	// CacheBytes bounds renditions. The default is 256 MiB.
	CacheBytes int
	// BacklogBytes is how far a watcher may fall behind. The default is 32 MiB.
	BacklogBytes int
}

// A Store is an index and the sequencer that writes to it. It is safe for concurrent use.
type Store struct {
	options   Options
	encodings *encodingCache
	sequencer *sequencer

	// revision is the last one published. It moves after the watchers have been told.
	revision atomic.Int64

	mu          sync.RWMutex
	collections map[string]*collection
	// compactRevision is that of a collection that has no later one of its own.
	compactRevision int64
	history         []*Event
	historyBytes    int
	// trimmed is the revision of the last event that left the history, and trimmedAt its time, if that is known.
	trimmed   int64
	trimmedAt time.Time
	// forgotten are events that have left the history and are still in the journal.
	forgotten []*Event
	expiries  *btree.BTreeG[expiry]
	// advanced, if anyone waits, is closed when the revision moves.
	advanced chan struct{}
}

// firstRevision is that of an empty store. To clients, 0 means "any".
const firstRevision = 1

// Open returns a store with what the journal holds, if there is one.
func Open(options Options) (*Store, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	options.HistoryBytes = cmp.Or(options.HistoryBytes, 128<<20)
	options.HistoryAge = cmp.Or(options.HistoryAge, time.Hour)
	options.CacheBytes = cmp.Or(options.CacheBytes, 256<<20)
	options.BacklogBytes = cmp.Or(options.BacklogBytes, 32<<20)
	s := &Store{
		options:     options,
		encodings:   &encodingCache{limit: options.CacheBytes},
		collections: map[string]*collection{},
		expiries:    btree.NewG(treeDegree, expiry.before),
	}
	s.revision.Store(firstRevision)
	var marks Watermarks
	if options.Journal != nil {
		var err error
		if marks, err = s.replay(options.Journal); err != nil {
			return nil, errors.Join(err, options.Journal.Close())
		}
	}
	s.sequencer = startSequencer(s, options.Journal, marks)
	if options.Remote != nil {
		if err := options.Remote.Follow(Replica{s}); err != nil {
			return nil, errors.Join(err, options.Remote.Close())
		}
	}
	return s, nil
}

// Close finishes the writes in progress and closes the journal.
func (s *Store) Close() error {
	if s.options.Remote != nil {
		return s.options.Remote.Close()
	}
	return s.sequencer.close()
}

// Err returns why the store refuses writes, or nil.
func (s *Store) Err() error { return s.sequencer.err() }

// Revision returns the latest revision.
func (s *Store) Revision() int64 { return s.revision.Load() }

// Changed returns a counter of a collection's changes: the revision of its last write.
// It is the same for the life of the store, so it can be kept and read without a lock.
func (s *Store) Changed(collection string) *atomic.Int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &s.collection(collection).changed
}

// Get returns the latest entry with the key, or nil.
func (s *Store) Get(collection, key string) *Entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if c := s.collections[collection]; c != nil {
		return c.get(key)
	}
	return nil
}

// Stale reports whether an entry would be held in another form if it were written again.
func (s *Store) Stale(collection string, entry *Entry) bool {
	form, err := s.storageFormatOf(collection)
	return err == nil && form != entry.StorageFormat
}

func (s *Store) storageFormatOf(collection string) (string, error) {
	if s.options.StorageFormat == nil {
		return "", nil
	}
	return s.options.StorageFormat(collection)
}

// Count returns how many objects a collection has.
func (s *Store) Count(collection string) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if c := s.collections[collection]; c != nil {
		return c.entries.Len()
	}
	return 0
}

// Advanced returns a channel that is closed once the store is past a revision, or earlier if it is not there yet.
func (s *Store) Advanced(past int64) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Revision() > past {
		closed := make(chan struct{})
		close(closed)
		return closed
	}
	if s.advanced == nil {
		s.advanced = make(chan struct{})
	}
	return s.advanced
}

// Await returns once the store has reached the revision, or ctx has ended.
func (s *Store) Await(ctx context.Context, revision int64) error {
	for s.Revision() < revision {
		select {
		case <-s.Advanced(revision - 1):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// collection returns the named collection, which it makes if need be. The caller holds mu.
func (s *Store) collection(name string) *collection {
	c := s.collections[name]
	if c == nil {
		c = &collection{entries: btree.NewG(treeDegree, itemBefore)}
		s.collections[name] = c
	}
	return c
}

// publish makes events visible.
func (s *Store) publish(events []*Event) {
	if len(events) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range events {
		s.addEvent(s.collection(event.Collection), event)
	}
	s.advance(events[len(events)-1].Revision)
}

// addEvent takes an event into the index and the history, and tells the watchers. The caller holds mu.
func (s *Store) addEvent(c *collection, event *Event) {
	s.apply(c, event)
	s.record(c, event)
	c.notify(event)
}

// advance moves the revision, once all events up to it are admitted. The caller holds mu.
func (s *Store) advance(revision int64) {
	s.trim(func(*Event) bool { return s.historyBytes > s.options.HistoryBytes })
	s.revision.Store(revision)
	if s.advanced != nil {
		close(s.advanced)
		s.advanced = nil
	}
}

func (s *Store) apply(c *collection, event *Event) {
	c.apply(event)
	s.encodings.release(event.Prev)
	if event.Prev != nil && event.Prev.Expires != 0 {
		s.expiries.Delete(expiry{event.Collection, event.Prev})
	}
	if event.Entry != nil && event.Entry.Expires != 0 {
		s.expiries.ReplaceOrInsert(expiry{event.Collection, event.Entry})
	}
}
