package bolt

import (
	"errors"

	"go.etcd.io/bbolt"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// put makes the changes of a batch in a transaction.
func (j *Journal) put(tx *bbolt.Tx, batch mvcc.Batch) error {
	var errs []error
	records := tx.Bucket(recordsBucket)
	records.FillPercent = 1 // nothing is ever inserted between two records
	putRecord := func(record mvcc.Record) {
		baseID, err := j.useBase(tx, record.Entry.Body.Base())
		start := len(j.buffer)
		j.buffer = appendRecord(j.buffer, record, baseID)
		errs = append(errs, errors.Join(err, records.Put(number(record.Entry.Revision), j.buffer[start:])))
	}
	for _, record := range batch.Replace {
		formerBase, _ := cutBaseID(records.Get(number(record.Entry.Revision)))
		putRecord(record)
		errs = append(errs, j.releaseBase(tx, formerBase))
	}
	for _, record := range batch.Records {
		putRecord(record)
		j.digest += term("", record.Entry.Revision)
	}
	cursor := records.Cursor()
	for _, revision := range batch.Drop {
		if key, value := cursor.Seek(number(revision)); readNumber(key) == revision {
			baseID, _ := cutBaseID(value)
			errs = append(errs, cursor.Delete(), j.releaseBase(tx, baseID))
			j.digest -= term("", revision)
		}
	}
	return errors.Join(append(errs, j.putWatermarks(tx, batch.Watermarks))...)
}

// putWatermarks is the last step of a transaction, since it writes the digest too.
func (j *Journal) putWatermarks(tx *bbolt.Tx, marks mvcc.Watermarks) error {
	var errs []error
	for collection, compactRevision := range marks.CompactRevisions {
		revisions := tx.Bucket(compactRevisionsBucket)
		if former := revisions.Get([]byte(collection)); former != nil {
			j.digest -= term(collection, readNumber(former))
		}
		if compactRevision == 0 {
			errs = append(errs, revisions.Delete([]byte(collection)))
			continue
		}
		errs = append(errs, revisions.Put([]byte(collection), number(compactRevision)))
		j.digest += term(collection, compactRevision)
	}
	meta := tx.Bucket(metaBucket)
	for key, mark := range markKeys(&marks) {
		errs = append(errs, meta.Put([]byte(key), number(*mark)))
	}
	errs = append(errs, putLevel(meta, marks.Level))
	return errors.Join(append(errs, meta.Put(digestKey, j.digest.stored(tx.ID(), &marks)))...)
}

// putLevel records the level, and the format that it calls for.
func putLevel(meta *bbolt.Bucket, stamp level.Stamp) error {
	if string(meta.Get(levelKey)) == string(stamp) {
		return nil
	}
	var needed int64 = firstFormat
	switch {
	case readNumber(meta.Get(formatKey)) == packedFormat:
		needed = packedFormat
	case stamp.IsAboveDefault():
		needed = levelFormat
	}
	return errors.Join(meta.Put(levelKey, []byte(stamp)), meta.Put(formatKey, number(needed)))
}
