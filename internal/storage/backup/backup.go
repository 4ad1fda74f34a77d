package backup

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/encryption"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

// A Backup is objects as a data directory holds them.
type Backup struct {
	Manifest
	// Records are in the order of revisions.
	Records []mvcc.Record
}

// Contents are a store's objects at one revision, in the clear.
type Contents struct {
	Records  []mvcc.Record
	Revision int64
	Level    level.Stamp
	// Unused is a revision from which on the store has given out none.
	Unused int64
}

// Of returns the backup of contents, whose Records it takes over. It fails if an object cannot be read.
func Of(contents Contents, keyring *encryption.Keyring, now time.Time) (*Backup, error) {
	b := &Backup{
		Manifest: Manifest{Taken: now, Revision: contents.Revision, Level: contents.Level, Objects: len(contents.Records), Encrypted: map[string]int{}},
		Records:  contents.Records,
	}
	byRevision := func(a, b mvcc.Record) int { return cmp.Compare(a.Entry.Revision, b.Entry.Revision) }
	slices.SortFunc(b.Records, byRevision)
	var previous int64
	for i, record := range b.Records {
		entry := record.Entry
		if entry.Unreadable != "" {
			return nil, errors.New(entry.Unreadable)
		}
		// In etcd one transaction can write several objects. A data directory has one record for each revision.
		if entry.Revision == previous {
			b.Revision = max(b.Revision+1, contents.Unused)
			data, err := codec.Stamp(entry.Data(), b.Revision)
			if err != nil {
				return nil, err
			}
			record.Entry = &mvcc.Entry{Key: entry.Key, Revision: b.Revision, Body: packed.Plain(data), Header: entry.Header}
		}
		previous, record.Time = entry.Revision, now
		var err error
		if b.Records[i], err = keyring.SealRecord(record); err != nil {
			return nil, err
		}
		body := b.Records[i].Entry.Body
		if key := encryption.KeyOf(body.Stored()); key != "" && body.Base() == nil {
			b.Encrypted[key]++
		}
	}
	slices.SortFunc(b.Records, byRevision)
	return b, nil
}

// Ahead returns a revision beyond any that a store can have reached since it was at the given one.
//
// It is the time in microseconds: no store makes a million writes a second, so this is also
// beyond the revisions of any earlier restore, even of the same backup. A fixed jump is not.
func Ahead(revision int64, now time.Time) int64 {
	if now.UnixMicro() > revision+1e6 {
		return now.UnixMicro()
	}
	return revision + 1e9 // this clock is behind that of an earlier restore
}
