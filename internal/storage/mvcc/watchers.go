package mvcc

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
)

// A watcherRegistry files each watcher under a value that its matches must have, so that a write costs
// nothing for the watchers of other nodes, names or namespaces. Its trees are immutable: watchers
// that come and go publish a new version, and the writer reads whichever is current.
type watcherRegistry struct {
	// byCollection has, for each collection, a group for each attribute that watchers are filed under.
	byCollection atomic.Pointer[tree[tree[watcherGroup]]]

	// mu orders the changes to byCollection. The writer does not take it.
	mu     sync.Mutex
	lastID uint64

	// toWake is the writer's own: the watchers that got changes from the state that it is publishing.
	toWake []*Watcher
}

type watcherGroup struct {
	attribute attribute
	byValue   tree[tree[*Watcher]]
}

func (r *watcherRegistry) load() tree[tree[watcherGroup]] {
	if current := r.byCollection.Load(); current != nil {
		return *current
	}
	return tree[tree[watcherGroup]]{}
}

// Watched reports whether a collection has a watcher.
func (s *Store) Watched(collection string) bool {
	for range watchersIn(s.watchers.load().get(collection)) {
		return true
	}
	return false
}

func (r *watcherRegistry) add(w *Watcher) {
	r.edit(w, func(byValue tree[tree[*Watcher]], value string) tree[tree[*Watcher]] {
		r.lastID++
		w.id = strconv.FormatUint(r.lastID, 36)
		return withMember(byValue, value, w.id, w)
	})
}

func (r *watcherRegistry) remove(w *Watcher) {
	r.edit(w, func(byValue tree[tree[*Watcher]], value string) tree[tree[*Watcher]] {
		return withoutMember(byValue, value, w.id)
	})
}

// edit changes the group in which a watcher belongs.
func (r *watcherRegistry) edit(w *Watcher, change func(byValue tree[tree[*Watcher]], value string) tree[tree[*Watcher]]) {
	a, value := w.query.narrowest()
	collection, groupKey := w.query.Collection, strconv.Itoa(int(a.kind))+a.name
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.load()
	byValue := change(next.get(collection).get(groupKey).byValue, value)
	if byValue.len() == 0 {
		next = withoutMember(next, collection, groupKey)
	} else {
		next = withMember(next, collection, groupKey, watcherGroup{a, byValue})
	}
	r.byCollection.Store(&next)
}

func watchersIn(groups tree[watcherGroup]) iter.Seq[*Watcher] {
	return func(yield func(*Watcher) bool) {
		for _, group := range groups.all() {
			for _, set := range group.byValue.all() {
				for _, w := range set.all() {
					if !yield(w) {
						return
					}
				}
			}
		}
	}
}

func (r *watcherRegistry) cancelAll(cause error) {
	for _, groups := range r.load().all() {
		for w := range watchersIn(groups) {
			w.cutOff(cause)
		}
	}
}

func (r *watcherRegistry) cancelCollection(collection string, cause error) {
	for w := range watchersIn(r.load().get(collection)) {
		w.cutOff(cause)
	}
}

// offer queues an event, of the state with a generation, for the watchers that it matches.
func (r *watcherRegistry) offer(event *Event, generation int64) {
	groups := r.load().get(event.Collection)
	if groups.len() == 0 {
		return
	}
	bytes := eventOverhead + 2*entryOverhead + event.Prev.plainSize() + event.Entry.plainSize()
	offerTo := func(set tree[*Watcher]) {
		for _, w := range set.all() {
			if w.offer(event, bytes, generation) {
				r.toWake = append(r.toWake, w)
			}
		}
	}
	for _, group := range groups.all() {
		if group.attribute.kind == noAttribute || event.hasUnreadable() {
			for _, set := range group.byValue.all() {
				offerTo(set)
			}
			continue
		}
		before, had := group.attribute.of(event.Prev)
		after, has := group.attribute.of(event.Entry)
		if has {
			offerTo(group.byValue.get(after))
		}
		if had && (!has || before != after) {
			offerTo(group.byValue.get(before))
		}
	}
}

func (r *watcherRegistry) wake() {
	for _, w := range r.toWake {
		w.signal()
	}
	clear(r.toWake)
	r.toWake = r.toWake[:0]
}

// A backlog is what one watcher has yet to send.
type backlog struct {
	watcher *Watcher
	// oldest is its first event.
	oldest *Event
	// ownBytes is the size of its lists, and eventBytes at least that of the events in them.
	ownBytes, eventBytes int64
}

const changeBytes = 24

// backlogOf returns a watcher's backlog in a collection, with no event if it has none.
func backlogOf(w *Watcher, c *collection) backlog {
	w.mu.Lock()
	defer w.mu.Unlock()
	b := backlog{watcher: w}
	for _, changes := range [][]Change{w.queue, w.missed, w.taken} {
		if len(changes) > 0 && !w.ended {
			b.oldest = changes[0].Event
			b.ownBytes += int64(cap(changes)) * changeBytes
			// The last change may be newer than c.
			last := changes[len(changes)-1].Event
			b.eventBytes += min(last.offset+last.retained, c.trimmedBytes) - min(b.oldest.offset, c.trimmedBytes)
		}
	}
	return b
}

// sweepBacklogs counts what only watchers keep alive, and cuts off those furthest behind until it fits the budget.
func (s *Store) sweepBacklogs() {
	current := s.current.Load()
	allowance := s.backlogBytes.allowance(s.options.Budget.backlogPart())
	var total int64
	for name, groups := range s.watchers.load().all() {
		c := current.collection(name)
		var backlogs []backlog
		for w := range watchersIn(groups) {
			if b := backlogOf(w, c); b.oldest != nil {
				backlogs = append(backlogs, b)
			}
		}
		total += admitBacklogs(c, backlogs, allowance-total)
	}
	s.backlogBytes.set(total)
}

// admitBacklogs cuts off the watchers of a collection whose backlogs do not fit, and returns the size of the others.
func admitBacklogs(c *collection, backlogs []backlog, allowance int64) (admitted int64) {
	slices.SortFunc(backlogs, func(a, b backlog) int { return cmp.Compare(b.oldest.Revision, a.oldest.Revision) })
	var own, events int64
	for _, b := range backlogs {
		own, events = own+b.ownBytes, events+b.eventBytes
		// Watchers share their events, and those that the history still holds are counted there.
		trimmedSince := max(0, c.trimmedBytes-b.oldest.offset)
		bytes := own + min(events, trimmedSince)
		// A short list of events that the history holds is no backlog: it is about to be sent.
		if bytes > allowance && (trimmedSince > 0 || b.ownBytes > maxReusedChanges*changeBytes) {
			b.watcher.cutOff(ErrTooSlow)
			own, events = own-b.ownBytes, events-b.eventBytes
		} else {
			admitted = bytes
		}
	}
	return admitted
}
