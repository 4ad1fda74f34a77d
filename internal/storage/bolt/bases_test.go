package bolt

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/mvcc/mvcctest"
	"github.com/keelson/keelson/internal/storage/packed"
)

// contentsOf returns a closed directory's format, and how many plain records, packed ones and bases it has.
func contentsOf(t *testing.T, dir string) (found int64, plain, packedRecords, bases int) {
	t.Helper()
	j, err := Open(dir)
	must(t, err)
	defer j.Close()
	must(t, j.Replay(func(r mvcc.Record) error {
		if r.Entry.Body.Base() == nil {
			plain++
		} else {
			packedRecords++
		}
		return nil
	}))
	must(t, j.db.View(func(tx *bbolt.Tx) error {
		found = readNumber(tx.Bucket(metaBucket).Get(formatKey))
		return <-tx.Check()
	}))
	return found, plain, packedRecords, len(j.bases.byID)
}

func TestBasesLeaveTheFileWithTheirLastRecord(t *testing.T) {
	t.Parallel()
	dir, dice := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	for range 3 {
		s, err := openStore(dir, mvcc.Options{HistoryBytes: 20 << 10})
		must(t, err)
		for range 100 {
			_, err := s.Commit(randomWrite(s, dice, "w"))
			must(t, err)
		}
		must(t, s.Close())
	}
	if _, _, records, bases := contentsOf(t, dir); records == 0 || bases == 0 {
		t.Fatalf("the file has %d packed records and %d bases", records, bases)
	}
	s, err := openStore(dir, mvcc.Options{})
	must(t, err)
	entries, _ := s.All()
	for collection, entry := range entries {
		must(t, put(s, collection, entry.Key, -1))
	}
	s.Compact(s.Revision())
	must(t, s.Close())
	if _, plain, records, bases := contentsOf(t, dir); plain+records+bases != 0 {
		t.Errorf("without objects or history, the file has %d records and %d bases", plain+records, bases)
	}
}

// inFirstFormat returns a directory with 20 MB of plain records, as the first releases wrote them, and what they hold.
func inFirstFormat(t *testing.T) (dir, want string) {
	dir = t.TempDir()
	j, err := Open(dir)
	must(t, err)
	batch, latest := mvcc.Batch{}, make([]*mvcc.Entry, 100)
	for n := range 400 {
		data := object(append(mvcctest.Text(uint64(n%3), 50<<10), mvcctest.Noise(200)...))
		entry := &mvcc.Entry{Key: fmt.Sprint("ns/", n%100), Revision: int64(n) + 2, Body: packed.Plain(data)}
		batch.Records = append(batch.Records, mvcc.Record{Collection: "things", Entry: entry, Time: time.Now()})
		batch.Watermarks.Revision, latest[n%100] = entry.Revision, entry
	}
	must(t, errors.Join(j.Append(batch), j.Close()))
	if found, plain, _, _ := contentsOf(t, dir); found != firstFormat || plain != 400 {
		t.Fatalf("the file has format %d and %d plain records", found, plain)
	}
	return dir, describe(latest)
}

// A failingJournal fails one append.
type failingJournal struct {
	*Journal
	spared int
	err    error
}

func (j *failingJournal) Append(batch mvcc.Batch) error {
	j.spared--
	if j.spared == -1 {
		return j.err
	}
	return j.Journal.Append(batch)
}

func TestMigrationGoesOnFromWhereItStopped(t *testing.T) {
	t.Parallel()
	for _, cause := range []error{errors.New("killed"), mvcc.ErrNoSpace} {
		dir, want := inFirstFormat(t)
		j, err := Open(dir)
		must(t, err)
		s, err := mvcc.Open(mvcc.Options{Journal: &failingJournal{j, 1, cause}})
		if errors.Is(cause, mvcc.ErrNoSpace) {
			// A full disk does not stop the start, and new records may use bases that were not written.
			must(t, err)
			old := s.Get("things", "ns/99")
			_, err = s.Commit(mvcc.Write{Collection: "things", Key: old.Key, Expect: old.Revision, Data: old.Data()})
			want = objectsOf(t, s)
			must(t, errors.Join(err, s.Close()))
		} else if !errors.Is(err, cause) {
			t.Fatalf("the start gave %v", err)
		}
		if found, plain, records, _ := contentsOf(t, dir); found != packedFormat || plain < 100 || records < 100 {
			t.Fatalf("after one batch, the file has format %d, %d plain records and %d packed ones", found, plain, records)
		}

		s, err = openStore(dir, mvcc.Options{})
		must(t, err)
		history, _, _ := s.Changes("things", 0)
		if got := objectsOf(t, s); got != want || len(history) < 400 {
			t.Errorf("after %v, the store has %d events and\n%s\nwant\n%s", cause, len(history), got, want)
		}
		must(t, s.Close())
		if _, plain, _, bases := contentsOf(t, dir); plain != 0 || bases > 9 {
			t.Errorf("the migrated file has %d plain records, and %d bases for three families", plain, bases)
		}
	}
}

func TestMissingBaseIsDamage(t *testing.T) {
	t.Parallel()
	dir := filled(t, mvcc.Options{}, 2)
	db, err := bbolt.Open(filepath.Join(dir, FileName), 0o600, nil)
	must(t, err)
	must(t, errors.Join(db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(basesBucket).Delete(number(1)) }), db.Close()))
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "lacks its base") {
		t.Errorf("got %v", err)
	}
}

func TestChangedSecretLeavesNoBaseBehind(t *testing.T) {
	t.Parallel()
	dir, same := t.TempDir(), mvcctest.Noise(2000)
	s, err := openStore(dir, mvcc.Options{})
	must(t, err)
	w := mvcc.Write{Collection: "secrets", Key: "ns/a"}
	for _, password := range []string{"first", "second"} {
		w.Data = object(append([]byte(password), same...))
		events, err := s.Commit(w)
		must(t, err)
		w.Expect = events[0].Revision
	}
	s.Compact(s.Revision())
	must(t, s.Close())
	if _, plain, _, bases := contentsOf(t, dir); plain != 1 || bases != 0 {
		t.Errorf("the file has %d plain records and %d bases", plain, bases)
	}
}
