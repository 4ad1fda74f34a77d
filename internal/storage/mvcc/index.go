package mvcc

import (
	"time"

	"github.com/google/btree"
)

// An index orders a collection by one label or field. It is built when a list
// first asks for it and dropped when none has for a while, so start-up and
// writes pay only for what is used.
type index struct {
	attribute attribute
	items     *tree
	used      time.Time
}

const (
	maxIndexes = 16
	indexIdle  = time.Hour
	// A scan of fewer entries than this is as quick as an index.
	minIndexed = 32
)

// An attribute is a label or a selectable field.
type attribute struct {
	field bool
	name  string
}

func (a attribute) of(e *Entry) (string, bool) {
	switch {
	case e == nil:
		return "", false
	case !a.field:
		return e.Labels.Lookup(a.name)
	case a.name == NameField:
		return e.Name(), true
	case a.name == NamespaceField:
		return e.Namespace(), true
	}
	return e.Fields.Get(a.name), true
}

// indexBy returns the index of an attribute, or nil if the collection is better scanned.
func (c *collection) indexBy(a attribute, now time.Time) *index {
	found := c.indexes[a]
	if found == nil {
		if c.entries.Len() < minIndexed || len(c.indexes) == maxIndexes {
			return nil
		}
		found = &index{attribute: a, items: btree.NewG(treeDegree, itemBefore)}
		c.entries.Ascend(func(it item) bool {
			found.apply(&Event{Entry: it.entry})
			return true
		})
		if c.indexes == nil {
			c.indexes = map[attribute]*index{}
		}
		c.indexes[a] = found
	}
	found.used = now
	return found
}

func (x *index) apply(event *Event) {
	before, had := x.attribute.of(event.Prev)
	after, has := x.attribute.of(event.Entry)
	if had && (!has || before != after) {
		x.items.Delete(item{value: before, key: event.Prev.Key})
	}
	if has {
		x.items.ReplaceOrInsert(item{after, event.Entry.Key, event.Entry})
	}
}
