package mvcc

import (
	"strings"
	"time"
)

// A collection is the objects and the history of one resource, in one state.
type collection struct {
	name string
	objects
	// changed is the revision of the last write.
	changed int64

	// history has every event after trimmedRevision.
	history         eventLog
	trimmedRevision int64
	// trimmedAt is the time of the last event that left the history, if that is known.
	trimmedAt time.Time
	// recordedBytes and trimmedBytes count all that has ever entered and left the history.
	recordedBytes, trimmedBytes int64
	churn                       churn

	// readCache is shared by all versions of the collection. It is nil in one that has never been written.
	readCache *readCache
	// generation is that of the state for which this version was made.
	generation int64
}

func (c *collection) historyBytes() int64 { return c.recordedBytes - c.trimmedBytes }

// objects are a collection's entries at one revision. A copy is a snapshot.
type objects struct {
	entries tree[*Entry]
	// byNode is the declared index: every kubelet lists by it, so the writer keeps it and it always exists.
	byNode keyIndex
	// unreadable counts the entries that cannot be read, and namespaced those that have a namespace.
	unreadable, namespaced int
}

func buildObjects(entries map[string]*Entry) objects {
	o := objects{entries: buildTree(entries)}
	o.byNode = buildKeyIndex(o.entries, scheduledNode)
	for _, entry := range entries {
		o.count(entry, 1)
	}
	return o
}

// replace puts entry in the place of prev. One of them may be nil.
func (o *objects) replace(prev, entry *Entry) {
	if entry == nil {
		o.entries = o.entries.without(prev.Key)
	} else {
		o.entries = o.entries.with(entry.Key, entry)
	}
	o.byNode.replace(scheduledNode, prev, entry)
	o.count(prev, -1)
	o.count(entry, 1)
}

func (o *objects) count(entry *Entry, step int) {
	if entry == nil {
		return
	}
	if entry.Unreadable != "" {
		o.unreadable += step
	}
	if strings.Contains(entry.Key, "/") {
		o.namespaced += step
	}
}

// scheduledNode returns the node that an object is bound to, if there is one.
func scheduledNode(e *Entry) (string, bool) {
	node, _ := nodeAttribute().of(e)
	return node, node != ""
}
