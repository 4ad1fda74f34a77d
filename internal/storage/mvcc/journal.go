package mvcc

import (
	"fmt"
	"time"
)

// A Journal keeps a store's events on disk. The store makes one call at a time.
type Journal interface {
	// Watermarks returns the marks as the batches so far have left them.
	Watermarks() (Watermarks, error)
	// Replay calls visit with each record that has not been dropped, in the order of revisions.
	Replay(visit func(Record) error) error
	// Append returns once the whole batch is durable. A crash leaves all of it or none.
	Append(batch Batch) error
	Close() error
}

// A Record is an event as a journal holds it.
type Record struct {
	Collection string
	// Entry has no Data if the record is of a delete.
	Entry *Entry
	Time  time.Time
	Author
}

// Watermarks say how far the journal and its history reach.
type Watermarks struct {
	// Revision is the highest ever used, even if its record is gone.
	Revision int64
	// Forgotten is the last revision that left the history. Records up to it are only live objects,
	// or the previous states of later records.
	Forgotten int64
	// CompactRevision is that of all collections, and Floors holds later ones. A batch has only those that moved.
	CompactRevision  int64
	CompactRevisions map[string]int64
}

// A Batch is one atomic change to a journal.
type Batch struct {
	Records []Record
	// Drop lists the revisions whose records are no longer needed.
	Drop       []int64
	Watermarks Watermarks
}

func (s *Store) replay(journal Journal) (Watermarks, error) {
	marks, err := journal.Watermarks()
	if err != nil {
		return marks, err
	}
	s.compactRevision, s.trimmed = marks.CompactRevision, marks.Forgotten
	for name, compactRevision := range marks.CompactRevisions {
		s.collection(name).compactRevision = compactRevision
	}
	s.revision.Store(max(firstRevision, marks.Revision))
	return marks, journal.Replay(func(record Record) error {
		c := s.collection(record.Collection)
		event := &Event{
			Collection: record.Collection, Revision: record.Entry.Revision,
			Entry: record.Entry, Prev: c.get(record.Entry.Key), Time: record.Time, Author: record.Author,
		}
		if record.Entry.Data == nil {
			event.Entry = nil
		}
		if event.Revision > marks.Revision || event.Entry == nil && event.Prev == nil {
			return fmt.Errorf("the record of revision %d does not fit those before it", event.Revision)
		}
		s.apply(c, event)
		if event.Revision > marks.Forgotten {
			s.record(c, event)
		}
		return nil
	})
}

// nextBatch returns what the journal needs for the events and for the history trimmed since marks.
func (s *Store) nextBatch(events []*Event, marks Watermarks) Batch {
	s.mu.Lock()
	forgotten := s.forgotten
	s.forgotten, marks.CompactRevision = nil, s.compactRevision
	s.mu.Unlock()

	batch := Batch{Watermarks: marks}
	batch.Watermarks.CompactRevisions = map[string]int64{}
	for _, event := range forgotten {
		if event.Prev != nil {
			batch.Drop = append(batch.Drop, event.Prev.Revision)
		}
		if event.Entry == nil {
			batch.Drop = append(batch.Drop, event.Revision)
		}
		batch.Watermarks.Forgotten, batch.Watermarks.CompactRevisions[event.Collection] = event.Revision, event.Revision
	}
	for _, event := range events {
		entry := event.Entry
		if entry == nil {
			entry = &Entry{Key: event.Prev.Key, Revision: event.Revision}
		}
		batch.Records = append(batch.Records, Record{event.Collection, entry, event.Time, event.Author})
		batch.Watermarks.Revision = event.Revision
	}
	return batch
}
