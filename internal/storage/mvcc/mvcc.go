package mvcc

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/btree"

	"github.com/keelson/keelson/internal/storage/packed"
)

var (
	// ErrConflict reports that a key is not at the revision that a write expected.
	ErrConflict = errors.New("the key has changed")
	// ErrCompacted reports a revision older than the history.
	ErrCompacted = errors.New("the revision has been compacted")
	// ErrTooLarge reports that a Remote has refused a write for its size. The words are etcd's.
	ErrTooLarge = errors.New("etcdserver: request is too large")
	// ErrClosed reports a write to a closed store.
	ErrClosed = errors.New("the store is closed")
)

// Options configure a Store. The zero value is the memory store.
type Options struct {
	// Journal makes the store durable. The store closes it.
	Journal Journal
	// Remote, in place of a Journal, makes the store a replica. The store closes it.
	Remote Remote
	// Apart has, by collection, the replicas that hold what this one does not. The store closes them.
	Apart map[string]*Store
	// StorageFormat, if set, returns the format that a write to a collection would be stored in now, or why there can be none.
	StorageFormat func(collection string) (string, error)
	// Now is the clock. The default is time.Now.
	Now func() time.Time
	// Budget bounds the store's memory, together with that of its forks and of all others that have
	// the same. The default is a new one of DefaultBudgetBytes, or of twice HistoryBytes if that is more.
	Budget *Budget
	// HistoryBytes and HistoryAge bound past revisions. The defaults are 128 MiB and one hour.
	HistoryBytes int
	HistoryAge   time.Duration
	// MaxObjects, unless it is 0, is the number of objects at which creates are refused. Those under way may pass it.
	MaxObjects int
	// CacheBytes bounds cached encodings and memos. The default is 256 MiB.
	CacheBytes int
	// BacklogBytes is how far one watcher may fall behind. The default is 32 MiB.
	BacklogBytes int
	// StallTimeout is how long the journal may take over one call before writes fail. The default is 5 seconds.
	StallTimeout time.Duration
}

// A Store is an index and the sequencer that writes to it. It is safe for concurrent use.
type Store struct {
	options   Options
	cache     *cache
	packer    *packed.Packer
	sequencer *sequencer
	watchers  watcherRegistry
	parts     []*Store
	// remoteLate says that a TryBarrier has given up, and that a Barrier is being tried in the background.
	remoteLate atomic.Bool

	// current is the state that readers see. staged is the same, or the one that is being published.
	current, staged atomic.Pointer[state]

	liveBytes, historyBytes, indexBytes, backlogBytes account
	objects                                           atomic.Int64
	// journalHistoryLimit is how much history the journal has room for.
	journalHistoryLimit atomic.Int64

	// writeMu is held to make the next state, and guards what follows. No reader takes it.
	writeMu  sync.Mutex
	expiries *btree.BTreeG[expiry]
	// compactions are what the journal has yet to learn of the history that has been dropped, in order.
	compactions []compaction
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
	options.StallTimeout = cmp.Or(options.StallTimeout, 5*time.Second)
	if options.Budget == nil {
		options.Budget = NewBudget(max(DefaultBudgetBytes, 2*int64(options.HistoryBytes)), 0)
	}
	s := newStore(options, &state{revision: firstRevision}, btree.NewG(16, expiry.before))
	var marks Watermarks
	if options.Journal != nil {
		var err error
		if marks, err = s.replay(options.Journal); err != nil {
			s.releaseBudget()
			return nil, errors.Join(err, options.Journal.Close())
		}
	}
	s.sequencer = startSequencer(s, options.Journal, marks)
	if options.Remote != nil {
		if err := options.Remote.Follow(Replica{s}); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func newStore(options Options, first *state, expiries *btree.BTreeG[expiry]) *Store {
	budget := options.Budget
	s := &Store{
		options:      options,
		cache:        &cache{budget: budget, maxBytes: int64(options.CacheBytes), account: account{pool: &budget.cache}},
		packer:       &packed.Packer{},
		liveBytes:    account{pool: &budget.live},
		historyBytes: account{pool: &budget.history},
		indexBytes:   account{pool: &budget.indexes},
		backlogBytes: account{pool: &budget.backlog},
		expiries:     expiries,
	}
	s.parts = partsOf(s)
	s.journalHistoryLimit.Store(math.MaxInt64)
	first.advanced = make(chan struct{})
	s.current.Store(first)
	s.staged.Store(first)
	return s
}

// Close finishes the writes in progress, closes the journal, and gives the store's part of the budget back.
func (s *Store) Close() error {
	defer s.releaseBudget()
	if s.options.Remote != nil {
		errs := []error{s.options.Remote.Close()}
		for _, other := range s.parts[1:] {
			errs = append(errs, other.Close())
		}
		return errors.Join(errs...)
	}
	return s.sequencer.close()
}

func (s *Store) releaseBudget() {
	s.cache.clear()
	for _, a := range []*account{&s.liveBytes, &s.historyBytes, &s.indexBytes, &s.backlogBytes} {
		a.set(0)
	}
}

// Err returns why the store can make no write at all, or nil.
func (s *Store) Err() error { return s.sequencer.err() }

// Revision returns the latest revision. It covers every entry that a read has returned.
func (s *Store) Revision() int64 { return s.current.Load().revision }

// A Counter tells when one collection last changed.
type Counter struct {
	store      *Store
	collection string
}

// Changed returns the counter of a collection's changes, which can be kept for the life of the store.
func (s *Store) Changed(collection string) Counter { return Counter{s.Of(collection), collection} }

// Load returns the revision of the collection's last write, without a lock. For an empty collection it may be a later one.
func (c Counter) Load() int64 { return c.store.current.Load().lastChangeOf(c.collection) }

// Get returns the latest entry with the key, or nil.
func (s *Store) Get(collection, key string) *Entry {
	return s.Of(collection).current.Load().entriesOf(collection).get(key)
}

// Stale reports whether an entry would be stored in another format if it were written again.
func (s *Store) Stale(collection string, entry *Entry) bool {
	format, err := s.storageFormatOf(collection)
	return err == nil && format != entry.StorageFormat
}

func (s *Store) storageFormatOf(collection string) (string, error) {
	if s.options.StorageFormat == nil {
		return "", nil
	}
	return s.options.StorageFormat(collection)
}

// Objects returns how many objects the store has written or loaded, and not deleted. A fork counts from 0.
func (s *Store) Objects() int64 { return s.objects.Load() }

// Count returns how many objects a collection has.
func (s *Store) Count(collection string) int {
	return s.Of(collection).current.Load().entriesOf(collection).len()
}

// Advanced returns a channel that is closed once the store is past a revision, or earlier if it is not there yet.
func (s *Store) Advanced(past int64) <-chan struct{} {
	current := s.current.Load()
	if current.revision <= past {
		return current.advanced
	}
	closed := make(chan struct{})
	close(closed)
	return closed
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
