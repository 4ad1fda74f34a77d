package bolt

import (
	"bytes"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/mvcc/mvcctest"
)

var everyByte = flag.Bool("every-byte", false, "damage every byte of the file in turn, and not a sample")

func object(text []byte) []byte { return fmt.Appendf(nil, `{"metadata":{},"text":"%s"}`, text) }

// randomWrite creates, replaces or deletes one of a writer's few objects.
func randomWrite(s *mvcc.Store, dice *rand.Rand, writer string) mvcc.Write {
	write := mvcc.Write{Collection: "things", Key: fmt.Sprint(writer, "-", dice.IntN(12))}
	if current := s.Get(write.Collection, write.Key); current != nil {
		write.Expect = current.Revision
	}
	if write.Expect == 0 || dice.IntN(4) > 0 {
		size := []int{10, 100, 300, 700, 5000}[dice.IntN(5)]
		text := append(mvcctest.Text(dice.Uint64N(3), size), mvcctest.Text(dice.Uint64(), size/8)...)
		if current := s.Get(write.Collection, write.Key); current != nil && dice.IntN(2) == 0 {
			_, text, _ = bytes.Cut(bytes.TrimSuffix(current.Data(), []byte(`"}`)), []byte(`"text":"`))
		}
		write.Data = object(text)
	}
	return write
}

func describe(entries []*mvcc.Entry) string {
	var lines []string
	for _, entry := range entries {
		lines = append(lines, fmt.Sprintf("%s at %d: %08x", entry.Key, entry.Revision, crc32.ChecksumIEEE(entry.Data())))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func objectsOf(t *testing.T, s *mvcc.Store) string {
	page, err := s.List(mvcc.Query{Collection: "things"}, mvcc.Window{})
	must(t, err)
	return describe(page.Entries)
}

// stateOf is all that a client could learn from a store.
func stateOf(t *testing.T, s *mvcc.Store) string {
	state := fmt.Sprintln(objectsOf(t, s), s.Revision(), s.CompactRevision("things"), s.CompactRevision("others"))
	history, _, complete := s.Since(s.CompactRevision("things"))
	for _, event := range history {
		state += fmt.Sprintln(event.Key(), event.Revision, event.Prev != nil, event.Entry != nil, event.Time, event.Author())
	}
	return fmt.Sprint(state, complete)
}

// A victim is a small file with branches, long records, free pages, history and compact revisions.
type victim struct {
	dir, state string
	whole      []byte
	refusals   int
}

func newVictim(t *testing.T) *victim {
	v, dice := &victim{dir: t.TempDir()}, rand.New(rand.NewPCG(3, 4))
	s, err := openStore(v.dir, mvcc.Options{HistoryBytes: 12 << 10})
	must(t, err)
	for range 60 {
		_, err := s.Commit(randomWrite(s, dice, "a"))
		must(t, err)
	}
	must(t, s.Close())
	s, err = openStore(v.dir, mvcc.Options{})
	must(t, err)
	v.state = stateOf(t, s)
	must(t, s.Close())
	v.whole, err = os.ReadFile(filepath.Join(v.dir, FileName))
	must(t, err)
	return v
}

// try expects a damaged file to be refused and left alone, or else to be as good as the whole one.
func (v *victim) try(t *testing.T, what string, content []byte) {
	path := filepath.Join(v.dir, FileName)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.Write(content)
	must(t, err)
	must(t, file.Truncate(int64(len(content))))
	must(t, file.Close())

	journal, err := Open(v.dir)
	var s *mvcc.Store
	if err == nil {
		s, err = mvcc.Open(mvcc.Options{Journal: journal})
	}
	if err != nil {
		v.refusals++
		if text := err.Error(); !strings.Contains(text, path+" is damaged") && !strings.Contains(text, path+" has format") {
			t.Fatalf("%s: the refusal is %v", what, err)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(after, content) {
			t.Fatalf("%s: the file was changed", what)
		}
		return
	}
	if got := stateOf(t, s); got != v.state {
		t.Fatalf("%s: the store opened with\n%s\nwant\n%s", what, got, v.state)
	}
	// Later writes rely on more than a replay does.
	must(t, journal.db.View(func(tx *bbolt.Tx) (err error) {
		for fault := range tx.Check() {
			if !strings.Contains(fault.Error(), "assertion failed") { // of the meta pages' headers, which nothing else reads
				err = fmt.Errorf("%s: the store opened, and bbolt finds: %w", what, fault)
			}
		}
		return err
	}))
	must(t, s.Close())
}

func TestFlippedBitIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	v, dice := newVictim(t), rand.New(rand.NewPCG(5, 6))
	size, tries := len(bytes.TrimRight(v.whole, "\x00")), 0
	for at := range size {
		// Pages begin with their structure, and the small buckets follow their names.
		near := v.whole[max(0, at-250):at]
		structure := at%os.Getpagesize() < 64 || bytes.Contains(near, compactRevisionsBucket)
		if *everyByte || structure && dice.IntN(2) == 0 || dice.IntN(400) == 0 {
			content, bit := bytes.Clone(v.whole), dice.IntN(8)
			content[at] ^= 1 << bit
			v.try(t, fmt.Sprintf("bit %d of byte %d", bit, at), content)
			tries++
		}
	}
	t.Logf("%d of %d flips in %d bytes were refused", v.refusals, tries, size)
	if v.refusals == 0 || v.refusals == tries {
		t.Error("some flips should matter, and some should not")
	}
}

func TestLostPagesAreRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	v, page := newVictim(t), os.Getpagesize()
	for at := 0; at < len(v.whole); at += page {
		zeroed, misplaced := bytes.Clone(v.whole), bytes.Clone(v.whole)
		clear(zeroed[at : at+page])
		v.try(t, fmt.Sprint("zeros at ", at), zeroed)
		if at >= 2*page {
			copy(misplaced[at:], v.whole[at-page:at])
			v.try(t, fmt.Sprint("the page before at ", at), misplaced)
		}
		v.try(t, fmt.Sprint("cut at ", at), v.whole[:at])
		v.try(t, fmt.Sprint("cut at ", at+100), v.whole[:at+100])
	}
}

// bbolt alone would open these one transaction back, or with a record missing.
func TestSilentLossesAreRefused(t *testing.T) {
	t.Parallel()
	v, page := newVictim(t), os.Getpagesize()
	for slot := range 2 {
		content := bytes.Clone(v.whole)
		content[slot*page+pageHead+20]++
		v.try(t, fmt.Sprint("meta page ", slot), content)
		if v.refusals != slot+1 {
			t.Errorf("a damaged meta page %d is not refused", slot)
		}
	}
	for at := 2 * page; at < len(v.whole); at += page {
		content := bytes.Clone(v.whole)
		native.PutUint16(content[at+10:], native.Uint16(content[at+10:])-1)
		v.try(t, fmt.Sprint("one element fewer at ", at), content)
	}
}

func TestFileOfAReleaseWithoutDigestsOpens(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(meta *bbolt.Bucket) error{
		"none":     func(meta *bbolt.Bucket) error { return meta.Delete(digestKey) },
		"outdated": func(meta *bbolt.Bucket) error { return meta.Put([]byte("revision"), number(100)) },
	} {
		dir := filled(t, mvcc.Options{}, 3)
		db, err := bbolt.Open(filepath.Join(dir, FileName), 0o600, nil)
		must(t, err)
		must(t, db.Update(func(tx *bbolt.Tx) error { return leave(tx.Bucket(metaBucket)) }))
		must(t, db.Close())
		for count := 1; count <= 2; count++ {
			s, err := openStore(dir, mvcc.Options{})
			if err != nil || s.Count("things") != count {
				t.Fatalf("%s, start %d: %v", name, count, err)
			}
			_, err = s.Commit(mvcc.Write{Collection: "things", Key: fmt.Sprint(count), Data: object(nil)})
			must(t, err)
			must(t, s.Close())
		}
	}
}
