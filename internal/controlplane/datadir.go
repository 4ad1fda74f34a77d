package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/upgrade"
	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/encryption"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// openDataDir returns the data directory's journal, brought to the level that is to be served.
// Unless the settings choose a release, that is the one that the directory remembers.
func openDataDir(ctx context.Context, cfg *config.Config, env Environment, keyring *encryption.Keyring) (_ mvcc.Journal, l level.Level, err error) {
	warnOfLostDatabase(cfg.DataDir, env.Logger)
	options := bolt.Options{QuotaBytes: int64(cfg.QuotaBytes), Logger: env.Logger}
	if env.Shared != nil {
		options.QuotaCause = fmt.Sprintf("the cluster has reached its limit of %d bytes: delete objects, or raise the limit", cfg.QuotaBytes)
	}
	plain, err := bolt.OpenWith(cfg.DataDir, options)
	if err != nil {
		return nil, l, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, plain.Close())
		}
	}()
	remembered, err := plain.Release()
	if err != nil {
		return nil, l, err
	}
	if l, err = cfg.Level.Resolve(remembered); err != nil {
		return nil, l, err
	}
	journal := keyring.Journal(plain)
	marks, err := plain.Watermarks()
	if err != nil || marks.Level == l.Stamp() {
		return journal, l, err
	}
	if marks.Revision == 0 {
		return upgrade.Empty(journal, l), l, nil
	}

	target := upgrade.Target{Level: l, Resources: storedResources(cfg, l, env.Extension)}
	if target.IsServed, err = servedBy(l, cfg.RuntimeConfig, target.Resources, false); err != nil {
		return nil, l, err
	}
	env.Logger.Info("bringing the data directory to another level", "from", cmp.Or(string(marks.Level), remembered.String()),
		"to", cmp.Or(string(l.Stamp()), l.Release().String()))
	if err := upgrade.Journal(ctx, journal, target); err != nil {
		return nil, l, fmt.Errorf("the data directory %s stays at its level: %w", cfg.DataDir, err)
	}
	return journal, l, nil
}

// warnOfLostDatabase speaks up about keys without a database, which a server makes first.
// It is no error: the keys may be the user's own, or those of a server that ran on another store.
func warnOfLostDatabase(dataDir string, log *slog.Logger) {
	path := filepath.Join(dataDir, bolt.FileName)
	keys, _ := os.ReadDir(filepath.Join(dataDir, "pki"))
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && len(keys) > 0 {
		log.Warn("the data directory has keys but no database, so the server starts empty: "+
			"if it had objects, stop it and run keelson restore --overwrite", "missing", path)
	}
}
