package mvcc

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/internal/encoding/codec"
)

// ErrUnavailable reports that a Remote cannot be reached. A write that fails with it may yet have been made.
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
}

func (u *Update) entry() *Entry {
	if u.Data == nil {
		return nil
	}
	data, err := codec.Stamp(u.Data, u.Revision)
	if err != nil {
		return &Entry{Key: u.Key, Revision: u.Revision, Data: []byte(Unreadable), Header: Header{Unreadable: u.Key + ": " + err.Error()}}
	}
	return &Entry{Key: u.Key, Revision: u.Revision, Data: data, Header: u.Header}
}

// Unreadable is the Data of an entry that has a Fault.
const Unreadable = `{"metadata":{}}`

// Apply publishes updates, which are all that there are up to a revision. Several may share one.
func (r Replica) Apply(updates []Update, upTo int64) {
	events, now := make([]*Event, 0, len(updates)), r.options.Now()
	for i := range updates {
		u := &updates[i]
		events = append(events, &Event{Collection: u.Collection, Revision: u.Revision, Entry: u.entry(), Time: now, Author: u.Author})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, event := range events {
		c := r.collection(event.Collection)
		event.Prev = c.get(updates[i].Key)
		if event.Prev != nil || event.Entry != nil {
			r.addEvent(c, event)
		}
	}
	r.advance(max(upTo, r.Revision()))
}

// Replace sets the whole content, as it was at a revision. What happened
// in between is unknown, so all history goes, and every watch ends with ErrCompacted.
func (r Replica) Replace(content []Update, revision int64) {
	fresh := make(map[location]*Entry, len(content))
	for i := range content {
		fresh[location{content[i].Collection, content[i].Key}] = content[i].entry()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trim(func(*Event) bool { return true })
	for name, c := range r.collections {
		c.watchers.each(func(w *Watcher) { w.cancel(ErrCompacted) })
		c.snapshots = nil
		c.entries.Clone().Ascend(func(it item) bool {
			at := location{name, it.key}
			if now := fresh[at]; now == nil || now.Revision != it.entry.Revision || now.Unreadable != it.entry.Unreadable {
				r.apply(c, &Event{Collection: name, Revision: revision, Entry: now, Prev: it.entry})
			}
			delete(fresh, at)
			return true
		})
	}
	for at, entry := range fresh {
		r.apply(r.collection(at.collection), &Event{Collection: at.collection, Revision: revision, Entry: entry})
	}
	r.compactRevision = revision
	r.advance(revision)
}

// Barrier returns once reads see every write that any server had completed when it was called.
func (s *Store) Barrier(ctx context.Context) error {
	if s.options.Remote == nil {
		return nil
	}
	return s.options.Remote.Barrier(ctx)
}

// Shared reports whether other servers may write to the store too.
func (s *Store) Shared() bool { return s.options.Remote != nil }

// commitRemotely makes each write on its own, since a remote transaction would give them all one revision.
func (s *Store) commitRemotely(writes []Write) ([]*Event, error) {
	events, errs := make([]*Event, len(writes)), make([]error, len(writes))
	commit := func(i int) {
		prev := s.Get(writes[i].Collection, writes[i].Key)
		revision, err := s.options.Remote.Commit(writes[i])
		errs[i] = err
		if err == nil {
			events[i] = s.eventOf(Update{writes[i], revision}, prev)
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
	s.mu.RLock()
	defer s.mu.RUnlock()
	if c := s.collections[u.Collection]; c != nil {
		if later := c.since(u.Revision - 1); len(later) > 0 && later[0].Revision == u.Revision {
			return later[0]
		}
	}
	if prev == nil && u.Data == nil {
		prev = &Entry{Key: u.Key, Data: []byte(Unreadable)}
	}
	return &Event{Collection: u.Collection, Revision: u.Revision, Entry: u.entry(), Prev: prev, Time: s.options.Now(), Author: u.Author}
}
