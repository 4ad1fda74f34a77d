package mvcc

import (
	"errors"
	"fmt"

	"github.com/keelson/keelson/internal/storage/packed"
)

// A replayer fills an empty store from its journal.
type replayer struct {
	*transaction
	marks Watermarks
	// entries has the objects of each collection so far.
	entries map[string]map[string]*Entry
	// repacked are the records that the journal holds plain, as earlier formats did, and the store does not.
	repacked []Record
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
	r := &replayer{transaction: &t, marks: marks, entries: map[string]map[string]*Entry{}}
	if err := journal.Replay(r.visit); err != nil {
		return marks, err
	}
	for name, content := range r.entries {
		t.edit(name).objects = buildObjects(content)
	}
	return marks, r.replacePlainRecords(journal)
}

func (r *replayer) visit(record Record) error {
	c, key := r.edit(record.Collection), record.Entry.Key
	entries := r.entries[c.name]
	if entries == nil {
		entries = map[string]*Entry{}
		r.entries[c.name] = entries
	}
	revision, entry, prev := record.Entry.Revision, record.Entry, entries[key]
	if revision > r.marks.Revision || entry.Body.IsZero() && prev == nil {
		return fmt.Errorf("the record of revision %d does not fit those before it", revision)
	}
	if entry.Body.IsZero() {
		entry = nil
		delete(entries, key)
	} else {
		r.adopt(record, prev)
		entries[entry.Key] = entry
	}
	released := r.store.noteReplacement(c.name, prev, entry)
	c.changed = max(c.changed, revision)
	if revision <= max(r.marks.Forgotten, r.compactRevisionOf(c)) {
		c.trimmedRevision = max(c.trimmedRevision, revision)
		return nil
	}
	event := &Event{Collection: c.name, Revision: revision, Entry: entry, Prev: prev, Time: record.Time, Author: record.Author}
	r.record(c, event, released)
	if revision > r.trimmedRevision {
		r.log.append(event)
	}
	return nil
}

// adopt makes a record's entry the store's, and packs it if the journal has not.
func (r *replayer) adopt(record Record, prev *Entry) {
	s, entry := r.store, record.Entry
	entry.cache = s.cache
	var former packed.Value
	if prev != nil {
		entry.Key, former = prev.Key, prev.Body
	}
	// An encrypted record stays as it is until its object is written again.
	packable := entry.Body.Base() == nil && entry.StorageFormat == "" && packed.Packs(record.Collection, entry.Body.Len())
	if packable && s.packs(record.Collection) {
		entry.Body = s.packer.Pack(packed.Place{Collection: record.Collection, Key: entry.Key}, entry.Body.Stored(), former)
		r.repacked = append(r.repacked, record)
	}
}

// replacePlainRecords is the migration from earlier formats. A journal can hold records of both kinds, and each batch
// leaves every object as it was. So after a crash, or with a full disk, the next start just goes on from there.
func (r *replayer) replacePlainRecords(journal Journal) error {
	const batchBytes = 16 << 20 // of the records that are replaced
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
