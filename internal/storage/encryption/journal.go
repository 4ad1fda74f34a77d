package encryption

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

// Journal returns a journal whose records are encrypted.
//
// Such a record has no labels or fields of its own. Its Data holds, encrypted, its place
// (collection and key), labels and fields, each after its length as a varint, and then the object.
func (k *Keyring) Journal(plain mvcc.Journal) mvcc.Journal { return journal{plain, k} }

type journal struct {
	mvcc.Journal
	keyring *Keyring
}

func placeOf(record mvcc.Record) string { return record.Collection + "/" + record.Entry.Key }

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

func cutText(data []byte) (text, rest []byte) {
	size, width := binary.Uvarint(data)
	if width <= 0 || size > uint64(len(data)-width) {
		return nil, nil
	}
	return data[width:][:size], data[width:][size:]
}

func (j journal) Append(batch mvcc.Batch) (err error) {
	if batch.Records, err = j.seal(batch.Records); err != nil {
		return err
	}
	if batch.Replace, err = j.seal(batch.Replace); err != nil {
		return err
	}
	return j.Journal.Append(batch)
}

// seal returns a copy of records in which those that have a key are encrypted.
func (j journal) seal(records []mvcc.Record) ([]mvcc.Record, error) {
	records = slices.Clone(records)
	for i, record := range records {
		entry, key := record.Entry, j.keyring.writer(record.Collection)
		if key == nil || entry.Body.IsZero() {
			continue
		}
		var err error
		if records[i].Entry, entry.StorageFormat, err = key.sealEntry(record); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// sealEntry returns what is stored in the place of a record's entry, and its storage format.
func (k *key) sealEntry(record mvcc.Record) (*mvcc.Entry, string, error) {
	entry, place := record.Entry, placeOf(record)
	plain := appendText(appendText(appendText(nil, place), entry.Labels.Encoded()), entry.Fields.Encoded())
	sealed, storageFormat, err := k.seal(context.Background(), place, entry.AppendData(plain))
	header := mvcc.Header{SchemaID: entry.SchemaID, Expires: entry.Expires}
	return &mvcc.Entry{Key: entry.Key, Revision: entry.Revision, Body: packed.Plain(sealed), Header: header}, storageFormat, err
}

func (j journal) Replay(visit func(mvcc.Record) error) error {
	// The journal would report this as damage.
	var locked error
	err := j.Journal.Replay(func(record mvcc.Record) error {
		if err := j.keyring.OpenRecord(record); err != nil {
			locked = fmt.Errorf("the data directory is left as it is, because %w", err)
			return locked
		}
		return visit(record)
	})
	if locked != nil {
		return locked
	}
	return err
}

// OpenRecord decrypts, in place, a record as a journal or a backup holds it.
func (k *Keyring) OpenRecord(record mvcc.Record) error {
	entry := record.Entry
	if entry.Body.IsZero() {
		return nil
	}
	stored := entry.Body.Stored()
	if entry.Body.Base() != nil {
		stored = nil // a packed record is in the clear, which the keys must still allow
	}
	place := placeOf(record)
	plain, storageFormat, err := k.open(context.Background(), record.Collection, place, stored, func(plain []byte) bool {
		return bytes.HasPrefix(plain, appendText(nil, place))
	})
	if err != nil {
		return fmt.Errorf("%s (revision %d) cannot be read: %w", place, entry.Revision, err)
	}
	if storageFormat != "" {
		_, rest := cutText(plain)
		labels, rest := cutText(rest)
		fields, data := cutText(rest)
		entry.Labels, entry.Fields = mvcc.PairsBuilder(labels).Pairs(), mvcc.PairsBuilder(fields).Pairs()
		entry.Body, entry.StorageFormat = packed.Plain(data), storageFormat
	}
	return nil
}
