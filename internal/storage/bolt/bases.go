package bolt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/keelson/keelson/internal/storage/packed"
)

// A baseTable has the bases that are in the file. A base is written in the transaction of the first record
// that uses it, and deleted in that of the last, so the counts need not be stored. Its ID is the journal's own, and
// above that of its parent. It is stored as:
//
//	checksum   4 bytes: CRC-32C of the ID and all that follows
//	parent     a varint: the ID of an anchor's dictionary, or 0
//	data       the rest: see package packed
type baseTable struct {
	byID   map[int64]storedBase
	ids    map[*packed.Base]int64
	lastID int64
	// undo has what the transaction in progress has changed, as it was before each step.
	undo []formerBase
}

type storedBase struct {
	base *packed.Base
	// users counts the records and anchors that name it.
	users int
}

type formerBase struct {
	id int64
	storedBase
}

// baseTerm is what a base adds to the digest.
func baseTerm(id int64) digest { return term("/base", id) }

// loadBases reads the bases, each with only its anchors as users.
func loadBases(tx *bbolt.Tx) (*baseTable, error) {
	t := &baseTable{byID: map[int64]storedBase{}, ids: map[*packed.Base]int64{}}
	bucket := tx.Bucket(basesBucket)
	if bucket == nil {
		return t, nil
	}
	return t, bucket.ForEach(func(key, value []byte) error {
		id := readNumber(key)
		if len(value) < 4 || binary.BigEndian.Uint32(value) != checksum(number(id), value[4:]) {
			return fmt.Errorf("base %d fails its checksum", id)
		}
		parentID, width := binary.Uvarint(value[4:])
		if width <= 0 || !t.count(int64(parentID)) {
			return fmt.Errorf("base %d lacks its dictionary", id)
		}
		t.put(id, storedBase{base: packed.LoadBase(t.byID[int64(parentID)].base, bytes.Clone(value[4+width:]))})
		t.lastID = id
		return nil
	})
}

// count notes a user that is in the file already, and reports whether its base is there too. An ID of 0 is none.
func (t *baseTable) count(id int64) bool {
	stored, found := t.byID[id]
	if found {
		stored.users++
		t.byID[id] = stored
	}
	return found || id == 0
}

func (t *baseTable) put(id int64, stored storedBase) {
	t.byID[id], t.ids[stored.base] = stored, id
}

// set gives a base a number of users in a way that rollBack undoes.
func (t *baseTable) set(id int64, base *packed.Base, users int) {
	t.undo = append(t.undo, formerBase{id, storedBase{base, t.byID[id].users}})
	t.restore(id, storedBase{base, users})
}

func (t *baseTable) restore(id int64, stored storedBase) {
	if stored.users > 0 {
		t.put(id, stored)
		return
	}
	delete(t.byID, id)
	delete(t.ids, stored.base)
}

func (t *baseTable) commit() { t.undo = nil }

func (t *baseTable) rollBack() {
	for i := len(t.undo) - 1; i >= 0; i-- {
		t.restore(t.undo[i].id, t.undo[i].storedBase)
	}
	t.undo = nil
}

// useBase returns the ID of a base, which may be nil, for a new user. It writes the base if the file lacks it.
func (j *Journal) useBase(tx *bbolt.Tx, base *packed.Base) (int64, error) {
	t := j.bases
	if base == nil {
		return 0, nil
	}
	if id, found := t.ids[base]; found {
		t.set(id, base, t.byID[id].users+1)
		return id, nil
	}
	parentID, err := j.useBase(tx, base.Parent())
	if err != nil {
		return 0, err
	}
	bucket, err := writableBases(tx)
	if err != nil {
		return 0, err
	}
	t.lastID++
	id := t.lastID
	t.set(id, base, 1)
	j.digest += baseTerm(id)
	start := len(j.buffer)
	j.buffer = append(binary.AppendUvarint(append(j.buffer, 0, 0, 0, 0), uint64(parentID)), base.Stored()...)
	binary.BigEndian.PutUint32(j.buffer[start:], checksum(number(id), j.buffer[start+4:]))
	return id, bucket.Put(number(id), j.buffer[start:])
}

// writableBases returns the bucket of bases. Making it is what gives a file format 3.
func writableBases(tx *bbolt.Tx) (*bbolt.Bucket, error) {
	bucket := tx.Bucket(basesBucket)
	if bucket == nil {
		var err error
		bucket, err = tx.CreateBucket(basesBucket)
		if err := errors.Join(err, tx.Bucket(metaBucket).Put(formatKey, number(packedFormat))); err != nil {
			return nil, err
		}
	}
	bucket.FillPercent = 1 // IDs only grow
	return bucket, nil
}

// releaseBase notes that a user has gone, and deletes the base if that was the last.
func (j *Journal) releaseBase(tx *bbolt.Tx, id int64) error {
	stored, found := j.bases.byID[id]
	if !found {
		return nil
	}
	j.bases.set(id, stored.base, stored.users-1)
	if stored.users > 1 {
		return nil
	}
	j.digest -= baseTerm(id)
	return errors.Join(tx.Bucket(basesBucket).Delete(number(id)), j.releaseBase(tx, j.bases.ids[stored.base.Parent()]))
}
