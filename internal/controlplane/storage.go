package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/controlplane/background"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/etcdformat"
	"github.com/keelson/keelson/internal/storage/encryption"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Storage is a control plane's store, with the keys that encrypt it and the work that keeps it.
type Storage struct {
	store *mvcc.Store
	// level is resolved here, since a data directory remembers its release.
	level   level.Level
	keyring *encryption.Keyring
	// etcd has the clusters that the store follows, if it is a replica.
	etcd []*etcdCluster
	// forked says that the store began as a copy of another.
	forked bool
	tasks  *background.Group
	// metrics are the whole control plane's. They begin here, since opening the store already asks etcd.
	metrics *metrics.Metrics
}

// OpenStorage opens the store that the settings choose, or forks template if that is not nil.
// With the embedded store, it holds the data directory's lock from then on.
func OpenStorage(ctx context.Context, cfg *config.Config, env Environment, template *mvcc.Store) (*Storage, error) {
	s := &Storage{forked: template != nil, tasks: background.NewGroup(ctx), metrics: metrics.New()}
	var err error
	// Every level has the same collections, so the keys need not wait for it.
	s.keyring, err = loadKeys(ctx, cfg.Encryption, etcdFormat(cfg, level.Level{}, env.Extension), s.tasks, env.Logger)
	if err == nil && (template != nil || cfg.Backend() != config.EmbeddedStore) {
		s.level, err = cfg.Level.Resolve(0)
	}
	switch {
	case err != nil:
	case template != nil:
		s.store, err = template.Fork(env.Now)
	default:
		err = s.openStore(ctx, cfg, env)
	}
	if err != nil {
		s.tasks.Stop()
		s.tasks.Wait()
		s.keyring.Close()
		return nil, err
	}
	for _, part := range s.store.Parts() {
		s.tasks.Go(func(ctx context.Context) { sweep(ctx, part, env.Logger) })
	}
	return s, nil
}

// Close finishes the writes in progress, and releases the data directory or disconnects from etcd.
func (s *Storage) Close() error {
	s.tasks.Stop()
	s.tasks.Wait()
	s.keyring.Close()
	return s.store.Close()
}

// etcdFormat returns the keys and encodings of etcd, which are worked out only if something asks.
func etcdFormat(cfg *config.Config, l level.Level, extension Extension) func() *etcdformat.Format {
	return sync.OnceValue(func() *etcdformat.Format { return etcdformat.New(l, storedResources(cfg, l, extension)) })
}

// storedResources returns the resources for reading and writing objects, without the subresources that lead out of the server.
func storedResources(cfg *config.Config, l level.Level, extension Extension) []*resource.Resource {
	resources := append(builtInResources(cfg, l, core.Deps{}), system.PeersResource())
	for _, versions := range extension.Kinds {
		resources = append(resources, versions...)
	}
	return resources
}

// loadKeys returns a keyring even if there is no file, so that the server knows what it cannot read.
// The caller closes it, also after an error.
func loadKeys(ctx context.Context, cfg config.Encryption, format func() *etcdformat.Format, tasks *background.Group, log *slog.Logger) (*encryption.Keyring, error) {
	keyring := &encryption.Keyring{Resource: func(collection string) (schema.GroupResource, bool) { return format().Resource(collection) }}
	if cfg.File == "" {
		return keyring, nil
	}
	load := func() error {
		if err := keyring.Load(ctx, cfg.File); err != nil {
			return fmt.Errorf("--encryption-provider-config: %w", err)
		}
		return nil
	}
	if !cfg.Reload {
		return keyring, load()
	}
	return keyring, configfile.Watcher{Spawn: tasks.Go, Log: log}.Follow(func() error {
		err := load()
		ctx = tasks.Context() // the start's context bounds only the first load
		return err
	}, cfg.File)
}

func (s *Storage) openStore(ctx context.Context, cfg *config.Config, env Environment) (err error) {
	options := mvcc.Options{Now: env.Now, HistoryAge: cfg.HistoryAge, HistoryBytes: cfg.HistoryBytes, MaxObjects: cfg.QuotaObjects, Budget: env.Budget}
	if options.Budget == nil {
		options.Budget = NewBudget(cfg.HistoryBytes, env.Logger)
	}
	if err := checkBackend(cfg); err != nil {
		return err
	}
	switch cfg.Backend() {
	case config.EmbeddedStore:
		options.HistoryAge = cmp.Or(options.HistoryAge, 24*time.Hour)
		options.StorageFormat = s.keyring.StorageFormat
		options.Journal, s.level, err = openDataDir(ctx, cfg, env, s.keyring)
	case config.EtcdStore:
		options.StorageFormat = s.keyring.StorageFormat
		format := etcdFormat(cfg, s.level, env.Extension)()
		if s.etcd, err = connectEtcdClusters(ctx, cfg, env, format, s.keyring, observeEtcd(s.metrics, format)); err != nil {
			return err
		}
		s.store, err = openReplica(options, s.etcd)
		return err
	}
	if err != nil {
		return err
	}
	s.store, err = mvcc.Open(options)
	return err
}

// checkBackend requires a store, and no settings of another.
func checkBackend(cfg *config.Config) error {
	switch backend := cfg.Backend(); {
	case cfg.QuotaBytes != 0 && backend != config.EmbeddedStore:
		return errors.New("--quota-backend-bytes is for the embedded store: remove it, or give it to etcd")
	case len(cfg.Etcd.Overrides) > 0 && backend != config.EtcdStore:
		return errors.New("--etcd-servers-overrides is for the etcd store: remove it, or set --etcd-servers")
	case backend == "":
		return errors.New("no store is chosen: set --etcd-servers, --data-dir or --storage-backend=memory")
	case backend == config.EmbeddedStore && cfg.DataDir == "":
		return errors.New("the embedded store needs a directory: set --data-dir")
	case backend != config.MemoryStore && backend != config.EmbeddedStore && backend != config.EtcdStore:
		return fmt.Errorf("keelson has no store %q: set --storage-backend to etcd3, embedded or memory", backend)
	}
	return nil
}

// NewBudget returns a memory budget that has room for the history, as far as the Go runtime's memory limit allows.
func NewBudget(historyBytes int, log *slog.Logger) *mvcc.Budget {
	processLimit := debug.SetMemoryLimit(-1) // which only reads it
	budget := mvcc.NewBudget(max(mvcc.DefaultBudgetBytes, 2*int64(historyBytes)), processLimit)
	if room := budget.HistoryLimit(); room < int64(historyBytes) {
		log.Info("the memory limit leaves less for history than --history-size", "limit", processLimit, "history", room)
	}
	return budget
}

// sweep lets the store expire objects and history.
func sweep(ctx context.Context, store *mvcc.Store, log *slog.Logger) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for reported := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := cmp.Or(store.Sweep(), store.Err())
		if err != nil && !reported {
			log.Error("the store cannot write", "error", err)
		} else if err == nil && reported {
			log.Info("the store writes again")
		}
		reported = err != nil
	}
}
