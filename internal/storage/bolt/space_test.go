package bolt

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/mvcc/mvcctest"
	"github.com/keelson/keelson/internal/storage/packed"
)

// put creates or replaces an object of about a size, or deletes it if that is negative.
func put(s *mvcc.Store, collection, key string, size int) error {
	w := mvcc.Write{Collection: collection, Key: key}
	if size >= 0 {
		w.Data = object(mvcctest.Noise(size))
	}
	if current := s.Get(collection, key); current != nil {
		w.Expect = current.Revision
	}
	_, err := s.Commit(w)
	return err
}

func TestQuotaRefusesGrowthAndNotHistoryOrDeletes(t *testing.T) {
	t.Parallel()
	const quota = 4 << 20
	journal, err := OpenWith(t.TempDir(), Options{QuotaBytes: quota})
	must(t, err)
	s, err := mvcc.Open(mvcc.Options{Journal: journal})
	must(t, err)
	for range 150 {
		must(t, put(s, "things", "churning", 50<<10))
	}
	created := 0
	for ; err == nil && created < 200; created++ {
		err = put(s, "things", fmt.Sprint(created), 50<<10)
	}
	if !errors.Is(err, mvcc.ErrNoSpace) || !strings.Contains(err.Error(), "--quota-backend-bytes") || created < 60 || created > 82 {
		t.Fatalf("after %d objects of 50 KiB in 4 MiB, a create gave %v", created, err)
	}
	must(t, s.Err())
	must(t, put(s, "things", "0", 50<<10+100))
	for n := range 20 {
		must(t, put(s, "things", fmt.Sprint(n), -1))
	}
	must(t, put(s, "things", "again", 50<<10))
	must(t, s.Close())
	// The quota is on the pages in use, and the file has free ones too.
	if journal.size > quota*3/2 {
		t.Errorf("the database has grown to %d bytes", journal.size)
	}
}

func TestQuotaCountsObjectsUnpacked(t *testing.T) {
	t.Parallel()
	dir, created := t.TempDir(), 0
	for _, deletes := range []int{0, 5} {
		journal, err := OpenWith(dir, Options{QuotaBytes: 1 << 20})
		must(t, err)
		s, err := mvcc.Open(mvcc.Options{Journal: journal})
		must(t, err)
		for n := range deletes {
			must(t, put(s, "things", fmt.Sprint(n), -1))
		}
		for ; err == nil && created < 100; created++ {
			_, err = s.Commit(mvcc.Write{Collection: "things", Key: fmt.Sprint(created), Data: object(mvcctest.Text(1, 50<<10))})
		}
		if !errors.Is(err, mvcc.ErrNoSpace) || !strings.Contains(err.Error(), "unpacked size") || s.Count("things") != 20 {
			t.Errorf("with %d like objects of 50 KiB in 1 MiB, a create gave %v", s.Count("things"), err)
		}
		must(t, s.Close())
	}
}

func TestCommitWritesNoFreelist(t *testing.T) {
	t.Parallel()
	journal, err := Open(filled(t, mvcc.Options{}, 2))
	must(t, err)
	defer journal.Close()
	for slot := range uint64(2) {
		m, err := readMeta(journal.file, metaOffset(slot, journal.pageSize))
		must(t, err)
		if m.freelist() != noFreelist {
			t.Errorf("meta page %d has a freelist at page %d", slot, m.freelist())
		}
	}
}

func TestEachCollectionKeepsItsOwnHistoryOverARestart(t *testing.T) {
	t.Parallel()
	dir, now := t.TempDir(), time.Unix(1000, 0)
	options := mvcc.Options{HistoryBytes: 64 << 10, Now: func() time.Time { return now }}
	s, err := openStore(dir, options)
	must(t, err)
	must(t, errors.Join(put(s, "quiet", "a", 10), put(s, "quiet", "a", 20), put(s, "gone", "a", 10), put(s, "gone", "a", -1)))
	for range 30 {
		must(t, put(s, "busy", "a", 8<<10))
	}
	lost := s.CompactRevision("busy")
	must(t, s.Close())

	s, err = openStore(dir, options)
	must(t, err)
	if events, _, _ := s.Changes("quiet", 1); len(events) != 2 || lost == 0 || s.CompactRevision("busy") != lost {
		t.Errorf("the quiet one has %d events, and the busy one has lost them up to %d, not %d", len(events), s.CompactRevision("busy"), lost)
	}
	must(t, s.Close())

	// Two hours later, only the live objects and their collections are left in the file.
	now = now.Add(2 * time.Hour)
	s, err = openStore(dir, options)
	must(t, err)
	must(t, errors.Join(s.Sweep(), s.Close()))
	journal, err := Open(dir)
	must(t, err)
	defer journal.Close()
	marks, err := journal.Watermarks()
	must(t, err)
	if records := recordsOf(t, journal); len(records) != 2 || len(marks.CompactRevisions) != 2 || marks.Forgotten != marks.Revision {
		t.Errorf("the file has %d records, and the marks %+v", len(records), marks)
	}
}

func recordsOf(t *testing.T, journal *Journal) map[int64]int {
	sizes := map[int64]int{}
	must(t, journal.Replay(func(r mvcc.Record) error {
		sizes[r.Entry.Revision] = len(r.Entry.Data())
		return nil
	}))
	return sizes
}

// A sparseJournal is two thirds free pages.
type sparseJournal struct {
	*Journal
	t      *testing.T
	dir    string
	marks  mvcc.Watermarks
	packer packed.Packer
	// want has the size of each record that should be there.
	want map[int64]int
}

func newSparseJournal(t *testing.T) *sparseJournal {
	j := &sparseJournal{t: t, dir: t.TempDir(), want: map[int64]int{}}
	var err error
	j.Journal, err = Open(j.dir)
	must(t, err)
	t.Cleanup(func() { must(t, j.Close()) })
	j.change(300)
	var drop []int64
	for revision := range int64(200) {
		drop = append(drop, revision+1)
	}
	j.change(0, drop...)
	return j
}

// change adds and drops records.
func (j *sparseJournal) change(add int, drop ...int64) {
	batch := mvcc.Batch{Drop: drop}
	for range add {
		j.marks.Revision++
		// Each three records are a family, and a fourth is plain.
		data := slices.Concat(mvcctest.Text(uint64(j.marks.Revision/4), 40<<10), mvcctest.Noise(30<<10))
		entry := &mvcc.Entry{Key: "a", Revision: j.marks.Revision, Body: packed.Plain(data)}
		if j.marks.Revision%4 != 0 {
			entry.Body = j.packer.Pack(packed.Place{Collection: "things", Key: fmt.Sprintf("%09d", entry.Revision)}, data, packed.Value{})
		}
		batch.Records, j.want[entry.Revision] = append(batch.Records, mvcc.Record{Collection: "things", Entry: entry}), len(entry.Data())
	}
	for _, revision := range drop {
		delete(j.want, revision)
	}
	j.marks.CompactRevisions = map[string]int64{"things": j.marks.Revision - 1}
	batch.Watermarks = j.marks
	must(j.t, j.Append(batch))
}

// checkAfterCrash opens a copy of the directory as it is now.
func (j *sparseJournal) checkAfterCrash() {
	dir := j.t.TempDir()
	must(j.t, os.CopyFS(dir, os.DirFS(j.dir)))
	again, err := Open(dir)
	must(j.t, err)
	defer again.Close()
	marks, err := again.Watermarks()
	must(j.t, err)
	if got := recordsOf(j.t, again); fmt.Sprint(got, marks) != fmt.Sprint(j.want, j.marks) {
		j.t.Fatalf("a start finds %d records and %+v, want %d and %+v", len(got), marks, len(j.want), j.marks)
	}
	if _, err := os.Stat(filepath.Join(dir, FileName+copySuffix)); err == nil {
		j.t.Error("a start leaves the unfinished copy")
	}
}

func TestFileShrinksBetweenWrites(t *testing.T) {
	t.Parallel()
	j, dice, steps := newSparseJournal(t), rand.New(rand.NewPCG(1, 2)), 0
	before, err := os.Stat(j.path)
	must(t, err)
	for more := true; more; steps++ {
		more, err = j.Shrink()
		must(t, err)
		j.checkAfterCrash()
		j.change(2, 201+int64(steps), 210+dice.Int64N(90))
	}
	j.checkAfterCrash()
	after, err := os.Stat(j.path)
	must(t, err)
	if steps < 3 || after.Size() > before.Size()*3/5 || after.Mode() != before.Mode() {
		t.Errorf("in %d steps the file went from %d bytes and %v to %d and %v", steps, before.Size(), before.Mode(), after.Size(), after.Mode())
	}
	if _, err := Open(j.dir); !errors.Is(err, ErrLocked) {
		t.Errorf("opening the new file beside its server gave %v", err)
	}
	must(t, j.db.View(func(tx *bbolt.Tx) error { return <-tx.Check() }))
}

func TestFailedCopyLeavesTheDatabaseAlone(t *testing.T) {
	t.Parallel()
	j := newSparseJournal(t)
	more, err := j.Shrink()
	must(t, err)
	must(t, j.shrinkage.copy.file.Close()) // so that its next write fails
	if again, err := j.Shrink(); !more || again || err != nil || j.shrinkage != nil {
		t.Errorf("after the copy failed, Shrink gives %v and %v", again, err)
	}
	j.change(1)
	j.checkAfterCrash()
}
