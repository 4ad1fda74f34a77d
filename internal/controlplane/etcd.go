package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/etcdformat"
	"github.com/keelson/keelson/internal/storage/etcd"
	"github.com/keelson/keelson/internal/storage/migrate"
)

func connectEtcd(ctx context.Context, cfg config.Etcd, env Environment, format etcd.Format) (*etcd.Remote, error) {
	if len(cfg.Servers) == 0 {
		return nil, errors.New("the etcd store needs its members: set --etcd-servers")
	}
	security, err := etcdTLS(cfg)
	if err != nil {
		return nil, err
	}
	return etcd.Connect(ctx, etcd.Config{
		Servers: cfg.Servers, TLS: security, Prefix: cfg.Prefix, CompactEvery: cfg.CompactEvery,
		Format: format, Logger: env.Logger, Now: env.Now,
	})
}

// etcdTLS returns nil if etcd is reached without TLS.
func etcdTLS(cfg config.Etcd) (*tls.Config, error) {
	secure := slices.ContainsFunc(cfg.Servers, func(url string) bool { return strings.HasPrefix(url, "https:") })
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
			var remote *etcd.Remote
			if err == nil {
				remote, err = connectEtcd(ctx, cfg.Etcd, env, keyring.Format(format()))
			}
			if err != nil {
				keyring.Close()
				return nil, err
			}
			return &migrate.Stores{
				Level: l, Keyring: keyring, Format: format(), IsBuiltIn: format().IsBuiltIn, Etcd: remote, PeersCollection: system.PeersCollection,
			}, nil
		},
	}
}
