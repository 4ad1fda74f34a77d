package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/http/health"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource/etcdformat"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// CheckStored returns all that a server with these settings could not read in etcd, or why it could not use etcd.
// It writes nothing. A data directory is not looked into, since opening one may change it.
func CheckStored(ctx context.Context, cfg config.Config) []error {
	if cfg.Backend() != config.EtcdStore {
		return nil
	}
	env := Environment{}.WithDefaults()
	l, err := cfg.Level.Resolve(0)
	if err != nil {
		return []error{err}
	}
	format := etcdFormat(&cfg, l, Extension{})
	keyring, err := loadKeys(ctx, config.Encryption{File: cfg.Encryption.File}, format, nil, env.Logger)
	if err != nil {
		return []error{err}
	}
	defer keyring.Close()
	clusters, err := connectEtcdClusters(ctx, &cfg, env, format(), keyring, nil)
	if err != nil {
		return []error{err}
	}
	var problems []error
	var records []mvcc.Record
	for _, cluster := range clusters {
		found, err := cluster.remote.Check(ctx)
		if err := errors.Join(err, cluster.remote.Close()); err != nil {
			problems = append(problems, err)
		}
		records = append(records, found...)
	}
	defined := etcdformat.DefinedCollections(records)
	for _, record := range records {
		if record.Entry.Unreadable != "" && (format().IsBuiltIn(record.Collection) || defined[record.Collection]) {
			problems = append(problems, errors.New(record.Entry.Unreadable))
		}
	}
	return problems
}

// storedObjectsCheck tells of the objects that cannot be read. Most concern only themselves, and are the same on
// every replica, so they are no reason to send clients elsewhere. But without its admission rules a server refuses all writes.
func storedObjectsCheck(store *mvcc.Store, reg *registry.Registry) health.Check {
	const shown = 5
	admission := []string{
		"mutatingwebhookconfigurations", "validatingwebhookconfigurations", "mutatingadmissionpolicies",
		"mutatingadmissionpolicybindings", "validatingadmissionpolicies", "validatingadmissionpolicybindings",
	}
	return health.Check{Name: "stored-objects", Run: func() error {
		var counts, reasons []string
		blocksWrites := false
		for collection, count := range store.UnreadableCounts() {
			if reg.ResourceIn(collection) == nil {
				continue // an extension server's
			}
			counts, blocksWrites = append(counts, fmt.Sprintf("%s (%d)", collection, count)), blocksWrites || slices.Contains(admission, collection)
			if len(reasons) < shown {
				reasons = append(reasons, store.FirstUnreadable(collection))
			}
		}
		if counts == nil {
			return nil
		}
		err := fmt.Errorf("some cannot be read, in %s: %q", strings.Join(counts, ", "), reasons)
		if blocksWrites {
			return err
		}
		return health.Warning{Cause: err}
	}}
}
