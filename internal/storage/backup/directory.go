package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/durable"
	"github.com/keelson/keelson/internal/storage/encryption"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

const (
	pkiFolder  = "pki"
	batchBytes = 8 << 20
)

// ReadPKI returns the files of a data directory's pki folder, if it has one.
func ReadPKI(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(filepath.Join(dir, pkiFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	files := map[string][]byte{}
	for _, entry := range entries {
		path := filepath.Join(dir, pkiFolder, entry.Name())
		// The folder may be a mounted Secret, whose files are links.
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || strings.Contains(entry.Name(), ".new-") {
			continue
		}
		if files[entry.Name()], err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// A Target is a data directory that is to be filled.
type Target struct {
	Dir string
	// Overwrite lets a database, and other keys, be moved aside. Nothing is ever deleted.
	Overwrite bool
	Progress  mvcc.Progress
}

// Check fails if the directory cannot take the given keys and a database. It returns the names that are in their way.
func (t Target) Check(keys map[string][]byte) (displaced []string, err error) {
	if err := bolt.CheckUnlocked(t.Dir); err != nil {
		return nil, err
	}
	if _, err := os.Lstat(filepath.Join(t.Dir, bolt.FileName)); err == nil {
		displaced = append(displaced, bolt.FileName)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	}
	present, err := ReadPKI(t.Dir)
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	}
	// A folder with more keys stays: a server makes some on first use, which may have been after the backup.
	for name, content := range keys {
		if len(present) > 0 && !bytes.Equal(present[name], content) {
			displaced = append(displaced, pkiFolder)
			break
		}
	}
	if displaced != nil && !t.Overwrite {
		return nil, fmt.Errorf("%s already has its own %s: choose another --data-dir, or add --overwrite to have that moved aside",
			t.Dir, strings.Join(displaced, " and "))
	}
	return displaced, nil
}

// Fill makes a database that is at a revision and has no history, reads it back, and only then puts it
// and the manifest's keys in place. It returns the folder that has what was there, if anything was.
func (t Target) Fill(ctx context.Context, manifest Manifest, records Records, revision int64) (aside string, err error) {
	if _, err := t.Check(manifest.PKI); err != nil {
		return "", err
	}
	_, absent := os.Stat(t.Dir)
	if err := durable.MakeDirectory(t.Dir); err != nil {
		return "", fmt.Errorf("cannot use the data directory: %w", err)
	}
	draft, err := os.MkdirTemp(t.Dir, "unfinished-")
	if err != nil {
		return "", fmt.Errorf("cannot use the data directory: %w", err)
	}
	defer func() {
		_ = os.RemoveAll(draft)
		if err != nil && absent != nil {
			_ = os.Remove(t.Dir) // only if it is empty
		}
	}()
	marks := mvcc.Watermarks{Revision: revision, Forgotten: revision, CompactRevision: revision, Level: manifest.Level}
	written, err := t.write(ctx, draft, marks, records, manifest.Objects)
	if err != nil {
		return "", err
	}
	if err := t.verify(ctx, draft, revision, written, manifest.Objects); err != nil {
		return "", err
	}
	if err := writePKI(draft, manifest.PKI); err != nil {
		return "", err
	}
	if err := handOver(draft, t.Dir); err != nil {
		return "", err
	}
	return t.install(draft, manifest.PKI)
}

// CheckPKI fails if the directory has other keys than the given ones. It is for a server whose objects are elsewhere.
func (t Target) CheckPKI(keys map[string][]byte) error {
	present, err := ReadPKI(t.Dir)
	if err != nil {
		return fmt.Errorf("cannot use the data directory: %w", err)
	}
	for name, content := range keys {
		if own, exists := present[name]; exists && !bytes.Equal(own, content) {
			return fmt.Errorf("%s has other keys than the backup: move it aside, or leave out --data-dir", filepath.Join(t.Dir, pkiFolder))
		}
	}
	return nil
}

// FillPKI writes keys that CheckPKI has accepted.
func (t Target) FillPKI(keys map[string][]byte) error {
	if err := durable.MakeDirectory(t.Dir); err != nil {
		return fmt.Errorf("cannot use the data directory: %w", err)
	}
	if err := writePKI(t.Dir, keys); err != nil {
		return err
	}
	return handOver(filepath.Join(t.Dir, pkiFolder), t.Dir)
}

// write returns the hash of the records.
func (t Target) write(ctx context.Context, dir string, marks mvcc.Watermarks, records Records, total int) (sum []byte, err error) {
	journal, err := bolt.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, journal.Close()) }()
	hash, batch := sha256.New(), mvcc.Batch{Watermarks: marks}
	var encoded []byte
	var size, done int
	var packer packed.Packer
	for record, err := range records {
		if err := errors.Join(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
		encoded = appendRecord(encoded[:0], record)
		hash.Write(encoded)
		batch.Records = append(batch.Records, repack(&packer, record))
		size += len(encoded)
		if size > batchBytes {
			if err := journal.Append(batch); err != nil {
				return nil, err
			}
			batch.Records, size = nil, 0
		}
		done++
		t.Progress("writing", done, total)
	}
	return hash.Sum(nil), journal.Append(batch)
}

// repack returns a record as the new database holds it. It takes no base over, since that may have bytes of other objects.
func repack(packer *packed.Packer, record mvcc.Record) mvcc.Record {
	entry, at := record.Entry, packed.Place{Collection: record.Collection, Key: record.Entry.Key}
	data := entry.AppendData(nil)
	body := packed.Plain(data)
	if encryption.KeyOf(data) == "" {
		body = packer.Pack(at, data, packed.Value{})
		packer.Retain(at, body)
	}
	record.Entry = &mvcc.Entry{Key: entry.Key, Revision: entry.Revision, Body: body, Header: entry.Header}
	return record
}

func (t Target) verify(ctx context.Context, dir string, revision int64, written []byte, total int) (err error) {
	journal, err := bolt.Open(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, journal.Close()) }()
	hash, done := sha256.New(), 0
	var encoded []byte
	err = journal.Replay(func(record mvcc.Record) error {
		encoded = appendRecord(encoded[:0], record)
		hash.Write(encoded)
		done++
		t.Progress("verifying", done, total)
		return nil
	})
	marks, marksErr := journal.Watermarks()
	if err := errors.Join(err, marksErr, context.Cause(ctx)); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), written) || done != total || marks.Revision != revision {
		return fmt.Errorf("the database in %s does not read back as it was written: check its disk", t.Dir)
	}
	return nil
}

func writePKI(dir string, files map[string][]byte) error {
	for name, content := range files {
		mode := fs.FileMode(0o600)
		if filepath.Ext(name) == ".crt" {
			mode = 0o644
		}
		if err := durable.WriteFile(filepath.Join(dir, pkiFolder, name), content, mode); err != nil {
			return err
		}
	}
	return nil
}

// install moves the database last, so that no server starts on it with other keys.
func (t Target) install(draft string, keys map[string][]byte) (aside string, err error) {
	displaced, err := t.Check(keys) // again, since a server may have been started meanwhile
	if err != nil {
		return "", err
	}
	if displaced != nil {
		if aside, err = t.moveAside(displaced); err != nil {
			return "", err
		}
	}
	if present, _ := ReadPKI(t.Dir); len(keys) > 0 && len(present) == 0 {
		_ = os.Remove(filepath.Join(t.Dir, pkiFolder)) // if it is there, and empty
		if err := os.Rename(filepath.Join(draft, pkiFolder), filepath.Join(t.Dir, pkiFolder)); err != nil {
			return "", err
		}
	}
	if err := os.Rename(filepath.Join(draft, bolt.FileName), filepath.Join(t.Dir, bolt.FileName)); err != nil {
		return "", err
	}
	return aside, durable.SyncDirectory(t.Dir)
}

func (t Target) moveAside(names []string) (string, error) {
	aside, err := os.MkdirTemp(t.Dir, "replaced-"+time.Now().UTC().Format("20060102T150405Z")+"-")
	if err != nil {
		return "", err
	}
	for _, name := range names {
		from, to := filepath.Join(t.Dir, name), filepath.Join(aside, name)
		// With a second link, no crash leaves the directory without a database, which would pass for a new one.
		if name == bolt.FileName && os.Link(from, to) == nil {
			continue
		}
		if err := os.Rename(from, to); err != nil {
			return "", err
		}
	}
	return aside, durable.SyncDirectory(aside)
}
