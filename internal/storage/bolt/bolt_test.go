package bolt

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/mvcc/mvcctest"
	"github.com/keelson/keelson/internal/storage/packed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(dir string, options mvcc.Options) (s *mvcc.Store, err error) {
	if options.Journal, err = Open(dir); err != nil {
		return nil, err
	}
	return mvcc.Open(options)
}

func TestEmbeddedMeetsTheContract(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dir := t.TempDir()
			mvcctest.Run(t, mvcctest.Subject{Durable: true, Open: func(t *testing.T, options mvcc.Options) *mvcc.Store {
				s, err := openStore(dir, options)
				must(t, err)
				return s
			}}, seed, 1200)
		})
	}
}

// filled returns a closed data directory whose one object has been written many times.
func filled(t *testing.T, options mvcc.Options, writes int) string {
	dir := t.TempDir()
	s, err := openStore(dir, options)
	must(t, err)
	write := mvcc.Write{
		Collection: "things", Key: "a", Header: mvcc.Header{SchemaID: "v1", Expires: 1 << 62},
	}
	for range writes {
		write.Data = object(append([]byte("needle"), mvcctest.Noise(3000)...))
		events, err := s.Commit(write)
		must(t, err)
		write.Expect = events[0].Revision
	}
	must(t, s.Close())
	return dir
}

func TestForgottenHistoryLeavesTheFile(t *testing.T) {
	journal, err := Open(filled(t, mvcc.Options{HistoryBytes: 10 << 10}, 100))
	must(t, err)
	defer journal.Close()
	var records []mvcc.Record
	must(t, journal.Replay(func(r mvcc.Record) error { records = append(records, r); return nil }))
	if len(records) == 0 || len(records) > 5 {
		t.Fatalf("the file has %d records of 3 KB, with 10 KB of history", len(records))
	}
	if last := records[len(records)-1]; last.Entry.SchemaID != "v1" || last.Entry.Expires != 1<<62 || time.Since(last.Time) < 0 {
		t.Errorf("the last record is %+v", last)
	}
}

func TestRevisionOutlivesItsRecord(t *testing.T) {
	dir := filled(t, mvcc.Options{}, 3)
	s, err := openStore(dir, mvcc.Options{})
	must(t, err)
	_, err = s.Commit(mvcc.Write{Collection: "things", Key: "a", Expect: s.Revision()})
	must(t, err)
	highest := s.Revision()
	s.Compact(highest)
	must(t, s.Close())
	s, err = openStore(dir, mvcc.Options{})
	must(t, err)
	defer s.Close()
	if s.Revision() != highest || s.Count("things") != 0 {
		t.Errorf("reopened at revision %d with %d objects, want %d and none", s.Revision(), s.Count("things"), highest)
	}
}

func TestDirectoryIsLocked(t *testing.T) {
	dir := t.TempDir()
	first, err := Open(dir)
	must(t, err)
	defer first.Close()
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "locked by another keelson") {
		t.Errorf("a second Open gave %v", err)
	}
}

func TestBadFileIsRefusedAndLeftAlone(t *testing.T) {
	edit := func(change func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			data, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, change(data), 0o600))
		}
	}
	for name, c := range map[string]struct {
		spoil func(*testing.T, string)
		want  string
	}{
		"empty":          {edit(func([]byte) []byte { return nil }), "is damaged"},
		"truncated":      {edit(func(data []byte) []byte { return data[:5*os.Getpagesize()] }), "is damaged"},
		"not a database": {edit(func(data []byte) []byte { return bytes.Repeat([]byte("text"), 9000) }), "is damaged"},
		"flipped bytes":  {edit(func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("needle"), []byte("noodle")) }), "checksum"},
		"newer format": {func(t *testing.T, path string) {
			db, err := bbolt.Open(path, 0o600, nil)
			must(t, err)
			must(t, db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Put([]byte("format"), number(format+1)) }))
			must(t, db.Close())
		}, "use the newer keelson"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filled(t, mvcc.Options{}, 40)
			path := filepath.Join(dir, FileName)
			c.spoil(t, path)
			before, _ := os.ReadFile(path)
			if _, err := openStore(dir, mvcc.Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
				t.Error("the file was changed")
			}
		})
	}
}

func FuzzRecord(f *testing.F) {
	f.Add("pods", "ns/name", "alice", []byte("data"), []byte("\x01a\x01b"))
	f.Fuzz(func(t *testing.T, collection, key, user string, data, labels []byte) {
		collection += "s" // no name is empty
		want := mvcc.Record{Collection: collection, Author: mvcc.Author{User: user}, Time: time.Unix(1, 2), Entry: &mvcc.Entry{
			Key: key, Revision: 7, Body: packed.Plain(data), Header: mvcc.Header{Labels: mvcc.PairsBuilder(labels).Pairs()},
		}}
		got, err := DecodeRecord(7, AppendRecord(nil, want))
		must(t, err)
		if got.Collection != collection || got.Author != want.Author || !got.Time.Equal(want.Time) || got.Entry.Key != key ||
			got.Entry.Header != want.Entry.Header || !bytes.Equal(got.Entry.Data(), data) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if _, err := DecodeRecord(8, AppendRecord(nil, want)); err == nil {
			t.Error("a record passes as that of another revision")
		}
		got.Entry.Labels.Has(key) // which must not panic, whatever the bytes
	})
}
