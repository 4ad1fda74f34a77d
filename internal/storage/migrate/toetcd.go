package migrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/storage/backup"
	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/encryption"
	"github.com/keelson/keelson/internal/storage/etcd"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// maxRaise bounds the writes that are made only to raise etcd's revision, for which it has no other call.
const maxRaise = 1_000_000

// ToEtcd copies the data directory's objects to etcd.
func ToEtcd(ctx context.Context, o Options) (result Result, err error) {
	if _, err := os.Stat(filepath.Join(o.DataDir, bolt.FileName)); err != nil {
		return result, fmt.Errorf("there is no database to move (%w): check --data-dir", err)
	}
	journal, err := bolt.Open(o.DataDir)
	if err != nil {
		return result, err
	}
	var stores *Stores
	release, err := journal.Release()
	if err == nil {
		stores, err = o.Open(ctx, release)
	}
	if err != nil {
		return result, errors.Join(err, journal.Close())
	}
	defer stores.Close()
	source, err := mvcc.Open(mvcc.Options{Journal: stores.Keyring.Journal(journal)})
	if err != nil {
		return result, err
	}
	// Its lock keeps a server from starting until the copy is made.
	defer func() { err = errors.Join(err, source.Close()) }()

	records, revision := source.Contents()
	if records, result.Skipped, err = o.choose(stores, records, nil); err != nil {
		return result, err
	}
	return o.fillEtcd(ctx, stores, records, revision, result.Skipped)
}

// RestoreToEtcd copies a backup's objects to etcd. It reads the whole backup first. o.DataDir is not used.
func RestoreToEtcd(ctx context.Context, o Options, manifest backup.Manifest, sealed backup.Records) (Result, error) {
	release, err := manifest.Level.Release()
	if err != nil {
		return Result{}, err
	}
	stores, err := o.Open(ctx, release)
	if err != nil {
		return Result{}, err
	}
	defer stores.Close()
	var records []mvcc.Record
	now := o.Now().UnixNano()
	for record, err := range sealed {
		if err == nil {
			err = stores.Keyring.OpenRecord(record)
		}
		if err != nil {
			return Result{}, fmt.Errorf("nothing was written: %w", err)
		}
		if expires := record.Entry.Expires; expires == 0 || expires > now {
			records = append(records, record)
		}
	}
	// Clients have seen revisions that the backup has not, so no revision is known to be high enough.
	o.LowerVersions = true
	return o.fillEtcd(ctx, stores, records, manifest.Revision, "")
}

// fillEtcd writes records whose store was at a revision.
func (o Options) fillEtcd(ctx context.Context, stores *Stores, records []mvcc.Record, revision int64, skipped string) (result Result, err error) {
	in := etcd.Import{Overwrite: o.Overwrite, Progress: o.Progress}
	if in.After, err = o.checkEtcd(ctx, stores, revision); err != nil {
		return result, err
	}
	result = Result{Objects: len(records), Before: revision, Encrypted: map[string]int{}, Skipped: skipped}
	for i, record := range records {
		value, err := valueOf(ctx, stores, record)
		if err := errors.Join(err, context.Cause(ctx)); err != nil {
			return result, fmt.Errorf("nothing was written, since %s cannot be converted: %w", value.Key, err)
		}
		if key := encryption.KeyOf(value.Bytes); key != "" {
			result.Encrypted[key]++
		}
		in.Values = append(in.Values, value)
		o.Progress("converting", i+1, len(records))
	}
	result.Revision, err = stores.Etcd.Import(ctx, in)
	return result, err
}

// checkEtcd returns the revision that etcd is to be raised to. A client that resumed
// a watch from a revision that etcd has yet to reach would miss every change until then.
func (o Options) checkEtcd(ctx context.Context, stores *Stores, revision int64) (int64, error) {
	reached, err := stores.checkIdle(ctx)
	switch {
	case err != nil:
		return 0, err
	case revision-reached <= maxRaise:
		return revision, nil
	case o.LowerVersions:
		return 0, nil
	}
	return 0, fmt.Errorf("etcd is at revision %d, far behind the data directory's %d, so running clients would miss changes: "+
		"restore etcd from a snapshot of itself with etcdutl snapshot restore --bump-revision=%[2]d --mark-compacted, "+
		"or add --allow-lower-versions and restart every client", reached, revision)
}

// valueOf returns what a server on etcd would have written, if such a server can read it.
func valueOf(ctx context.Context, stores *Stores, record mvcc.Record) (etcd.Value, error) {
	value := etcd.Value{Key: stores.Etcd.Key(record.Collection, record.Entry.Key), Expires: record.Entry.Expires}
	data, err := codec.Stamp(record.Entry.Data(), 0)
	if err == nil {
		data, _, err = stores.Format.Write(ctx, record.Collection, value.Key, data)
	}
	if err == nil {
		value.Bytes, err = stores.Keyring.SealValue(ctx, record, value.Key, data)
	}
	if err == nil {
		_, _, err = stores.Keyring.Format(stores.Format).Read(ctx, record.Collection, value.Key, value.Bytes)
	}
	return value, err
}
