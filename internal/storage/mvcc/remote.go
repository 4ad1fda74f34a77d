package mvcc

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"
	"unique"

	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/storage/packed"
)

// ErrUnavailable reports that a Remote cannot be reached, or that a Journal has stalled. A write that fails with it may yet have been made.
var ErrUnavailable = errors.New("the store is unavailable")

// A Remote is a database that several servers share, and that gives writes
// their revisions. The index is then a replica of it, which only the Remote changes.
type Remote interface {
	// Follow fills the replica, and then keeps it current until Close.
	Follow(replica Replica) error
	// Commit returns a write's revision, or ErrConflict, once the replica has reached that point.
	Commit(write Write) (revision int64, err error)
	// Barrier returns once the replica has every write that was complete when it was called.
	Barrier(ctx context.Context) error
	Close() error
}

// A Replica is a Remote's way into the index. It makes one call at a time.
type Replica struct{ *Store }

// An Update is a write that a Remote has made. Data has no resourceVersion, and is nil for a delete.
type Update struct {
	Write
	Revision int64
	// prepared, if set, is the entry, and Data has been dropped.
	prepared *Entry
}

// entryOf returns an update's entry, or nil for a delete.
func (s *Store) entryOf(u *Update) *Entry {
	if u.Data == nil {
		return u.prepared
	}
	data, err := codec.Stamp(u.Data, u.Revision)
	if err != nil {
		return &Entry{Key: u.Key, Revision: u.Revision, Body: packed.Plain([]byte(Unreadable)), Header: Header{Unreadable: u.Key + ": " + err.Error()}}
	}
	return s.newEntry(&u.Write, u.Revision, data, s.current.Load().collection(u.Collection).entries.get(u.Key))
}

// Prepare packs updates in place, so that all which Replace is to be given are never held as plain bytes.
func (r Replica) Prepare(updates []Update) {
	for i := range updates {
		u := &updates[i]
		u.prepared = r.entryOf(u)
		u.Data = nil
	}
}

// Unreadable is the Data of an entry whose header says that it cannot be read.
const Unreadable = `{"metadata":{}}`

// Apply publishes updates, which are all that there are up to a revision. Several may share one.
func (r Replica) Apply(updates []Update, upTo int64) {
	events, now := make([]*Event, 0, len(updates)), r.options.Now()
	for i := range updates {
		u := &updates[i]
		events = append(events, &Event{Collection: u.Collection, Revision: u.Revision, Entry: r.entryOf(u), Time: now, author: unique.Make(u.Author)})
	}
	t := r.begin()
	t.events = make([]*Event, 0, len(events))
	for i, event := range events {
		event.Prev = t.collection(event.Collection).entries.get(updates[i].Key)
		if event.Prev != nil || event.Entry != nil {
			t.add(event)
			t.events = append(t.events, event)
		}
	}
	t.revision = max(t.revision, upTo)
	t.publish()
}

// Replace sets the whole content, as it was at a revision, which may be lower than the store's. What
// happened in between is unknown, so all history goes, and every watch ends with ErrCompacted.
func (r Replica) Replace(content []Update, revision int64) {
	fresh := map[string]map[string]*Entry{}
	for i := range content {
		u := &content[i]
		if fresh[u.Collection] == nil {
			fresh[u.Collection] = map[string]*Entry{}
		}
		if entry := r.entryOf(u); entry != nil {
			fresh[u.Collection][u.Key] = entry
		}
	}
	t := r.begin()
	t.compact(t.revision)
	for name := range t.collections.all() {
		if fresh[name] == nil {
			fresh[name] = map[string]*Entry{}
		}
	}
	for name, entries := range fresh {
		t.replaceCollection(name, entries, revision)
	}
	t.revision, t.compactRevision, t.trimmedRevision = revision, revision, revision
	t.removedRevision = min(t.removedRevision, revision)
	t.reloads++
	t.replaced = true
	t.publish()
}

// Repair puts objects in the place of the entries that said that they could not be read, at the same revisions.
// Their collections lose their history and their watches, which have those entries. No other is affected.
func (r Replica) Repair(updates []Update) {
	t := r.begin()
	for i := range updates {
		u := &updates[i]
		if !slices.Contains(t.repaired, u.Collection) {
			t.repaired = append(t.repaired, u.Collection)
			t.trim(t.collection(u.Collection), func(*Event) bool { return true })
		}
		c := t.edit(u.Collection)
		prev, entry := c.entries.get(u.Key), r.entryOf(u)
		c.objects.replace(prev, entry)
		c.readCache = &readCache{}
		r.noteReplacement(c.name, prev, entry)
	}
	t.reloads++
	t.publish()
}

// replaceCollection gives a collection new entries, but keeps those that have not changed.
func (t *transaction) replaceCollection(name string, entries map[string]*Entry, revision int64) {
	former, changed := t.collection(name).entries, false
	for key, prev := range former.all() {
		if entry := entries[key]; entry != nil && entry.equals(prev) {
			entries[key] = prev
		} else {
			t.store.noteReplacement(name, prev, nil)
			changed = true
		}
	}
	for key, entry := range entries {
		if entry != former.get(key) {
			t.store.noteReplacement(name, nil, entry)
			changed = true
		}
	}
	if was := t.collection(name); changed || max(was.changed, was.trimmedRevision) > revision {
		c := t.edit(name)
		c.objects, c.readCache = buildObjects(entries), &readCache{}
		c.changed, c.trimmedRevision, c.trimmedAt = revision, revision, t.store.options.Now()
	}
}

func (e *Entry) equals(other *Entry) bool {
	return e.Revision == other.Revision && e.Unreadable == other.Unreadable && bytes.Equal(e.AppendData(nil), other.AppendData(nil))
}

// Reloads counts the calls of Replace and Repair, in all parts. One can change objects and leave the revision as it was, as when
// a missing encryption key has arrived, so whoever follows the store by its revisions must then list it again.
func (s *Store) Reloads() (reloads int64) {
	for _, part := range s.parts {
		reloads += part.current.Load().reloads
	}
	return reloads
}

// Barrier returns once reads see every write that any server had completed when it was called.
func (s *Store) Barrier(ctx context.Context) error {
	if s.options.Remote == nil {
		return nil
	}
	return s.options.Remote.Barrier(ctx)
}

// TryBarrier is Barrier for those to whom a stale replica is better than none. It waits only a little, and not at all while the remote is away.
func (s *Store) TryBarrier(ctx context.Context) {
	if s.options.Remote == nil || s.remoteLate.Load() {
		return
	}
	brief, cancel := context.WithTimeout(ctx, time.Second/2)
	defer cancel()
	if s.Barrier(brief) == nil || ctx.Err() != nil || !s.remoteLate.CompareAndSwap(false, true) {
		return
	}
	go func() {
		defer s.remoteLate.Store(false)
		_ = s.Barrier(context.Background()) // if it fails, a later caller finds that out
	}()
}

// Shared reports whether other servers may write to the store too.
func (s *Store) Shared() bool { return s.options.Remote != nil }

// commitRemotely makes each write on its own, since a remote transaction would give them all one revision.
func (s *Store) commitRemotely(writes []Write) ([]*Event, error) {
	events, errs := make([]*Event, len(writes)), make([]error, len(writes))
	commit := func(i int) {
		part := s.Of(writes[i].Collection)
		prev := part.Get(writes[i].Collection, writes[i].Key)
		revision, err := part.options.Remote.Commit(writes[i])
		errs[i] = err
		if err == nil {
			events[i] = part.eventOf(Update{Write: writes[i], Revision: revision}, prev)
		}
	}
	if len(writes) == 1 {
		commit(0)
		return events, errs[0]
	}
	var group errgroup.Group
	group.SetLimit(64)
	for i := range writes {
		group.Go(func() error { commit(i); return errs[i] })
	}
	return events, group.Wait()
}

// eventOf returns the published event of an update, or an equal one if the history has lost it already.
func (s *Store) eventOf(u Update, prev *Entry) *Event {
	history := &s.current.Load().collection(u.Collection).history
	if position := history.after(u.Revision - 1); position < history.end() {
		if event := history.at(position); event != nil && event.Revision == u.Revision {
			return event
		}
	}
	if prev == nil && u.Data == nil {
		prev = &Entry{Key: u.Key, Body: packed.Plain([]byte(Unreadable))}
	}
	return &Event{Collection: u.Collection, Revision: u.Revision, Entry: s.entryOf(&u), Prev: prev, Time: s.options.Now(), author: unique.Make(u.Author)}
}
