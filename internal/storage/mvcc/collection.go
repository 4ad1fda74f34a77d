package mvcc

import (
	"sort"
	"sync/atomic"

	"github.com/google/btree"
)

const treeDegree = 16

// An item is an entry in a tree. value is empty in a collection's own tree,
// and in an index it is the label's or field's value.
type item struct {
	value, key string
	entry      *Entry
}

func itemBefore(a, b item) bool {
	if a.value != b.value {
		return a.value < b.value
	}
	return a.key < b.key
}

// A tree is copied on write, so a clone is a snapshot that costs O(1) and is read without a lock.
type tree = btree.BTreeG[item]

// A collection is the objects of one resource. Store.mu guards it.
type collection struct {
	entries *tree
	changed atomic.Int64
	// unreadable counts the entries that cannot be read.
	unreadable int
	// history holds every event after floor.
	history         []*Event
	compactRevision int64
	// snapshots are kept for the later pages of lists, the most recent last.
	snapshots []snapshot
	indexes   map[attribute]*index
	watchers  watcherSets
}

// A snapshot is a collection's entries from revision first to revision last.
type snapshot struct {
	first, last int64
	entries     *tree
}

const maxSnapshots = 8

func (c *collection) get(key string) *Entry {
	found, _ := c.entries.Get(item{key: key})
	return found.entry
}

func (c *collection) apply(event *Event) {
	setEntry(c.entries, event.Key(), event.Entry)
	if event.Prev != nil && event.Prev.Unreadable != "" {
		c.unreadable--
	}
	if event.Entry != nil && event.Entry.Unreadable != "" {
		c.unreadable++
	}
	for _, index := range c.indexes {
		index.apply(event)
	}
	c.changed.Store(event.Revision)
}

func setEntry(entries *tree, key string, entry *Entry) {
	if entry == nil {
		entries.Delete(item{key: key})
	} else {
		entries.ReplaceOrInsert(item{key: key, entry: entry})
	}
}

// since returns the events after a revision, which must not be below the floor.
func (c *collection) since(revision int64) []*Event {
	return c.history[sort.Search(len(c.history), func(i int) bool { return c.history[i].Revision > revision }):]
}

// at returns the entries as they were at a revision, which must not be below the floor.
func (c *collection) at(revision int64) *tree {
	later := c.since(revision)
	if len(later) == 0 {
		return c.entries.Clone()
	}
	for _, kept := range c.snapshots {
		if kept.first <= revision && revision <= kept.last {
			return kept.entries
		}
	}
	entries := c.entries.Clone()
	for i := len(later) - 1; i >= 0; i-- {
		setEntry(entries, later[i].Key(), later[i].Prev)
	}
	if len(c.snapshots) == maxSnapshots {
		c.snapshots = append(c.snapshots[:0], c.snapshots[1:]...)
	}
	c.snapshots = append(c.snapshots, snapshot{revision, later[0].Revision - 1, entries})
	return entries
}
