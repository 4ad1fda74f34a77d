package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/encryption"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func silent(string, int, int) {}

func thing(key string, revision int64) mvcc.Record {
	return mvcc.Record{Collection: "things", Entry: &mvcc.Entry{
		Key: key, Revision: revision, Body: packed.Plain(fmt.Appendf(nil, `{"metadata":{"resourceVersion":"%d"}}`, revision)),
		Header: mvcc.Header{Labels: mvcc.LabelPairs(map[string]string{"key": key}), SchemaID: "v1", Expires: 1 << 62},
	}}
}

// sample has two objects of one revision, as etcd may.
func sample(t testing.TB) *Backup {
	contents := Contents{Records: []mvcc.Record{thing("c", 9), thing("a", 3), thing("b", 3)}, Revision: 10, Unused: 50}
	b, err := Of(contents, &encryption.Keyring{}, time.Unix(1e9, 0))
	must(t, err)
	b.PKI = map[string][]byte{"ca.crt": []byte("certificate"), "ca.key": []byte("key")}
	return b
}

func fileOf(t testing.TB, b *Backup) []byte {
	var file bytes.Buffer
	must(t, b.Write(&file))
	return file.Bytes()
}

func restore(ctx context.Context, file io.Reader, target Target) (aside string, err error) {
	reader, err := NewReader(file)
	if err != nil {
		return "", err
	}
	target.Progress = silent
	return target.Fill(ctx, reader.Manifest, reader.Records(), 1000)
}

func read(file []byte) (encoded string, err error) {
	reader, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return "", err
	}
	encoded = fmt.Sprint(reader.Manifest)
	for record, err := range reader.Records() {
		if err != nil {
			return "", err
		}
		encoded += string(appendRecord(nil, record))
	}
	return encoded, nil
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, path)
		if err == nil {
			content, _ := os.ReadFile(path) // a folder has none
			files[filepath.ToSlash(name)] = string(content)
		}
		return err
	}))
	return files
}

func TestRestoredStoreHasTheObjectsAndNoPast(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	_, err := restore(t.Context(), bytes.NewReader(fileOf(t, sample(t))), Target{Dir: dir})
	must(t, err)
	if files := filesIn(t, dir); len(files) != 5 || files["pki/ca.key"] != "key" {
		t.Errorf("the directory has %d entries, and the key %q", len(files), files["pki/ca.key"])
	}
	journal, err := bolt.Open(dir)
	must(t, err)
	s, err := mvcc.Open(mvcc.Options{Journal: journal})
	must(t, err)
	defer s.Close()
	for key, revision := range map[string]int64{"a": 3, "b": 50, "c": 9} {
		if got, want := s.Get("things", key), thing(key, revision).Entry; got == nil || got.Revision != revision || got.Header != want.Header || !bytes.Equal(got.Data(), want.Data()) {
			t.Errorf("%s is %+v", key, got)
		}
	}
	for _, collection := range []string{"things", "others"} {
		if _, err := s.Watch(t.Context(), mvcc.Query{Collection: collection}, 999); !errors.Is(err, mvcc.ErrCompacted) || s.Revision() != 1000 {
			t.Errorf("at revision %d, a watch of %s from before gave %v", s.Revision(), collection, err)
		}
	}
}

func TestAheadPassesEveryEarlierRestore(t *testing.T) {
	const writes = 100_000 // a second
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	first := Ahead(500, now)
	second := Ahead(first+60*writes, now.Add(time.Minute))
	if again := Ahead(500, now.Add(2*time.Minute)); first < 1e9 || second <= first+60*writes || again <= second+60*writes {
		t.Errorf("three restores are at %d, %d and %d", first, second, again)
	}
	if slow := Ahead(first, time.Unix(0, 0)); slow < first+1e9 {
		t.Errorf("with a clock that is behind, %d follows %d", slow, first)
	}
}

func TestEveryCutAndFlipIsNoticed(t *testing.T) {
	file := fileOf(t, sample(t))
	want, err := read(file)
	must(t, err)
	for at := range file {
		if _, err := read(file[:at]); err == nil || at > len(magic) && err.Error() != "it is cut short" {
			t.Errorf("the first %d of %d bytes give %v", at, len(file), err)
		}
		flipped := bytes.Clone(file)
		flipped[at] ^= 1 << (at % 8)
		// gzip's header has a time and a system, which mean nothing here.
		if got, err := read(flipped); err == nil && got != want {
			t.Errorf("a flip in byte %d gives other content", at)
		}
	}
}

func TestBadBackupChangesNothing(t *testing.T) {
	whole := fileOf(t, sample(t))
	edited := func(edit func(*Backup)) io.Reader {
		b := sample(t)
		edit(b)
		return bytes.NewReader(fileOf(t, b))
	}
	for want, file := range map[string]io.Reader{
		"it is empty":                    strings.NewReader(""),
		"not a file that keelson backup": strings.NewReader("apiVersion: v1\nkind: List\n"),
		"use the newer keelson":          strings.NewReader("keelson backup 3\n..."),
		"text mode":                      bytes.NewReader(bytes.ReplaceAll(whole, []byte("\n"), []byte("\r\n"))),
		"cut short":                      bytes.NewReader(whole[:len(whole)-1]),
		"damaged (gzip":                  io.MultiReader(bytes.NewReader(whole), strings.NewReader("and then something else")),
		"timeout":                        io.MultiReader(bytes.NewReader(whole[:99]), iotest.ErrReader(iotest.ErrTimeout)),
		"more records than it says":      edited(func(b *Backup) { b.Objects-- }),
		"does not fit":                   edited(func(b *Backup) { b.Revision = 9 }),
		"manifest is not valid":          edited(func(b *Backup) { b.Revision = 0 }),
		"not the name of a file":         edited(func(b *Backup) { b.PKI["../keelson.db"] = nil }),
	} {
		parent := t.TempDir()
		if _, err := restore(t.Context(), file, Target{Dir: filepath.Join(parent, "new")}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if left := filesIn(t, parent); len(left) != 1 {
			t.Errorf("%s: there is %v", want, left)
		}
	}
}

func TestTargetIsReplacedOnlyWhenAskedAndThenKept(t *testing.T) {
	dir, file := t.TempDir(), fileOf(t, sample(t))
	running, err := bolt.Open(dir)
	must(t, err)
	must(t, writePKI(dir, map[string][]byte{"ca.key": []byte("another")}))
	before := filesIn(t, dir)
	refused := func(ctx context.Context, file []byte, overwrite bool, want string) {
		t.Helper()
		if _, err := restore(ctx, bytes.NewReader(file), Target{Dir: dir, Overwrite: overwrite}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if !maps.Equal(before, filesIn(t, dir)) {
			t.Fatalf("%s: the directory was changed", want)
		}
	}
	refused(t.Context(), file, true, "locked by another keelson")
	must(t, running.Close())
	refused(t.Context(), file, false, "already has its own keelson.db and pki")
	refused(t.Context(), file[:len(file)-5], true, "cut short")
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	refused(interrupted, file, true, "canceled")

	aside, err := restore(t.Context(), bytes.NewReader(file), Target{Dir: dir, Overwrite: true})
	must(t, err)
	if after := filesIn(t, dir); !maps.Equal(before, filesIn(t, aside)) || after["pki/ca.key"] != "key" || after[bolt.FileName] == before[bolt.FileName] {
		t.Error("the former files are not aside, or the new ones not in place")
	}

	// The usual cause of a restore: the database is damaged, and the keys are the backup's and a later one.
	must(t, writePKI(dir, map[string][]byte{"sa.key": []byte("later")}))
	must(t, os.WriteFile(filepath.Join(dir, bolt.FileName), []byte("damaged"), 0o600))
	aside, err = restore(t.Context(), bytes.NewReader(file), Target{Dir: dir, Overwrite: true})
	must(t, err)
	if kept := filesIn(t, aside); len(kept) != 2 || kept[bolt.FileName] != "damaged" {
		t.Errorf("what is aside is %v", kept)
	}
}

func TestUnreadableObjectStopsABackup(t *testing.T) {
	faulty := thing("a", 3)
	faulty.Entry.Unreadable = "a cannot be read"
	if _, err := Of(Contents{Records: []mvcc.Record{faulty}, Revision: 3}, &encryption.Keyring{}, time.Now()); err == nil || err.Error() != faulty.Entry.Unreadable {
		t.Errorf("got %v", err)
	}
	keyless := thing("a", 3)
	keyless.Entry.StorageFormat = "k8s:enc:aescbc:v1:gone:"
	if _, err := Of(Contents{Records: []mvcc.Record{keyless}, Revision: 3}, &encryption.Keyring{}, time.Now()); err == nil || !strings.Contains(err.Error(), "no longer has a key") {
		t.Errorf("an encrypted object whose key is gone gave %v", err)
	}
}

// FuzzReader expects whatever is accepted to be written again as the same backup.
func FuzzReader(f *testing.F) {
	f.Add(fileOf(f, sample(f)))
	f.Fuzz(func(t *testing.T, file []byte) {
		want, err := read(file)
		if err != nil {
			return
		}
		reader, err := NewReader(bytes.NewReader(file))
		must(t, err)
		again := &Backup{Manifest: reader.Manifest}
		for record := range reader.Records() {
			again.Records = append(again.Records, record)
		}
		if got, err := read(fileOf(t, again)); err != nil || got != want {
			t.Errorf("written again, it gives %q, %v", got, err)
		}
	})
}
