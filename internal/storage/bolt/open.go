package bolt

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/keelson/keelson/internal/storage/durable"
)

// ErrLocked reports a data directory that is open elsewhere.
var ErrLocked = errors.New("locked by another keelson")

// Open locks and opens the database in a data directory, making both if they are missing.
// It changes nothing in a file that it refuses.
func Open(dir string) (*Journal, error) { return OpenWith(dir, Options{}) }

// OpenWith is Open with options.
func OpenWith(dir string, options Options) (*Journal, error) {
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
	if j.realPath, err = filepath.EvalSymlinks(path); err != nil {
		return nil, errors.Join(unusable(dir, err), j.Close())
	}
	j.options = options
	j.options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	j.describeLimits()
	// A server that was killed while it shrank the database has left its copy, or a rename that is not yet durable.
	_ = os.Remove(j.realPath + copySuffix)
	if err := durable.SyncDirectory(filepath.Dir(j.realPath)); errors.Is(err, syscall.EIO) {
		return nil, errors.Join(fmt.Errorf("cannot sync %s (%w): check its disk", dir, err), j.Close())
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

func locked(dir string) error {
	return fmt.Errorf("the data directory %s is %w: stop that one, or choose another directory", dir, ErrLocked)
}

func unusable(dir string, err error) error {
	if durable.LacksSpace(err) {
		return fmt.Errorf("cannot use the data directory %s (%w): free space on its disk", dir, err)
	}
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
	j := &Journal{path: path}
	err := j.openDatabase(path, readOnly)
	var pathError *fs.PathError
	var errno syscall.Errno
	dir := filepath.Dir(path)
	switch {
	case errors.Is(err, bbolterrors.ErrTimeout):
		return nil, locked(dir)
	case errors.As(err, &pathError):
		return nil, unusable(dir, err)
	case errors.As(err, &errno):
		// bbolt returns the errors of mmap and flock bare.
		return nil, fmt.Errorf("cannot lock %s or map it into memory (%w): check the limit on the address space "+
			"(ulimit -v), and that the file system supports both", path, err)
	case err != nil:
		return nil, damaged(path, err)
	}
	// A server that shrinks its database lets go of the former file, which this process may have been waiting for.
	opened, openedErr := j.file.Stat()
	named, namedErr := os.Stat(path)
	if err := errors.Join(openedErr, namedErr); err != nil {
		return nil, errors.Join(unusable(dir, err), j.Close())
	}
	if !os.SameFile(opened, named) {
		return nil, errors.Join(locked(dir), j.Close())
	}
	return j, nil
}

// growthStep is how far the file is extended at once. Each time costs an fsync.
const growthStep = 4 << 20

func (j *Journal) openDatabase(path string, readOnly bool) error {
	return guarded(func() (err error) {
		j.db, err = bbolt.Open(path, 0o600, &bbolt.Options{
			ReadOnly: readOnly, Timeout: 100 * time.Millisecond, FreelistType: bbolt.FreelistMapType, NoFreelistSync: true,
			OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
				j.file, err = os.OpenFile(name, flag, mode)
				return j.file, err
			},
		})
		if err == nil {
			j.db.AllocSize, j.pageSize = growthStep, j.db.Info().PageSize
		}
		return err
	})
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
	err = j.view(func(tx *bbolt.Tx) (err error) {
		if j.bases, err = loadBases(tx); err != nil {
			return err
		}
		j.digest, err = checkDigest(tx, marks, j.bases)
		return err
	})
	if err != nil {
		return err
	}
	// A server that was killed may have left its last write in the kernel's cache. Clients are about to see it.
	if err := j.db.Sync(); err != nil {
		return fmt.Errorf("cannot sync %s (%w): check its disk", j.path, err)
	}
	return j.measure()
}

func (j *Journal) checkFormat() error {
	var found int64
	err := j.view(func(tx *bbolt.Tx) error {
		if meta := tx.Bucket(metaBucket); meta != nil {
			found = readNumber(meta.Get(formatKey))
		}
		switch {
		case found <= 0:
			return errors.New("it has no format version")
		case found <= format && (tx.Bucket(compactRevisionsBucket) == nil || tx.Bucket(recordsBucket) == nil):
			return errors.New("a bucket is missing")
		}
		return nil
	})
	if err == nil && found > format {
		return fmt.Errorf("%s has format %d, and this keelson reads up to format %d: use the newer keelson that wrote it",
			j.path, found, format)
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
	err = db.Update(initialize)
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

func initialize(tx *bbolt.Tx) error {
	for _, name := range [][]byte{metaBucket, compactRevisionsBucket, recordsBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Bucket(metaBucket).Put(formatKey, number(firstFormat))
}
