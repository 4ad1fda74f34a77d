package mvcc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"unique"

	"github.com/keelson/keelson/internal/storage/packed"
)

// A replayer fills an empty store from its journal.
//
// A start with a million objects waits mostly for memory. So the records are not looked up in a map of all keys, or sorted
// all together: they are put with those of their namespace, which are few enough to be sorted in the processor's cache.
type replayer struct {
	*transaction
	marks Watermarks
	// events has one for each record, in the order of revisions.
	events []*Event
	// writes has the same by collection, and then by the part of their keys that names the namespace.
	writes map[string]map[string]*[]replayedWrite
	// repacked are the records that the journal holds plain, as earlier formats did, and the store does not.
	repacked []Record
	// author is the last record's, and most likely the next one's.
	author unique.Handle[Author]
}

type replayedWrite struct {
	key, node string
	// entry is nil for a delete.
	entry *Entry
	// position is that in events.
	position int
}

func (s *Store) replay(journal Journal) (Watermarks, error) {
	marks, err := journal.Watermarks()
	if err != nil {
		return marks, err
	}
	t := s.begin()
	defer t.publish()
	t.revision, t.compactRevision = max(firstRevision, marks.Revision), marks.CompactRevision
	t.trimmedRevision = marks.Forgotten
	for name, revision := range marks.CompactRevisions {
		c := t.edit(name)
		c.changed, c.trimmedRevision = revision, revision
		t.trimmedRevision = max(t.trimmedRevision, revision)
	}
	r := &replayer{transaction: &t, marks: marks, writes: map[string]map[string]*[]replayedWrite{}}
	if err := journal.Replay(r.visit); err != nil {
		return marks, err
	}
	for name, byNamespace := range r.writes {
		t.edit(name).objects = r.link(byNamespace)
	}
	if err := r.recordEvents(); err != nil {
		return marks, err
	}
	return marks, r.replacePlainRecords(journal)
}

func (r *replayer) visit(record Record) error {
	entry, key := record.Entry, record.Entry.Key
	if len(r.events) == 0 || r.author.Value() != record.Author {
		r.author = unique.Make(record.Author)
	}
	event := &Event{Collection: record.Collection, Revision: entry.Revision, Time: record.Time, author: r.author}
	if !entry.Body.IsZero() {
		event.Entry = r.adopt(record)
	}
	byNamespace := r.writes[record.Collection]
	if byNamespace == nil {
		byNamespace = map[string]*[]replayedWrite{}
		r.writes[record.Collection] = byNamespace
	}
	prefix := key[:strings.IndexByte(key, '/')+1]
	writes := byNamespace[prefix]
	if writes == nil {
		writes = new([]replayedWrite)
		byNamespace[prefix] = writes
	}
	node, _ := scheduledNode(event.Entry)
	*writes = appendDoubling(*writes, replayedWrite{key, node, event.Entry, len(r.events)})
	r.events = appendDoubling(r.events, event)
	return nil
}

// appendDoubling leaves less garbage than append, which grows a long slice by a quarter. Each new page of memory costs a start a fault.
func appendDoubling[T any](items []T, item T) []T {
	if len(items) == cap(items) {
		items = append(make([]T, 0, 2*len(items)+1), items...)
	}
	return append(items, item)
}

// adopt makes a record's entry the store's, and packs it if the journal has not.
func (r *replayer) adopt(record Record) *Entry {
	s, entry := r.store, record.Entry
	entry.cache = s.cache
	// An encrypted record stays as it is until its object is written again.
	packable := entry.Body.Base() == nil && entry.StorageFormat == "" && packed.Packs(record.Collection, entry.Body.Len())
	if packable && s.packs(record.Collection) {
		entry.Body = s.packer.Pack(packed.Place{Collection: record.Collection, Key: entry.Key}, entry.Body.Stored(), packed.Value{})
		r.repacked = append(r.repacked, record)
	}
	return entry
}

// link gives each event of a collection the entry that it replaced, and returns the objects that are left.
func (r *replayer) link(byNamespace map[string]*[]replayedWrite) (o objects) {
	var live [][]replayedWrite
	count := 0
	for _, prefix := range slices.Sorted(maps.Keys(byNamespace)) {
		left := r.linkNamespace(*byNamespace[prefix])
		live, count = append(live, left), count+len(left)
		if prefix != "" {
			o.namespaced += len(left)
		}
	}
	// Keys without a namespace belong between the others.
	if byNamespace[""] != nil && len(byNamespace) > 1 {
		live = [][]replayedWrite{slices.Concat(live...)}
		slices.SortFunc(live[0], compareWrites)
	}
	byNode := map[string][]string{}
	o.entries = sortedTree(count, func(int) (string, *Entry) {
		for len(live[0]) == 0 {
			live = live[1:]
		}
		w := live[0][0]
		live[0] = live[0][1:]
		if w.node != "" {
			byNode[w.node] = appendDoubling(byNode[w.node], w.key)
		}
		return w.key, w.entry
	})
	o.byNode = keyIndexOf(byNode)
	return o
}

// linkNamespace links the events of some writes. It returns the writes that are still live, by key, in the memory of those given.
func (r *replayer) linkNamespace(writes []replayedWrite) []replayedWrite {
	slices.SortFunc(writes, compareWrites)
	live := writes[:0]
	for i, w := range writes {
		if next := i + 1; next < len(writes) && writes[next].key == w.key {
			r.events[writes[next].position].Prev = w.entry
		} else if w.entry != nil {
			live = append(live, w)
		}
	}
	return live
}

func compareWrites(a, b replayedWrite) int {
	if order := strings.Compare(a.key, b.key); order != 0 {
		return order
	}
	return cmp.Compare(a.position, b.position)
}

// recordEvents keeps the books for each event, and puts those into the history that are still part of it.
func (r *replayer) recordEvents() error {
	r.reserveLogs()
	var c *collection
	for _, event := range r.events {
		if event.Revision > r.marks.Revision || event.Entry == nil && event.Prev == nil {
			return fmt.Errorf("the database is damaged, since the record of revision %d does not fit those before it: restore it from a backup", event.Revision)
		}
		if c == nil || c.name != event.Collection {
			c = r.edit(event.Collection)
		}
		released := r.store.noteReplacement(c.name, event.Prev, event.Entry)
		c.changed = max(c.changed, event.Revision)
		if event.Revision <= max(r.marks.Forgotten, r.compactRevisionOf(c)) {
			c.trimmedRevision = max(c.trimmedRevision, event.Revision)
			continue
		}
		r.record(c, event, released)
		if event.Revision > r.trimmedRevision {
			r.log.append(event)
		}
	}
	return nil
}

// reserveLogs makes room for the events that have not been forgotten, for appendDoubling's reason.
func (r *replayer) reserveLogs() {
	kept := r.events[sort.Search(len(r.events), func(i int) bool { return r.events[i].Revision > r.marks.Forgotten }):]
	r.log.reserve(len(kept))
	counts := map[string]int{}
	for _, event := range kept {
		counts[event.Collection]++
	}
	for name, count := range counts {
		r.edit(name).history.reserve(count)
	}
}

// replacePlainRecords is the migration from earlier formats. A journal can hold records of both kinds, and each batch
// leaves every object as it was. So after a crash, or with a full disk, the next start just goes on from there.
func (r *replayer) replacePlainRecords(journal Journal) error {
	const batchBytes = 8 << 20 // of the records that are replaced
	batch, size := newBatch(r.marks, nil, nil), 0
	for i, record := range r.repacked {
		batch.Replace, size = append(batch.Replace, record), size+record.Entry.Body.Len()
		if size < batchBytes && i < len(r.repacked)-1 {
			continue
		}
		err := journal.Append(batch)
		if errors.Is(err, ErrNoSpace) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("cannot bring the database to its new format: %w", err)
		}
		batch.Replace, size = nil, 0
	}
	return nil
}
