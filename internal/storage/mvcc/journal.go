package mvcc

import (
	"errors"
	"time"

	"github.com/keelson/keelson/internal/level"
)

// ErrNoSpace reports a write for which the disk or the quota has no room. It was not made, and a later one may succeed.
var ErrNoSpace = errors.New("database space exceeded")

// A Journal keeps a store's events on disk. The store makes one call at a time.
type Journal interface {
	// Watermarks returns the marks as the batches so far have left them.
	Watermarks() (Watermarks, error)
	// Replay calls visit with each record that has not been dropped, in the order of revisions.
	Replay(visit func(Record) error) error
	// Append returns once the whole batch is durable. A crash leaves all of it or none.
	// After an error that wraps ErrNoSpace the journal is as it was. After any other it is only good for closing.
	Append(batch Batch) error
	// Space says how full the journal is.
	Space() Space
	// Shrink does a short step of giving unused space back, if that is due, and reports whether more steps
	// are to come. After an error the journal is only good for closing.
	Shrink() (more bool, err error)
	Close() error
}

// A Space is how many bytes a journal's records take, and how many they may.
type Space struct {
	// Limit is 0 if none is known.
	Used, Limit int64
	// Cause names what sets the limit, and what the operator can do about it.
	Cause string
	// Quota, unless it is 0, also bounds the live objects at their unpacked size, which is what reading them takes. QuotaCause is its Cause.
	Quota      int64
	QuotaCause string
}

// A Record is an event as a journal holds it.
type Record struct {
	Collection string
	// Entry has no Body if the record is of a delete.
	Entry *Entry
	Time  time.Time
	Author
}

// Watermarks say how far the journal and its history reach.
//
// A record is part of the history if its revision is above Forgotten, CompactRevision and its collection's
// entry in CompactRevisions. Any other record is a live object, or the state that the first retained event of its
// key replaced. A record is dropped in the very batch that moves a mark past the event that replaced it:
// one left behind would bring its object back, once the record of that object's deletion is dropped.
type Watermarks struct {
	// Revision is the highest ever used, even if its record is gone.
	Revision int64
	// Forgotten is the revision up to which every event has left the history.
	Forgotten int64
	// CompactRevision is that of all collections, and CompactRevisions holds later ones.
	// A batch has only those that moved, with 0 for one that is to be removed.
	CompactRevision  int64
	CompactRevisions map[string]int64
	// Level is the level for which the headers of all records are right.
	Level level.Stamp
}

// A Batch is one atomic change to a journal.
type Batch struct {
	Records []Record
	// Replace has records that take the place of those of their revisions. A journal takes them only before a store opens it.
	Replace []Record
	// Drop lists the revisions whose records are no longer needed.
	Drop       []int64
	Watermarks Watermarks
}

// A compaction is one step of dropping history, as the journal needs to know it. It keeps no object alive.
// The journal may be given any number of the steps at once, as long as it gets them in order.
type compaction struct {
	kind       compactionKind
	collection string
	revision   int64
	// replaced is the revision of the record that a trimmed event replaced, or 0.
	replaced int64
}

type compactionKind uint8

const (
	trimmedWrite compactionKind = iota
	trimmedDelete
	compactedAll
	removedCollection
	forgottenUpTo
)

func compactionOf(trimmed *Event) compaction {
	c := compaction{kind: trimmedWrite, collection: trimmed.Collection, revision: trimmed.Revision}
	if trimmed.Entry == nil {
		c.kind = trimmedDelete
	}
	if trimmed.Prev != nil {
		c.replaced = trimmed.Prev.Revision
	}
	return c
}

// noteCompaction queues a step for the journal, if there is one. The caller holds writeMu.
func (s *Store) noteCompaction(c compaction) {
	if s.options.Journal != nil {
		s.compactions = append(s.compactions, c)
	}
}

func (s *Store) takeCompactions() []compaction {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	taken := s.compactions
	s.compactions = nil
	return taken
}

// newBatch returns what takes a journal from marks through the compactions and the events.
func newBatch(marks Watermarks, compactions []compaction, events []*Event) Batch {
	batch := Batch{Watermarks: marks}
	next := &batch.Watermarks
	next.CompactRevisions = map[string]int64{}
	for _, c := range compactions {
		if c.replaced != 0 {
			batch.Drop = append(batch.Drop, c.replaced)
		}
		switch c.kind {
		case trimmedWrite:
			next.CompactRevisions[c.collection] = c.revision
		case trimmedDelete:
			next.CompactRevisions[c.collection] = c.revision
			batch.Drop = append(batch.Drop, c.revision)
		case compactedAll:
			next.CompactRevision = max(next.CompactRevision, c.revision)
		case removedCollection:
			next.CompactRevisions[c.collection] = 0
			next.CompactRevision = max(next.CompactRevision, c.revision)
		case forgottenUpTo:
			next.Forgotten = max(next.Forgotten, c.revision)
		}
	}
	for _, event := range events {
		entry := event.Entry
		if entry == nil {
			entry = &Entry{Key: event.Prev.Key, Revision: event.Revision}
		}
		batch.Records = append(batch.Records, Record{event.Collection, entry, event.Time, event.Author()})
		next.Revision = event.Revision
	}
	return batch
}
