package registry

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A View is a value derived from some resources, such as an index of role bindings.
//
// Its readers keep it current: no goroutine serves it, and no write touches it. Get compares the revision of each
// source's last write with that of the published value. If the value is as new, Get returns it without a lock.
// Otherwise it hands the objects that have changed since to the sources' apply functions, which edit the owner's
// working state, and publishes a snapshot of that state. Only the first Get lists the objects, and one that finds
// a gap in the history. Three things follow. A write is in force when it returns, since every later Get sees its
// revision. A view that is not read costs nothing. And a reader waits at most for another reader that is applying
// the same changes, never for a write.
//
// The functions of a view and of its sources run one at a time, so the working state needs no lock of its own.
// They must not read the same view. Objects are applied in no particular order, each in its latest state only.
type View[V any] struct {
	store    *mvcc.Store
	snapshot func() V
	sources  []Source
	counters []mvcc.Counter

	mu      sync.Mutex
	current atomic.Pointer[published[V]]
}

type published[V any] struct {
	value   V
	err     error
	version version
}

// A version says how new a view's sources are: by the store's reloads, and after that by the sum of their last writes' revisions.
type version struct{ reloads, revision int64 }

func (a version) before(b version) bool {
	return a.reloads < b.reloads || a.reloads == b.reloads && a.revision < b.revision
}

// NewView returns a view of the sources. snapshot returns the working state as a value that later changes leave alone.
func NewView[V any](reg *Registry, snapshot func() V, sources ...Source) *View[V] {
	v := &View[V]{store: reg.store, snapshot: snapshot, sources: sources}
	for _, source := range sources {
		v.counters = append(v.counters, reg.store.Changed(source.collection()))
	}
	return v
}

// Get returns the value, which is shared and must not be changed. If some
// object cannot be read, the value lacks it, and the error says why.
func (v *View[V]) Get() (V, error) {
	wanted := v.latest()
	current := v.current.Load()
	if current == nil || current.version.before(wanted) {
		current = v.advance(wanted)
	}
	return current.value, current.err
}

func (v *View[V]) latest() version {
	latest := version{reloads: v.store.Reloads()}
	for _, counter := range v.counters {
		latest.revision += counter.Load()
	}
	return latest
}

func (v *View[V]) advance(wanted version) *published[V] {
	v.mu.Lock()
	defer v.mu.Unlock()
	last := v.current.Load()
	if last != nil && !last.version.before(wanted) {
		return last
	}
	// The version is read first, so the value is at least as new as it claims.
	next := &published[V]{version: v.latest()}
	relist := last == nil || last.version.reloads != next.version.reloads
	changed := last == nil
	for _, source := range v.sources {
		applied, err := source.catchUp(v.store, relist)
		changed = changed || applied
		if next.err == nil {
			next.err = err
		}
	}
	if changed {
		next.value = v.snapshot()
	} else {
		next.value = last.value
	}
	v.current.Store(next)
	return next
}

// A Source feeds the objects of one resource to one view. Follow makes it.
type Source interface {
	collection() string
	// catchUp applies what has changed, and reports whether there was anything. Its error is that of an object that cannot be read.
	// With relist, it does not rely on the history.
	catchUp(store *mvcc.Store, relist bool) (applied bool, err error)
}

// Follow returns a source of a resource's objects. derive returns what the view needs of an object, or nil if it
// needs nothing. apply is given that for an object's former state and for its present one, of which one may be nil.
func Follow[T any](res *resource.Resource, derive func(*resource.Entry) (*T, error), apply func(before, after *T)) Source {
	return &follower[T]{
		name: res.Storage.Collection, derive: derive, apply: apply,
		known: map[string]derived[T]{}, failed: map[string]error{},
	}
}

// A follower remembers what it last applied for each key, so a gap in the history needs no
// reset: the difference from a fresh list is applied like any other change. It keeps no entry alive.
type follower[T any] struct {
	name   string
	derive func(*resource.Entry) (*T, error)
	apply  func(before, after *T)

	revision int64
	known    map[string]derived[T]
	failed   map[string]error
}

type derived[T any] struct {
	value    *T
	revision int64
}

func (f *follower[T]) collection() string { return f.name }

func (f *follower[T]) catchUp(store *mvcc.Store, relist bool) (applied bool, err error) {
	entries, revision := f.changes(store, relist)
	for key, entry := range entries {
		if f.set(key, entry, relist) {
			applied = true
		}
	}
	f.revision = revision
	if len(f.failed) > 0 {
		err = f.failed[slices.Min(slices.Collect(maps.Keys(f.failed)))]
	}
	return applied, err
}

// changes returns the latest entry of each key that may have changed, which is nil if the object is gone.
func (f *follower[T]) changes(store *mvcc.Store, relist bool) (entries map[string]*resource.Entry, revision int64) {
	if !relist {
		events, revision, complete := store.Changes(f.name, f.revision)
		if complete {
			entries = map[string]*resource.Entry{}
			for _, event := range events {
				entries[event.Key()] = event.Entry
			}
			return entries, revision
		}
	}
	page, _ := store.List(mvcc.Query{Collection: f.name}, mvcc.Window{}) // the latest revision is never compacted
	entries = make(map[string]*resource.Entry, len(page.Entries))
	for key := range f.known {
		entries[key] = nil
	}
	clear(f.failed)
	for _, entry := range page.Entries {
		entries[entry.Key] = entry
	}
	return entries, page.Revision
}

// set applies one key's latest entry, and reports whether that changed anything.
// After a reload, a revision may stand for another object than it did.
func (f *follower[T]) set(key string, entry *resource.Entry, reloaded bool) bool {
	before := f.known[key]
	delete(f.failed, key)
	var after derived[T]
	if entry != nil {
		if entry.Revision == before.revision && entry.Unreadable == "" && !reloaded {
			return false
		}
		value, err := f.derive(entry)
		if err != nil {
			f.failed[key], value = err, nil
		}
		after = derived[T]{value, entry.Revision}
	}
	if after.value == nil {
		delete(f.known, key)
	} else {
		f.known[key] = after
	}
	if before.value == after.value {
		return false
	}
	f.apply(before.value, after.value)
	return true
}
