package mvcc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"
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
	store *Store
	query Query
	// id is the watcher's key in the registry.
	id     string
	ctx    context.Context
	cancel context.CancelCauseFunc
	ready  chan struct{}

	// mu is shared with the writer, so nothing long is done under it.
	mu sync.Mutex
	// after is the revision up to which the writer's events are not wanted.
	after int64
	// missed are the changes from before the watch began, queue those since, and taken those that are being sent.
	missed, queue, taken []Change
	// queuedBytes is the size of the queue's events.
	queuedBytes int64
	// wokenFor is the generation of the last state that had a change for the watcher.
	wokenFor int64
	// ended says that the watcher takes no more events.
	ended bool
}

// Watch returns a watcher of the changes after a revision, or ErrCompacted.
// It lasts until ctx ends, Stop is called, or it falls too far behind.
func (s *Store) Watch(ctx context.Context, q Query, after int64) (*Watcher, error) {
	s = s.Of(q.Collection)
	w := &Watcher{store: s, query: q, after: after, ready: make(chan struct{}, 1)}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	s.watchers.add(w)
	context.AfterFunc(w.ctx, func() {
		w.mu.Lock()
		w.ended = true
		w.mu.Unlock()
		s.watchers.remove(w)
	})

	// The writer queues every event after this state, and perhaps some of its last ones too.
	start := s.awaitStaged()
	missed, err := w.missedIn(start, after)
	if err != nil {
		w.Stop()
		return nil, err
	}
	w.mu.Lock()
	w.after, w.missed = max(after, start.revision), missed
	w.queue = w.queue[countUpTo(w.queue, start.revision):]
	pending := len(missed)+len(w.queue) > 0
	w.mu.Unlock()
	if pending {
		w.signal()
	}
	return w, nil
}

// missedIn returns the watcher's changes after a revision that a state's history holds.
func (w *Watcher) missedIn(start *state, after int64) ([]Change, error) {
	c := start.collection(w.query.Collection)
	if after < start.compactRevisionOf(c) {
		return nil, ErrCompacted
	}
	a, value := w.query.narrowest()
	events, complete := w.store.eventsWith(c, after, a, value)
	if !complete {
		return nil, ErrCompacted
	}
	var missed []Change
	for _, event := range events {
		if change, matches := w.see(event); matches {
			missed = append(missed, change)
		}
	}
	return missed, nil
}

// countUpTo returns how many of the changes are not after a revision.
func countUpTo(changes []Change, revision int64) int {
	if len(changes) == 0 || changes[len(changes)-1].Event.Revision <= revision {
		return len(changes)
	}
	return sort.Search(len(changes), func(i int) bool { return changes[i].Event.Revision > revision })
}

// Context ends when the watcher does. Its cause says why.
func (w *Watcher) Context() context.Context { return w.ctx }

// Stop ends the watcher.
func (w *Watcher) Stop() { w.cancel(nil) }

// Ready receives a value when there may be changes to take.
func (w *Watcher) Ready() <-chan struct{} { return w.ready }

func (w *Watcher) signal() {
	select {
	case w.ready <- struct{}{}:
	default:
	}
}

// Take returns the queued changes, which are valid until the next Take or Release. Unless
// the watcher has ended, they include all up to any Store.Revision read before the call.
// An error is ReadField's, and comes with the changes before it.
func (w *Watcher) Take() ([]Change, error) {
	changes := w.take()
	if w.query.ReadField == nil {
		return changes, nil
	}
	var confirmed []Change
	for _, candidate := range changes {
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

// maxReusedChanges bounds the room that a watcher keeps for its next changes.
const maxReusedChanges = 128

func (w *Watcher) take() []Change {
	w.mu.Lock()
	spare := w.releaseTaken()
	// The writer queues events just before it publishes them, and wakes the watcher again afterwards.
	published := countUpTo(w.queue, w.store.Revision())
	changes, missed := w.queue[:published], w.missed
	w.queue, w.queuedBytes = append(spare, w.queue[published:]...), 0
	if len(missed) == 0 {
		w.taken = changes
		w.mu.Unlock()
		return changes
	}
	w.missed = nil
	w.mu.Unlock()

	changes = slices.Concat(missed, changes)
	w.mu.Lock()
	w.taken = changes
	w.mu.Unlock()
	return changes
}

// Release says that the changes from the last Take have been sent, so that an idle watcher keeps none alive.
func (w *Watcher) Release() {
	w.mu.Lock()
	w.taken = w.releaseTaken()
	w.mu.Unlock()
}

// releaseTaken returns the room of the taken changes, emptied. The caller holds mu.
func (w *Watcher) releaseTaken() []Change {
	if cap(w.taken) > maxReusedChanges {
		return nil
	}
	clear(w.taken)
	return w.taken[:0]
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

// offer queues an event of a given size if it matches. It reports whether the watcher is to be woken.
func (w *Watcher) offer(event *Event, bytes, generation int64) bool {
	change, matches := w.see(event)
	if !matches {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended || event.Revision <= w.after {
		return false
	}
	if w.queuedBytes > int64(w.store.options.BacklogBytes) {
		w.end(ErrTooSlow)
		return false
	}
	w.queue = append(w.queue, change)
	w.queuedBytes += bytes
	// A watcher that was woken for earlier events may take those before this one is published.
	// So it is woken once for each state, whatever its queue holds.
	first := w.wokenFor != generation
	w.wokenFor = generation
	return first
}

// end cuts the watcher off. Nothing may follow a gap, so it takes no more events. The caller holds mu.
func (w *Watcher) end(cause error) {
	w.ended = true
	w.cancel(cause)
}

func (w *Watcher) cutOff(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.end(cause)
}
