package controlplane

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/http/health"
	"github.com/keelson/keelson/internal/registry"
)

func healthChecks(running context.Context, cfg *config.Config, deps *Deps, reg *registry.Registry, draining func() bool) health.Checks {
	passes := func() error { return nil }
	notDraining := func() error {
		if draining() {
			return errors.New("process is shutting down")
		}
		return nil
	}
	live, ready := storeChecks(cfg.Etcd, deps.Storage)
	live = append([]health.Check{{Name: "ping", Run: passes}, {Name: "log", Run: passes}}, live...)
	if reg.IsReplica() {
		ready = append(ready, storedObjectsCheck(deps.Storage.store, reg))
	}
	ready = append(ready, health.Check{Name: "shutdown", Run: notDraining})
	// A restart does not help a KMS, so /livez does not ask about it.
	var keys []health.Check
	if keyring := deps.Storage.keyring; keyring.UsesKMS() || cfg.Encryption.Reload && cfg.Encryption.File != "" {
		keys = []health.Check{{Name: "kms-providers", Run: keyring.Health}}
	}
	var own []health.Check
	for _, name := range slices.Sorted(maps.Keys(deps.Extension.ReadyChecks)) {
		own = append(own, health.Check{Name: name, Run: within(running, 5*time.Second, deps.Extension.ReadyChecks[name])})
	}
	return health.Checks{Livez: live, Healthz: slices.Concat(live, keys), Readyz: slices.Concat(live, ready, keys, own)}
}

// storeChecks have kube-apiserver's names whichever store it is, since probes and dashboards use them. A replica
// is alive if etcd answers, and ready if it is current too: a restart would only set back one that is catching up.
func storeChecks(cfg config.Etcd, storage *Storage) (live, ready []health.Check) {
	if storage.etcd == nil {
		return []health.Check{{Name: "etcd", Run: storage.store.Err}}, []health.Check{{Name: "etcd-readiness", Run: storage.store.Err}}
	}
	for i, cluster := range storage.etcd {
		name, readiness := "etcd", "etcd-readiness"
		if i > 0 {
			name, readiness = fmt.Sprint("etcd-override-", i-1), fmt.Sprint("etcd-override-readiness-", i-1)
		}
		live = append(live, health.Check{Name: name, Run: within(context.Background(), cfg.HealthTimeout, cluster.remote.Ping)})
		ready = append(ready, health.Check{Name: readiness, Run: within(context.Background(), cfg.ReadyTimeout, cluster.remote.Barrier)})
	}
	return live, ready
}

func within(parent context.Context, timeout time.Duration, check func(context.Context) error) func() error {
	return func() error {
		ctx, cancel := context.WithTimeout(parent, timeout)
		defer cancel()
		return check(ctx)
	}
}
