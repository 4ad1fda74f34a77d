package mvcc

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/watch"
)

// ErrTooSlow is the cause with which a watcher's context ends when it has fallen too far behind.
var ErrTooSlow = errors.New("the watcher did not keep up")

// A Change is an event as one watcher sees it: an object that leaves its query is deleted.
type Change struct {
	Type  watch.EventType
	Event *Event
}

// Entry returns the object to report.
func (c Change) Entry() *Entry {
	if c.Type == watch.Deleted {
		return c.Event.DeletedObject()
	}
	return c.Event.Entry
}

// A Watcher queues the changes that match a query. One goroutine reads it.
type Watcher struct {
	query  Query
	after  int64
	limit  int
	ctx    context.Context
	cancel context.CancelCauseFunc
	ready  chan struct{}

	mu      sync.Mutex
	queue   []Change
	backlog int
	taken   []Change
}

// Watch returns a watcher of the changes after a revision, or ErrCompacted.
// It lasts until ctx ends, Stop is called, or it falls too far behind.
func (s *Store) Watch(ctx context.Context, q Query, after int64) (*Watcher, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.collection(q.Collection)
	if after < s.compactRevisionOf(c) {
		return nil, ErrCompacted
	}
	w := &Watcher{query: q, after: after, limit: s.options.BacklogBytes, ready: make(chan struct{}, 1)}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	// What the history holds costs no more memory, so it does not count as backlog.
	for _, event := range c.since(after) {
		if change, matches := w.see(event); matches {
			w.queue = append(w.queue, change)
		}
	}
	if len(w.queue) > 0 {
		w.ready <- struct{}{}
	}
	c.watchers.add(w)
	context.AfterFunc(w.ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.watchers.remove(w)
	})
	return w, nil
}

// Context ends when the watcher does. Its cause says why.
func (w *Watcher) Context() context.Context { return w.ctx }

// Stop ends the watcher.
func (w *Watcher) Stop() { w.cancel(nil) }

// Ready receives a value when there may be changes to take.
func (w *Watcher) Ready() <-chan struct{} { return w.ready }

// Take returns the queued changes, which are valid until the next call. Unless
// the watcher has ended, they include all up to any Store.Revision read before the call.
// An error is ReadField's, and comes with the changes before it.
func (w *Watcher) Take() ([]Change, error) {
	clear(w.taken)
	if cap(w.taken) > 1024 {
		w.taken = nil
	}
	w.mu.Lock()
	w.queue, w.taken, w.backlog = w.taken[:0], w.queue, 0
	w.mu.Unlock()
	if w.query.ReadField == nil {
		return w.taken, nil
	}
	var confirmed []Change
	for _, candidate := range w.taken {
		was, errBefore := w.query.confirm(candidate.Event.Prev)
		is, errAfter := w.query.confirm(candidate.Event.Entry)
		if err := cmp.Or(errBefore, errAfter); err != nil {
			return confirmed, err
		}
		if change, matches := changeOf(candidate.Event, was, is); matches {
			confirmed = append(confirmed, change)
		}
	}
	return confirmed, nil
}

func (w *Watcher) see(event *Event) (Change, bool) {
	return changeOf(event, w.query.Matches(event.Prev), w.query.Matches(event.Entry))
}

func changeOf(event *Event, was, is bool) (Change, bool) {
	switch {
	case was && is:
		return Change{watch.Modified, event}, true
	case is:
		return Change{watch.Added, event}, true
	default:
		return Change{watch.Deleted, event}, was
	}
}

func (w *Watcher) offer(event *Event) {
	change, matches := w.see(event)
	if !matches || event.Revision <= w.after {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.backlog > w.limit {
		w.cancel(ErrTooSlow)
	}
	if w.ctx.Err() != nil {
		return // nothing may follow a gap
	}
	w.queue = append(w.queue, change)
	w.backlog += event.retained()
	if event.Entry != nil {
		w.backlog += len(event.Entry.Data)
	}
	if len(w.queue) == 1 {
		select {
		case w.ready <- struct{}{}:
		default:
		}
	}
}

// watcherSets files each watcher under a value that its matches must have, so
// that a write costs nothing for the watchers of other nodes, names or namespaces.
type watcherSets struct {
	everything watcherSet
	byValue    map[attribute]map[string]watcherSet
}

type watcherSet map[*Watcher]struct{}

func (w *Watcher) filedUnder() (attribute, string, bool) {
	if a, value, found := w.query.narrowest(); found {
		return a, value, true
	}
	return attribute{true, NamespaceField}, w.query.Namespace, w.query.Namespace != ""
}

func (s *watcherSets) add(w *Watcher) {
	if s.everything == nil {
		s.everything, s.byValue = watcherSet{}, map[attribute]map[string]watcherSet{}
	}
	a, value, filed := w.filedUnder()
	if !filed {
		s.everything[w] = struct{}{}
		return
	}
	if s.byValue[a] == nil {
		s.byValue[a] = map[string]watcherSet{}
	}
	if s.byValue[a][value] == nil {
		s.byValue[a][value] = watcherSet{}
	}
	s.byValue[a][value][w] = struct{}{}
}

func (s *watcherSets) remove(w *Watcher) {
	a, value, filed := w.filedUnder()
	if !filed {
		delete(s.everything, w)
		return
	}
	delete(s.byValue[a][value], w)
	if len(s.byValue[a][value]) == 0 {
		delete(s.byValue[a], value)
	}
	if len(s.byValue[a]) == 0 {
		delete(s.byValue, a)
	}
}

func (s *watcherSets) each(visit func(*Watcher)) {
	for w := range s.everything {
		visit(w)
	}
	for _, sets := range s.byValue {
		for _, set := range sets {
			for w := range set {
				visit(w)
			}
		}
	}
}

func (c *collection) notify(event *Event) {
	if event.Entry != nil && event.Entry.Unreadable != "" || event.Prev != nil && event.Prev.Unreadable != "" {
		c.watchers.each(func(w *Watcher) { w.offer(event) })
		return
	}
	c.watchers.everything.offer(event)
	for a, sets := range c.watchers.byValue {
		before, had := a.of(event.Prev)
		after, has := a.of(event.Entry)
		if has {
			sets[after].offer(event)
		}
		if had && (!has || before != after) {
			sets[before].offer(event)
		}
	}
}

func (s watcherSet) offer(event *Event) {
	for w := range s {
		w.offer(event)
	}
}
