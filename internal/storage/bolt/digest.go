package bolt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"go.etcd.io/bbolt"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A digest stands for the revisions that have records, for the bases, and for the watermarks. A record's own
// checksum cannot show that another is missing. It is a sum, so that a batch moves it by what it changes.
//
// It is stored as the number of its transaction, the sum, and the checksum of both. A file need not
// have one, and one of an earlier transaction is ignored: the first releases do not keep it.
type digest uint64

var digestKey = []byte("digest")

// term spreads a named number over 64 bits. A record's revision has no name.
func term(name string, n int64) digest {
	x := uint64(n)
	if name != "" {
		x += uint64(crc32.ChecksumIEEE([]byte(name))) << 32
	}
	for range 2 {
		x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	}
	return digest(x ^ x>>32)
}

// stored returns what a transaction keeps under digestKey. d has the records, the bases and the collections' compact revisions.
func (d digest) stored(transaction int, marks *mvcc.Watermarks) []byte {
	for key, mark := range markKeys(marks) {
		d += term("/"+key, *mark)
	}
	out := binary.BigEndian.AppendUint64(number(int64(transaction)), uint64(d))
	return binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(out))
}

// checkDigest returns the digest of what is there, if that is all that should be. It counts the records that use each base.
func checkDigest(tx *bbolt.Tx, marks mvcc.Watermarks, bases *baseTable) (digest, error) {
	var found digest
	for id := range bases.byID {
		found += baseTerm(id)
	}
	for collection, compactRevision := range marks.CompactRevisions {
		found += term(collection, compactRevision)
	}
	records := tx.Bucket(recordsBucket).Cursor()
	for key, value := records.First(); key != nil; key, value = records.Next() {
		found += term("", readNumber(key))
		if baseID, _ := cutBaseID(value); !bases.count(baseID) {
			return 0, fmt.Errorf("the record of revision %d lacks its base", readNumber(key))
		}
	}
	switch kept := tx.Bucket(metaBucket).Get(digestKey); {
	case kept == nil:
	case len(kept) != 20 || binary.BigEndian.Uint32(kept[16:]) != crc32.ChecksumIEEE(kept[:16]):
		return 0, errors.New("its digest fails its checksum")
	case readNumber(kept[:8]) == int64(tx.ID()) && string(kept) != string(found.stored(tx.ID(), &marks)):
		return 0, errors.New("its records and marks are not those that were written")
	}
	return found, nil
}
