package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/logs"
	"github.com/keelson/keelson/internal/resource/etcdformat"
	"github.com/keelson/keelson/internal/storage/encryption"
	"github.com/keelson/keelson/internal/storage/etcd"
	"github.com/keelson/keelson/internal/storage/migrate"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// An etcdCluster is the etcd of --etcd-servers, or one of --etcd-servers-overrides with the collections that it holds.
type etcdCluster struct {
	servers     []string
	collections []string
	remote      *etcd.Remote
}

// etcdClusters returns that of --etcd-servers first.
func etcdClusters(cfg config.Etcd, format *etcdformat.Format, log *slog.Logger) []*etcdCluster {
	clusters := []*etcdCluster{{servers: cfg.Servers}}
	for _, override := range cfg.Overrides {
		collection, builtIn := format.Collection(override.Resource)
		if !builtIn {
			log.Warn("--etcd-servers-overrides has no effect on a resource that is not built in", "resource", override.Resource.String())
			continue
		}
		for _, cluster := range clusters { // the last for a resource counts
			cluster.collections = slices.DeleteFunc(cluster.collections, func(c string) bool { return c == collection })
		}
		i := slices.IndexFunc(clusters, func(c *etcdCluster) bool { return slices.Equal(c.servers, override.Servers) })
		if i < 0 {
			i, clusters = len(clusters), append(clusters, &etcdCluster{servers: override.Servers})
		}
		clusters[i].collections = append(clusters[i].collections, collection)
	}
	unused := func(c *etcdCluster) bool { return len(c.collections) == 0 }
	return append(clusters[:1], slices.DeleteFunc(clusters[1:], unused)...)
}

// An etcdObserver is told of each request to etcd.
type etcdObserver = func(operation, collection string, took time.Duration, err error)

// connectEtcdClusters gives each cluster its remote, which the caller closes.
func connectEtcdClusters(ctx context.Context, cfg *config.Config, env Environment, format *etcdformat.Format, keyring *encryption.Keyring, observe etcdObserver) ([]*etcdCluster, error) {
	if len(cfg.Etcd.Servers) == 0 {
		return nil, errors.New("the etcd store needs its members: set --etcd-servers")
	}
	network, err := egress.NewNetwork(cfg.EgressFile, nil)
	if err != nil {
		return nil, err
	}
	clusters, log := etcdClusters(cfg.Etcd, format, env.Logger), logs.Limited(env.Logger)
	holder := map[string]int{}
	for i, cluster := range clusters {
		for _, collection := range cluster.collections {
			holder[collection] = i
		}
	}
	for i, cluster := range clusters {
		security, err := etcdTLS(cfg.Etcd, cluster.servers)
		if err == nil {
			cluster.remote, err = etcd.Connect(ctx, etcd.Config{
				Servers: cluster.servers, TLS: security, Prefix: cfg.Etcd.Prefix, CompactEvery: cfg.Etcd.CompactEvery,
				Holds:  func(collection string) bool { return holder[collection] == i },
				Format: keyring.Format(format), Dial: network.Dialer(egress.Etcd), Logger: log, Observe: observe, Now: env.Now,
			})
		}
		if err != nil {
			return nil, errors.Join(err, closeEtcdClusters(clusters[:i]))
		}
	}
	return clusters, nil
}

func closeEtcdClusters(clusters []*etcdCluster) error {
	var errs []error
	for _, cluster := range clusters {
		errs = append(errs, cluster.remote.Close())
	}
	return errors.Join(errs...)
}

// openReplica returns a store that follows the first cluster, and keeps apart what the others hold.
func openReplica(options mvcc.Options, clusters []*etcdCluster) (*mvcc.Store, error) {
	apart := map[string]*mvcc.Store{}
	for _, cluster := range clusters[1:] {
		options.Remote = cluster.remote
		part, err := mvcc.Open(options)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("--etcd-servers-overrides: %w", err), closeEtcdClusters(clusters))
		}
		for _, collection := range cluster.collections {
			apart[collection] = part
		}
	}
	options.Remote, options.Apart = clusters[0].remote, apart
	return mvcc.Open(options)
}

// etcdTLS returns nil if etcd is reached without TLS.
func etcdTLS(cfg config.Etcd, servers []string) (*tls.Config, error) {
	secure := slices.ContainsFunc(servers, func(url string) bool { return strings.HasPrefix(url, "https:") })
	if !secure && cfg.CAFile == "" && cfg.CertFile == "" && cfg.KeyFile == "" {
		return nil, nil
	}
	security := &tls.Config{MinVersion: tls.VersionTLS12}
	if cfg.CAFile != "" {
		cas, err := pki.ReadCertificates(cfg.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--etcd-cafile: %w", err)
		}
		security.RootCAs = pki.Pool(cas)
	}
	if cfg.CertFile == "" && cfg.KeyFile == "" {
		return security, nil
	}
	// Each connection reads the files anew, so that a renewed certificate needs no restart.
	security.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := pki.ReadPair(cfg.CertFile, cfg.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--etcd-certfile and --etcd-keyfile: %w", err)
		}
		return &pair.TLS, nil
	}
	_, err := security.GetClientCertificate(nil)
	return security, err
}

// Migration returns the options of a migration between the data directory and the etcd that the settings name.
func Migration(cfg config.Config) migrate.Options {
	env := Environment{}.WithDefaults()
	return migrate.Options{
		DataDir: cfg.DataDir, EtcdPrefix: cfg.Etcd.Prefix, Now: env.Now,
		Open: func(ctx context.Context, stored level.Release) (*migrate.Stores, error) {
			l, err := cfg.Level.Resolve(stored)
			if err != nil {
				return nil, err
			}
			format := sync.OnceValue(func() *etcdformat.Format { return etcdformat.NewLossless(l, storedResources(&cfg, l, Extension{})) })
			// Without Reload, there is no background work.
			keyring, err := loadKeys(ctx, config.Encryption{File: cfg.Encryption.File}, format, nil, env.Logger)
			var clusters []*etcdCluster
			if err == nil {
				clusters, err = connectEtcdClusters(ctx, &cfg, env, format(), keyring, nil)
			}
			if err != nil {
				keyring.Close()
				return nil, err
			}
			return &migrate.Stores{
				Level: l, Keyring: keyring, Format: format(), IsBuiltIn: format().IsBuiltIn, Defined: etcdformat.DefinedCollections,
				Etcd: clusters[0].remote, PeersCollection: system.PeersCollection,
			}, nil
		},
	}
}
