package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/keelson/keelson/internal/storage/durable"
)

// ErrLocked reports a data directory that is open elsewhere.
var ErrLocked = errors.New("locked by another keelson")

// Open locks and opens the database in a data directory, making both if they are missing.
// It changes nothing in a file that it refuses.
func Open(dir string) (*Journal, error) {
	path := filepath.Join(dir, FileName)
	if err := durable.MakeDirectory(dir); err != nil {
		return nil, unusable(dir, err)
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return nil, unusable(dir, err)
		}
	}
	// To open a file for writing, bbolt must already trust its pages.
	j, err := open(path, true)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkLayout(j.file, j.pageSize), j.Close()); err != nil {
		return nil, damaged(path, err)
	}
	if j, err = open(path, false); err != nil {
		return nil, err
	}
	if err := j.verify(); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

// CheckUnlocked fails with ErrLocked if a server has the directory open, and for no other cause.
func CheckUnlocked(dir string) error {
	j, err := open(filepath.Join(dir, FileName), true)
	if errors.Is(err, ErrLocked) {
		return err
	} else if err == nil {
		_ = j.Close() // nothing was written
	}
	return nil
}

func unusable(dir string, err error) error {
	return fmt.Errorf("cannot use the data directory %s (%w): fix its permissions, or choose another directory", dir, err)
}

func damaged(path string, err error) error {
	return fmt.Errorf("%s is damaged (%w) and has been left as it is: restore it from a backup", path, err)
}

func open(path string, readOnly bool) (*Journal, error) {
	// bbolt would take an empty file for a new database.
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return nil, damaged(path, errors.New("the file is empty"))
	}
	j := &Journal{}
	err := guarded(func() (err error) {
		j.db, err = bbolt.Open(path, 0o600, &bbolt.Options{
			ReadOnly: readOnly, Timeout: 100 * time.Millisecond, FreelistType: bbolt.FreelistMapType, NoStatistics: true,
			OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
				j.file, err = os.OpenFile(name, flag, mode)
				return j.file, err
			},
		})
		return err
	})
	var pathError *fs.PathError
	dir := filepath.Dir(path)
	switch {
	case errors.Is(err, bbolterrors.ErrTimeout):
		return nil, fmt.Errorf("the data directory %s is %w: stop that one, or choose another directory", dir, ErrLocked)
	case errors.As(err, &pathError):
		return nil, unusable(dir, err)
	case err != nil:
		return nil, damaged(path, err)
	}
	j.pageSize = j.db.Info().PageSize
	return j, nil
}

// verify checks what a well-formed file holds.
func (j *Journal) verify() error {
	if err := j.checkFormat(); err != nil {
		return err
	}
	marks, err := j.Watermarks()
	if err != nil {
		return err
	}
	if err := j.view(func(tx *bbolt.Tx) (err error) { j.digest, err = checkDigest(tx, marks); return err }); err != nil {
		return err
	}
	// A server that was killed may have left its last write in the kernel's cache. Clients are about to see it.
	if err := j.db.Sync(); err != nil {
		return fmt.Errorf("cannot sync %s (%w): check its disk", j.db.Path(), err)
	}
	return nil
}

func (j *Journal) checkFormat() error {
	var found int64
	err := j.view(func(tx *bbolt.Tx) error {
		if meta := tx.Bucket(metaBucket); meta != nil {
			found = readNumber(meta.Get([]byte("format")))
		}
		switch {
		case found <= 0:
			return errors.New("it has no format version")
		case found == format && (tx.Bucket(compactRevisionsBucket) == nil || tx.Bucket(recordsBucket) == nil):
			return errors.New("a bucket is missing")
		}
		return nil
	})
	if err == nil && found != format {
		return fmt.Errorf("%s has format %d, and this keelson reads format %d: use the newer keelson that wrote it",
			j.db.Path(), found, format)
	}
	return err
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
		for _, name := range [][]byte{metaBucket, compactRevisionsBucket, recordsBucket} {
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
	return durable.SyncDirectory(filepath.Dir(path))
}
