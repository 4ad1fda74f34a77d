package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/etcd"
)

// EtcdConfig holds the --etcd-* flags.
type EtcdConfig struct {
	Servers                     []string
	CAFile, CertFile, KeyFile   string
	Prefix                      string
	CompactEvery                time.Duration
	HealthTimeout, ReadyTimeout time.Duration
}

func (s *Server) connectEtcd(ctx context.Context) (*etcd.Remote, error) {
	config := &s.config.Etcd
	if len(config.Servers) == 0 {
		return nil, errors.New("the etcd store needs its members: set --etcd-servers")
	}
	security, err := config.tls()
	if err != nil {
		return nil, err
	}
	return etcd.Connect(ctx, etcd.Config{
		Servers: config.Servers, TLS: security, Prefix: config.Prefix, CompactEvery: config.CompactEvery,
		Format: s.keyring.Format(s.etcdFormat()), Logger: s.log, Now: s.config.Now,
	})
}

// tls returns nil if etcd is reached without it.
func (c *EtcdConfig) tls() (*tls.Config, error) {
	secure := slices.ContainsFunc(c.Servers, func(url string) bool { return strings.HasPrefix(url, "https:") })
	if !secure && c.CAFile == "" && c.CertFile == "" && c.KeyFile == "" {
		return nil, nil
	}
	security := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		cas, err := pki.ReadCertificates(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--etcd-cafile: %w", err)
		}
		security.RootCAs = pki.Pool(cas)
	}
	if c.CertFile == "" && c.KeyFile == "" {
		return security, nil
	}
	// Each connection reads the files anew, so that a renewed certificate needs no restart.
	security.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := pki.ReadPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("--etcd-certfile and --etcd-keyfile: %w", err)
		}
		return &pair.TLS, nil
	}
	_, err := security.GetClientCertificate(nil)
	return security, err
}

// synchronize makes a request see every write that any server had completed
// when it came. A read that names a resourceVersion asks for less, and so
// works while etcd is away; so do the routes that are not the API's.
func (s *Server) synchronize(r *request.Request) error {
	if !s.store.Shared() {
		return nil
	}
	if !r.IsResourceRequest() {
		if path := r.URL.Path; strings.HasPrefix(path, "/apis") || strings.HasPrefix(path, "/openapi") {
			ctx, cancel := context.WithTimeout(r.Context(), time.Second/4)
			defer cancel()
			_ = s.store.Barrier(ctx) // stale discovery is better than none
		}
		return nil
	}
	if r.IsReadOnly() && (r.Query.Get("resourceVersion") != "" || r.Query.Get("continue") != "") {
		return nil
	}
	return s.store.Barrier(r.Context())
}

// storeHealth returns a check that the store takes writes and, if it is a replica, is current.
func (s *Server) storeHealth(timeout time.Duration) func() error {
	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		return errors.Join(s.store.Err(), s.store.Barrier(ctx))
	}
}
