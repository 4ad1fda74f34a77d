package migrate

import (
	"context"
	"fmt"

	"github.com/keelson/keelson/internal/storage/backup"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// ToEmbedded copies etcd's objects to the data directory.
func ToEmbedded(ctx context.Context, o Options) (result Result, err error) {
	target := backup.Target{Dir: o.DataDir, Overwrite: o.Overwrite, Progress: o.Progress}
	if _, err := target.Check(nil); err != nil {
		return result, err
	}
	stores, err := o.Open(ctx, 0)
	if err != nil {
		return result, err
	}
	defer stores.Close()
	if _, err := stores.checkIdle(ctx); err != nil {
		return result, err
	}
	export, err := stores.Etcd.Export(ctx, o.Progress)
	if err != nil {
		return result, err
	}
	// No server goes on from this revision in etcd, so the data directory can.
	contents := backup.Contents{Revision: export.Revision, Level: stores.Level.Stamp(), Unused: export.Revision + 1}
	if contents.Records, result.Skipped, err = o.choose(stores, export.Records, export.Unknown); err != nil {
		return result, err
	}
	if len(contents.Records) == 0 {
		return result, fmt.Errorf("etcd has no objects under %s: check --etcd-prefix", o.EtcdPrefix)
	}
	copied, err := backup.Of(contents, stores.Keyring, o.Now())
	if err != nil {
		return result, err
	}
	result.Objects, result.Encrypted = copied.Objects, copied.Encrypted
	result.Before, result.Revision = export.Revision, copied.Revision+1
	result.Aside, err = target.Fill(ctx, copied.Manifest, func(yield func(mvcc.Record, error) bool) {
		for _, record := range copied.Records {
			if !yield(record, nil) {
				return
			}
		}
		if err := stores.Etcd.CheckUnchanged(ctx, export); err != nil {
			yield(mvcc.Record{}, err)
		}
	}, result.Revision)
	return result, err
}
