package bolt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"go.etcd.io/bbolt"

	"github.com/keelson/keelson/internal/storage/durable"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A shrinkage is a copy of the database, without its free pages, that is being made to take its place.
//
// bbolt never makes a file smaller, so the records are copied to a new one, a few at a time between appends.
// The database stays the only truth meanwhile. New records have higher revisions than any that has been copied,
// so the copy meets them later; records that are dropped behind it are dropped from it at its next step. The step
// that reaches the end also copies the watermarks, and renames the copy over the database before any other append.
// Both files then hold the same, so it does not matter which of them a crash leaves under the name.
type shrinkage struct {
	copy *Journal
	// Bases are copied in the same way, since their IDs only grow too.
	records, bases progress
	// appended is the bytes added since the last step. The next copies that much more, so that it gains on the writers.
	appended int
}

// A progress is how far a bucket has been copied.
type progress struct {
	// next is the least key that has not been copied, and dropped are those below it that have gone since.
	next    int64
	dropped []int64
}

const (
	// copySuffix ends the name of the copy.
	copySuffix = ".shrinking"
	// minShrink is the least free space that is worth a copy.
	minShrink = 4 << 20
	// shrinkStep is how much one step copies, and so how long a write may have to wait.
	shrinkStep = 1 << 20
	// shrinkPause is the wait after a copy has failed.
	shrinkPause = time.Minute
)

// Shrink implements mvcc.Journal. It begins once more than half of the database is free pages.
func (j *Journal) Shrink() (more bool, err error) {
	if j.shrinkage == nil && !j.worthShrinking() {
		return false, nil
	}
	var done bool
	err = guarded(func() (err error) {
		done, err = j.copySome()
		return err
	})
	if err == nil && !done {
		return true, nil
	}
	if err == nil {
		err = os.Rename(j.realPath+copySuffix, j.realPath)
	}
	if err != nil {
		// The database itself has not been touched.
		j.options.Logger.Warn("cannot shrink the database", "path", j.path, "error", err)
		j.abandonShrinkage()
		return false, nil
	}
	return false, j.adoptCopy()
}

func (j *Journal) worthShrinking() bool {
	size, free := j.usage()
	used := size - free
	// Windows does not let an open file be replaced.
	if free < max(minShrink, used) || time.Now().Before(j.shrinkAfter) || runtime.GOOS == "windows" {
		return false
	}
	available, known := availableBytes(j.file)
	return !known || available > used+used/2
}

func (j *Journal) beginShrinkage() error {
	info, err := j.file.Stat()
	if err != nil {
		return err
	}
	path := j.realPath + copySuffix
	if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	fresh := &Journal{}
	if err := fresh.openDatabase(path, false); err != nil {
		return err
	}
	j.shrinkage = &shrinkage{copy: fresh}
	return errors.Join(fresh.file.Chmod(info.Mode().Perm()), fresh.db.Update(initialize))
}

// copySome does one step, and reports whether the copy is complete and durable.
func (j *Journal) copySome() (done bool, err error) {
	if j.shrinkage == nil {
		if err := j.beginShrinkage(); err != nil {
			return false, err
		}
	}
	s := j.shrinkage
	marks, err := j.Watermarks()
	if err != nil {
		return false, err
	}
	// The copy reads the values from the database's mapping when it commits, so that transaction is the inner one.
	err = j.db.View(func(from *bbolt.Tx) error {
		defer releasePages(j.db, from.Size())
		return s.copy.db.Update(func(to *bbolt.Tx) (err error) {
			releasePages(s.copy.db, to.Size())
			if done, err = s.copyBuckets(from, to); err != nil || !done {
				return err
			}
			return s.copy.putWatermarks(to, marks)
		})
	})
	s.appended = 0
	if err == nil && done && s.copy.digest != j.digest {
		return false, errors.New("the copy does not have the same records")
	}
	return done, err
}

func (s *shrinkage) copyBuckets(from, to *bbolt.Tx) (done bool, err error) {
	records := to.Bucket(recordsBucket)
	records.FillPercent = 1
	done, err = s.copyBucket(&s.records, from.Bucket(recordsBucket), records, func(revision int64) digest { return term("", revision) })
	if err != nil || from.Bucket(basesBucket) == nil {
		return done, err
	}
	bases, err := writableBases(to)
	if err != nil {
		return false, err
	}
	basesDone, err := s.copyBucket(&s.bases, from.Bucket(basesBucket), bases, baseTerm)
	return done && basesDone, err
}

// copyBucket does one step for a bucket, and reports whether it has reached the end.
func (s *shrinkage) copyBucket(p *progress, from, to *bbolt.Bucket, termOf func(int64) digest) (done bool, err error) {
	for _, dropped := range p.dropped {
		if to.Get(number(dropped)) == nil {
			continue
		}
		if err := to.Delete(number(dropped)); err != nil {
			return false, err
		}
		s.copy.digest -= termOf(dropped)
	}
	p.dropped = nil
	cursor, left := from.Cursor(), shrinkStep+2*s.appended
	for key, value := cursor.Seek(number(p.next)); key != nil; key, value = cursor.Next() {
		if left <= 0 {
			return false, nil
		}
		if err := to.Put(key, value); err != nil {
			return false, err
		}
		s.copy.digest += termOf(readNumber(key))
		p.next = readNumber(key) + 1
		left -= len(value)
	}
	return true, nil
}

// follow notes a batch that the database has taken, and that bases has yet to commit.
func (s *shrinkage) follow(batch mvcc.Batch, bases *baseTable, bytes int) {
	s.appended += bytes
	for _, revision := range batch.Drop {
		s.records.drop(revision)
	}
	for _, changed := range bases.undo {
		if _, kept := bases.byID[changed.id]; !kept {
			s.bases.drop(changed.id)
		}
	}
}

func (p *progress) drop(key int64) {
	if key < p.next {
		p.dropped = append(p.dropped, key)
	}
}

// adoptCopy makes the copy, which has been renamed, the database.
func (j *Journal) adoptCopy() error {
	former, fresh := j.db, j.shrinkage.copy
	j.db, j.file, j.pageSize, j.shrinkage = fresh.db, fresh.file, fresh.pageSize, nil
	// Until the new name is durable, a power failure could bring back the former file, without the writes to come.
	err := durable.SyncDirectory(filepath.Dir(j.realPath))
	// Freeing a large file's blocks takes a while.
	j.closing.Go(func() { _ = former.Close() })
	if err := errors.Join(err, j.measure()); err != nil {
		return fmt.Errorf("cannot replace %s with its smaller copy: %w", j.path, err)
	}
	return nil
}

func (j *Journal) abandonShrinkage() {
	if j.shrinkage != nil {
		_ = j.shrinkage.copy.db.Close() // its content is not needed
	}
	_ = os.Remove(j.realPath + copySuffix) // or else the next copy, or the next start, removes it
	j.shrinkage, j.shrinkAfter = nil, time.Now().Add(shrinkPause)
}
