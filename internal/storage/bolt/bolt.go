// Package bolt is the embedded store's journal: one bbolt file in a data directory.
//
// # Format 1
//
// Numbers are big-endian and 8 bytes long, unless record.go says otherwise.
//
//	bucket "meta"     "format", "revision", "forgotten", "floor": numbers (see mvcc.Watermarks)
//	                  "digest": optional (see digest.go)
//	bucket "floors"   collection: its compact revision
//	bucket "records"  revision: record (see record.go)
//
// # Format 2
//
// The bucket "meta" may have "level", a level.Stamp. If that is of a release above 1.34, the format is 2, and nothing else
// differs. A keelson that knows only format 1 would drop the newer fields at each update, and this makes it refuse the file.
//
// # Format 3
//
//	bucket "bases"    ID: what packed records are deltas against (see bases.go)
//
// A file has format 3 from the transaction that writes its first packed record, whatever its level. Plain
// records stay valid, so a file is migrated by replacing them a batch at a time, as mvcc.Open does.
//
// # Pages
//
// Revisions only grow, so records are appended at the right edge of the tree.
//
// The list of free pages is not stored, since bbolt would write all of it at each commit. It is
// found at each start, which reads the whole file anyway. A file that has such a list opens too.
package bolt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// FileName is the database's name in the data directory.
const FileName = "keelson.db"

const (
	firstFormat, levelFormat, packedFormat = 1, 2, 3
	// format is the newest.
	format = packedFormat
)

var (
	metaBucket             = []byte("meta")
	compactRevisionsBucket = []byte("floors")
	recordsBucket          = []byte("records")
	basesBucket            = []byte("bases")

	formatKey = []byte("format")
	levelKey  = []byte("level")
)

// Options configure a Journal.
type Options struct {
	// QuotaBytes, unless it is 0, bounds the pages that are in use, and the live objects at their unpacked size.
	QuotaBytes int64
	// QuotaCause, if set, is what a write is told at the quota, in place of the file's name and the flag's.
	QuotaCause string
	// Logger is told of failures that no write is told of. The default discards them.
	Logger *slog.Logger
}

// A Journal is an open, locked database.
type Journal struct {
	options Options
	// path is the database's name, and realPath the same without symbolic links.
	path, realPath string
	// These say why a write is refused at each limit.
	quotaCause, unpackedCause, diskCause string

	db       *bbolt.DB
	file     *os.File
	pageSize int
	// size is the bytes of all pages, free or not.
	size   int64
	digest digest
	bases  *baseTable
	// buffer holds the records of one batch, which bbolt reads until it commits.
	buffer []byte
	// appended counts towards residentBytes, and lastAppended is what it was at the last call of Space.
	appended, lastAppended int

	// shrinkage is the copy in progress, if any. None begins before shrinkAfter.
	shrinkage   *shrinkage
	shrinkAfter time.Time
	// closing has the files that a copy has replaced.
	closing sync.WaitGroup
}

// view reads the database, taking any failure for damage.
func (j *Journal) view(read func(*bbolt.Tx) error) error {
	if err := guarded(func() error { return j.db.View(read) }); err != nil {
		return damaged(j.path, err)
	}
	return nil
}

// Watermarks implements mvcc.Journal.
func (j *Journal) Watermarks() (mvcc.Watermarks, error) {
	marks := mvcc.Watermarks{CompactRevisions: map[string]int64{}}
	err := j.view(func(tx *bbolt.Tx) error {
		for key, mark := range markKeys(&marks) {
			*mark = readNumber(tx.Bucket(metaBucket).Get([]byte(key)))
		}
		marks.Level = level.Stamp(tx.Bucket(metaBucket).Get(levelKey))
		return tx.Bucket(compactRevisionsBucket).ForEach(func(collection, compactRevision []byte) error {
			marks.CompactRevisions[string(collection)] = readNumber(compactRevision)
			return nil
		})
	})
	return marks, err
}

// Release returns the release of Kubernetes that the database was last served at.
func (j *Journal) Release() (level.Release, error) {
	marks, err := j.Watermarks()
	if err != nil {
		return 0, err
	}
	release, err := marks.Level.Release()
	if err != nil {
		return 0, fmt.Errorf("%s: %w", j.path, err)
	}
	return release, nil
}

func markKeys(marks *mvcc.Watermarks) map[string]*int64 {
	return map[string]*int64{"revision": &marks.Revision, "forgotten": &marks.Forgotten, "floor": &marks.CompactRevision}
}

// Replay implements mvcc.Journal.
func (j *Journal) Replay(visit func(mvcc.Record) error) error {
	return j.view(func(tx *bbolt.Tx) error {
		defer releasePages(j.db, tx.Size())
		decoder := newRecordDecoder(j.bases.byID)
		return tx.Bucket(recordsBucket).ForEach(func(key, value []byte) error {
			record, err := decoder.decode(key, value)
			if err != nil {
				return err
			}
			return visit(record)
		})
	})
}

// residentBytes is about how much of the file may be in resident memory.
const residentBytes = 4 << 20

// buffers are for the records of one append. An idle journal keeps none.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Append implements mvcc.Journal.
func (j *Journal) Append(batch mvcc.Batch) error {
	var transaction int
	before, hadBases := j.digest, j.bases.lastID > 0
	// bbolt reads the values from the buffer until the transaction ends.
	kept := buffers.Get().(*[]byte)
	j.buffer = (*kept)[:0]
	defer func() {
		j.appended += len(j.buffer)
		if cap(j.buffer) <= 1<<20 {
			*kept = j.buffer
			buffers.Put(kept)
		}
		j.buffer = nil
	}()
	err := j.db.Update(func(tx *bbolt.Tx) error {
		transaction = tx.ID()
		// Each append reads a little of the mapping, and the kernel maps in all that is near.
		j.appended += j.pageSize
		if j.appended > residentBytes {
			j.appended = 0
			releasePages(j.db, tx.Size())
		}
		return j.put(tx, batch)
	})
	if err == nil {
		if j.shrinkage != nil {
			j.shrinkage.follow(batch, j.bases, len(j.buffer))
		}
		j.bases.commit()
		if len(batch.Replace) > 0 && !hadBases && j.bases.lastID > 0 {
			j.options.Logger.Info("migrating the database: an earlier keelson can no longer open it", "path", j.path, "format", packedFormat)
		}
		return j.measure()
	}
	if transaction == 0 {
		return err
	}
	j.digest = before
	j.bases.rollBack()
	if refusedForSpace(err) && !j.hasMeta(uint64(transaction)) {
		// Only free pages were written, and bbolt has rolled back, so the file is as good as before.
		if j.shrinkage != nil {
			j.abandonShrinkage()
		}
		return fmt.Errorf("%w: %s: %w: delete objects, or free space on its disk", mvcc.ErrNoSpace, j.path, err)
	}
	if stuck := j.withdraw(uint64(transaction)); stuck != nil {
		return fmt.Errorf("%s: %w; a restart may show this write, which could not be taken back: %w", j.path, err, stuck)
	}
	return fmt.Errorf("%s: %w", j.path, err)
}

// hasMeta reports whether the file may have a transaction's meta page, which is what commits it.
func (j *Journal) hasMeta(transaction uint64) bool {
	found, err := readMeta(j.file, metaOffset(transaction, j.pageSize))
	return err != nil || found.transaction() == transaction
}

// withdraw takes a failed transaction out of the file. If only its last fsync failed,
// its meta page is in the kernel's cache, where the next start would find it.
func (j *Journal) withdraw(transaction uint64) error {
	if !j.hasMeta(transaction) {
		return nil
	}
	before, err := readMeta(j.file, metaOffset(transaction-1, j.pageSize))
	if err == nil {
		_, err = j.file.WriteAt(before[:], metaOffset(transaction, j.pageSize))
	}
	return errors.Join(err, j.db.Sync())
}

// Close releases the lock.
func (j *Journal) Close() error {
	if j.shrinkage != nil {
		j.abandonShrinkage()
	}
	j.closing.Wait()
	return j.db.Close()
}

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
