package mvcc

import "github.com/keelson/keelson/internal/storage/packed"

// A state is all that readers see of a store at one moment. It never changes once it is published, so
// a reader loads one pointer and needs no lock. A writer copies the state and the parts that it changes.
//
// Its watermarks say how far the history reaches:
//
//	removedRevision <= compactRevision <= revision, and trimmedRevision <= revision
//
// Every write up to revision is in the collections, and no later one is. A collection's history has each of
// its events after its own trimmedRevision, and clients may read it from there or from compactRevision,
// whichever is later. Collections lose history at different speeds, so the log of all of them
// reaches back only to the newest event that any has lost.
type state struct {
	revision    int64
	collections tree[*collection]
	// compactRevision is the oldest revision at which any collection may be read.
	compactRevision int64
	// removedRevision is the last write to any collection that has been removed for being empty.
	// It stands in for the watermarks of every collection that the state does not have.
	removedRevision int64
	// log has the events of all collections after trimmedRevision.
	log             eventLog
	trimmedRevision int64

	// generation counts the states of a store, also those that leave the revision as it was.
	generation int64
	// reloads counts the times that a replica's objects have been replaced without events.
	reloads int64
	// advanced is closed once a state with another revision, or a reloaded one, is published.
	advanced chan struct{}
}

// collection returns the named collection, or an empty one.
func (s *state) collection(name string) *collection {
	if c := s.collections.get(name); c != nil {
		return c
	}
	return &collection{name: name, changed: s.removedRevision, trimmedRevision: s.removedRevision}
}

// entriesOf is collection(name).entries. Every request reads some collections that are empty, and this makes no stand-in for them.
func (s *state) entriesOf(name string) tree[*Entry] {
	if c := s.collections.get(name); c != nil {
		return c.entries
	}
	return tree[*Entry]{}
}

// lastChangeOf is collection(name).changed, for entriesOf's reason.
func (s *state) lastChangeOf(name string) int64 {
	if c := s.collections.get(name); c != nil {
		return c.changed
	}
	return s.removedRevision
}

// compactRevisionOf returns the oldest revision at which c can be read. A quiet
// collection's is far older than the history, which spares its clients a relist.
func (s *state) compactRevisionOf(c *collection) int64 {
	return max(s.compactRevision, c.trimmedRevision)
}

// A transaction makes a store's next state. It holds Store.writeMu from begin to publish.
type transaction struct {
	*state
	store *Store
	// events are for the watchers.
	events []*Event
	// replaced says that every watch must end, since what has changed is unknown. repaired are the collections whose watches must.
	replaced bool
	repaired []string
	// trimmed are the slots to clear once the state is published.
	trimmed [][]slot
}

func (s *Store) begin() transaction {
	s.writeMu.Lock()
	next := *s.current.Load()
	next.generation++
	return transaction{state: &next, store: s}
}

// edit returns a collection that the transaction may change, and makes it if need be.
func (t *transaction) edit(name string) *collection {
	found := t.collection(name)
	if found.generation == t.generation {
		return found
	}
	c := *found
	c.generation = t.generation
	if c.readCache == nil {
		c.readCache = &readCache{}
	}
	t.collections = t.collections.with(name, &c)
	return &c
}

// add takes an event into the index and the history.
func (t *transaction) add(event *Event) {
	c := t.edit(event.Collection)
	c.objects.replace(event.Prev, event.Entry)
	c.changed = event.Revision
	released := t.store.noteReplacement(c.name, event.Prev, event.Entry)
	t.record(c, event, released)
	t.log.append(event)
}

// noteReplacement keeps the books for an entry that takes another's place. Either may be nil.
// It returns the memory of the bases that no live entry uses any more. The caller holds writeMu.
func (s *Store) noteReplacement(collection string, prev, entry *Entry) (released int64) {
	var retained int64
	if entry != nil {
		retained = s.packer.Retain(packed.Place{Collection: collection, Key: entry.Key}, entry.Body)
	}
	released = s.packer.Release(prev.body())
	s.liveBytes.add(entry.size() + retained - prev.size() - released)
	if prev == nil {
		s.objects.Add(1)
	}
	if entry == nil {
		s.objects.Add(-1)
	}
	if prev != nil && prev.Expires != 0 {
		s.expiries.Delete(expiry{collection, prev})
	}
	if entry != nil && entry.Expires != 0 {
		s.expiries.ReplaceOrInsert(expiry{collection, entry})
	}
	s.cache.supersede(prev)
	return released
}

// publish makes the transaction's state the current one.
//
// The order of the steps is what lets watches start without a lock. The state is staged before the watchers
// are looked up, so a new watcher is either found here or finds these events in the staged state. The events
// are queued before the revision moves, so a watcher's queue is complete up to any revision that can be read.
// Watchers are woken after it has moved, so whoever is told of a write can also read it.
func (t *transaction) publish() {
	s := t.store
	defer s.writeMu.Unlock()
	t.enforceHistoryLimit()
	former := s.current.Load()
	reloaded := t.reloads != former.reloads
	advances := reloaded || t.revision != former.revision
	if advances {
		t.advanced = make(chan struct{})
	}

	s.staged.Store(t.state)
	if t.replaced {
		s.watchers.cancelAll(ErrCompacted)
	}
	for _, collection := range t.repaired {
		s.watchers.cancelCollection(collection, ErrCompacted)
	}
	for _, event := range t.events {
		s.watchers.offer(event, t.generation)
	}
	s.current.Store(t.state)
	s.watchers.wake()

	if advances {
		close(former.advanced)
	}
	for _, slots := range t.trimmed {
		for i := range slots {
			slots[i].event.Store(nil)
		}
	}
}

// publish makes events visible.
func (s *Store) publish(events []*Event) {
	if len(events) == 0 {
		return
	}
	t := s.begin()
	for _, event := range events {
		t.add(event)
	}
	t.events, t.revision = events, events[len(events)-1].Revision
	t.publish()
}

// awaitStaged returns a state that has every event for which the watchers have already been looked up.
func (s *Store) awaitStaged() *state {
	staged := s.staged.Load()
	current := s.current.Load()
	if current.generation < staged.generation && current.revision != staged.revision {
		<-current.advanced
	}
	return staged
}
