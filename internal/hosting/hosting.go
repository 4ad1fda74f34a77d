// Package hosting serves many control planes from one process and port, each at /clusters/NAME.
//
// Each is a [Cluster] of the host's own API, which is declared with keelson's public Kind. That object is the
// truth: a cluster is served only while its object exists and is not being deleted, and its directory is named
// by the object's UID. A database appears in it whole or not at all, and a finalizer keeps the object until the
// directory is gone. So whatever a crash interrupts is taken up again from the objects alone.
//
//	cluster.go, rules.go  the kind
//	fleet.go              routes requests, and wakes clusters
//	tenant.go             one cluster while it is awake
//	controller.go         creation, status, expiry and deletion
//	subresources.go       kubeconfigs, and backups that are sent in
//	fortests*.go          a host for tests
package hosting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/host"
)

// Options configure a host.
type Options struct {
	// Server is the host's own API, which needs a DataDir. Its Resources and Admission are the host's to set.
	Server keelson.Options
	// SleepAfter is how long a cluster stays in memory with no request or watch.
	SleepAfter time.Duration
	// MaxAwake bounds the clusters in memory. The one that has been idle longest makes room for another.
	MaxAwake int
	// MaxBytes, MaxObjects and MaxSeats are each cluster's limits, unless it asks for lower ones.
	MaxBytes, MaxObjects, MaxSeats int64
	// Egress says what clusters may dial, and Dialer, if set, makes those connections.
	Egress egress.Policy
	Dialer egress.Dialer
	// Now is the clock of ages and expiry. The default is time.Now.
	Now func() time.Time
	// ForTests keeps everything in memory, lets clusters have flags and dial anything, and adds the subresources
	// by which tests control them. Server then needs no DataDir, and the limits, Egress and Adjust do not apply.
	ForTests bool
	// Adjust, if set, has the last word on a cluster's settings and dependencies each time that it wakes.
	Adjust func(c *Cluster, cfg *config.Config, env *controlplane.Environment) error
}

// Defaults returns the options of keelson host.
func Defaults() Options {
	return Options{SleepAfter: 10 * time.Minute, MaxAwake: 1000, MaxBytes: 256 << 20, MaxObjects: 100_000, MaxSeats: 32}
}

func (o Options) check() error {
	switch {
	case o.Server.DataDir == "" && !o.ForTests:
		return errors.New("a host keeps its clusters in a data directory: set --data-dir")
	case o.SleepAfter <= 0:
		return errors.New("--sleep-after must be positive")
	case o.MaxAwake < 2:
		return errors.New("--max-awake must be at least 2, since a fork needs its origin")
	case o.MaxBytes < leastBytes, o.MaxObjects < leastObjects, o.MaxSeats < 1:
		return fmt.Errorf("--cluster-bytes, --cluster-objects and --cluster-seats must be at least %d, %d and 1", leastBytes, leastObjects)
	}
	return nil
}

// Start returns a host that is ready for requests. It opens no cluster. It runs until ctx ends or it is closed.
func Start(ctx context.Context, options Options) (*keelson.Server, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.ForTests {
		options = options.forTests()
	}
	f := newFleet(options)
	server := options.Server
	server.Resources, server.Admission = []keelson.Resource{f.kind()}, keelson.Admission{Mutate: f.admit, Validate: f.authorizeFork}
	return keelson.Start(host.WithStartFunc(ctx, func(ctx context.Context, cfg config.Config, deps host.Deps) (*host.Host, error) {
		if options.ForTests {
			if cfg.Backend() != config.MemoryStore {
				return nil, errors.New("a host for tests is always in memory: remove --storage-backend")
			}
			allowTestVerbs(deps.Extension.Kinds[0][0])
		} else if cfg.Backend() != config.EmbeddedStore {
			return nil, errors.New("a host keeps its clusters in its data directory, and cannot share them: remove --etcd-servers and --storage-backend")
		}
		if cfg.Encryption.File != "" || cfg.EgressFile != "" {
			return nil, errors.New("--encryption-provider-config and --egress-selector-config-file would not apply to the clusters: remove them")
		}
		deps.Now, deps.Tenants = options.Now, f.attach
		deps.Budget = cmp.Or(deps.Budget, controlplane.NewBudget(cfg.HistoryBytes, deps.WithDefaults().Logger))
		return host.Start(ctx, cfg, deps)
	}), server)
}
