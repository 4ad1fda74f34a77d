// Package bolt is the embedded store's journal: one bbolt file in a data directory.
//
// # Format 1
//
// Numbers are big-endian and 8 bytes long, unless record.go says otherwise.
//
//	bucket "meta"     "format", "revision", "forgotten", "floor": numbers (see store.Marks)
//	bucket "floors"   collection: number
//	bucket "records"  revision: record (see record.go)
//
// Revisions only grow, so records are appended at the right edge of the tree.
package bolt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/keelson/keelson/internal/store"
)

// FileName is the database's name in the data directory.
const FileName = "keelson.db"

const format = 1

var (
	metaBucket    = []byte("meta")
	floorsBucket  = []byte("floors")
	recordsBucket = []byte("records")
)

// A Journal is an open, locked database.
type Journal struct {
	db *bbolt.DB
	// buffer holds the records of one batch, which bbolt reads until it commits.
	buffer []byte
}

// Open locks and opens the database in a data directory, making both if they are missing.
func Open(dir string) (*Journal, error) {
	path := filepath.Join(dir, FileName)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, unusable(dir, err)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, unusable(dir, err)
		}
	}
	db, err := open(path)
	var pathError *fs.PathError
	switch {
	case errors.Is(err, bbolterrors.ErrTimeout):
		return nil, fmt.Errorf("the data directory %s is locked by another keelson: stop that one, or choose another directory", dir)
	case errors.As(err, &pathError):
		return nil, unusable(dir, err)
	case err != nil:
		return nil, damaged(path, err)
	}
	j := &Journal{db: db}
	if err := j.checkFormat(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return j, nil
}

func unusable(dir string, err error) error {
	return fmt.Errorf("cannot use the data directory %s (%w): fix its permissions, or choose another directory", dir, err)
}

func damaged(path string, err error) error {
	return fmt.Errorf("%s is damaged (%w) and has been left as it is: restore it from a backup", path, err)
}

func open(path string) (db *bbolt.DB, err error) {
	// bbolt would take an empty file for a new database.
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return nil, errors.New("the file is empty")
	}
	err = guarded(func() (err error) {
		db, err = bbolt.Open(path, 0o600, &bbolt.Options{
			Timeout: 100 * time.Millisecond, FreelistType: bbolt.FreelistMapType, NoStatistics: true,
		})
		return err
	})
	return db, err
}

// create makes an empty database appear at path all at once, so that a crash
// leaves none that is half made, and a second server never replaces the first's.
func create(path string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), FileName+".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	db, err := bbolt.Open(draft.Name(), 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{metaBucket, floorsBucket, recordsBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put([]byte("format"), number(format))
	})
	if err := errors.Join(err, db.Sync(), db.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		// Some file systems have no hard links.
		if err := os.Rename(draft.Name(), path); err != nil {
			return err
		}
	}
	return syncDirectory(filepath.Dir(path))
}

func (j *Journal) checkFormat() error {
	var found int64
	err := j.view(func(tx *bbolt.Tx) error {
		if info, err := os.Stat(j.db.Path()); err == nil && info.Size() < tx.Size() {
			return fmt.Errorf("it has been cut from %d to %d bytes", tx.Size(), info.Size())
		}
		if meta := tx.Bucket(metaBucket); meta != nil {
			found = readNumber(meta.Get([]byte("format")))
		}
		if found == 0 {
			return errors.New("it has no format version")
		}
		return nil
	})
	if err == nil && found != format {
		return fmt.Errorf("%s has format %d, and this keelson reads format %d: use the newer keelson that wrote it",
			j.db.Path(), found, format)
	}
	return err
}

// view reads the database, taking any failure for damage.
func (j *Journal) view(read func(*bbolt.Tx) error) error {
	if err := guarded(func() error { return j.db.View(read) }); err != nil {
		return damaged(j.db.Path(), err)
	}
	return nil
}

// Marks implements store.Journal.
func (j *Journal) Marks() (store.Marks, error) {
	marks := store.Marks{Floors: map[string]int64{}}
	err := j.view(func(tx *bbolt.Tx) error {
		for key, mark := range markKeys(&marks) {
			*mark = readNumber(tx.Bucket(metaBucket).Get([]byte(key)))
		}
		return tx.Bucket(floorsBucket).ForEach(func(collection, floor []byte) error {
			marks.Floors[string(collection)] = readNumber(floor)
			return nil
		})
	})
	return marks, err
}

func markKeys(marks *store.Marks) map[string]*int64 {
	return map[string]*int64{"revision": &marks.Revision, "forgotten": &marks.Forgotten, "floor": &marks.Floor}
}

// Replay implements store.Journal.
func (j *Journal) Replay(visit func(store.Record) error) error {
	return j.view(func(tx *bbolt.Tx) error {
		defer releasePages(j.db, tx.Size())
		return tx.Bucket(recordsBucket).ForEach(func(key, value []byte) error {
			record, err := decodeRecord(readNumber(key), value)
			if err != nil {
				return err
			}
			return visit(record)
		})
	})
}

// Append implements store.Journal.
func (j *Journal) Append(batch store.Batch) error {
	return j.db.Update(func(tx *bbolt.Tx) error {
		var errs []error
		records := tx.Bucket(recordsBucket)
		records.FillPercent = 1 // nothing is ever inserted between two records
		if j.buffer = j.buffer[:0]; cap(j.buffer) > 1<<20 {
			j.buffer = nil
		}
		for _, record := range batch.Records {
			start := len(j.buffer)
			j.buffer = appendRecord(j.buffer, record)
			errs = append(errs, records.Put(number(record.Entry.Revision), j.buffer[start:]))
		}
		for _, revision := range batch.Drop {
			errs = append(errs, records.Delete(number(revision)))
		}
		for collection, floor := range batch.Marks.Floors {
			errs = append(errs, tx.Bucket(floorsBucket).Put([]byte(collection), number(floor)))
		}
		meta := tx.Bucket(metaBucket)
		for key, mark := range markKeys(&batch.Marks) {
			errs = append(errs, meta.Put([]byte(key), number(*mark)))
		}
		return errors.Join(errs...)
	})
}

// Close releases the lock.
func (j *Journal) Close() error { return j.db.Close() }

func number(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func readNumber(data []byte) int64 {
	if len(data) != 8 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(data))
}

// guarded turns a panic, or a fault in the mapped file, into an error. bbolt meets damage with either.
func guarded(run func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return run()
}

func syncDirectory(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // which cannot sync a directory
	}
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}
