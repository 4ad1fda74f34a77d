package host

import (
	"context"
	"crypto/x509"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// OpenInMemory is OpenTenant for a test's cluster, which has no directory. It begins as a fork of template, unless that is nil.
func (s Site) OpenInMemory(ctx context.Context, cfg config.Config, env controlplane.Environment, template *mvcc.Store) (*Tenant, error) {
	ca, err := tenantCA("")
	if err != nil {
		return nil, err
	}
	return s.openFork(ctx, cfg, env, template, ca, nil)
}

// ForkInMemory returns a tenant that begins with the objects of one from OpenInMemory, and accepts its credentials.
// cfg must describe the same API.
func (s Site) ForkInMemory(ctx context.Context, cfg config.Config, env controlplane.Environment, origin *Tenant) (*Tenant, error) {
	return s.openFork(ctx, cfg, env, origin.Store(), origin.CA, origin.ControlPlane)
}

func (s Site) openFork(ctx context.Context, cfg config.Config, env controlplane.Environment, store *mvcc.Store, ca *pki.Pair, origin *controlplane.ControlPlane) (*Tenant, error) {
	storage, err := controlplane.OpenStorage(ctx, &cfg, env, store)
	if err != nil {
		return nil, err
	}
	plane, err := controlplane.New(ctx, cfg, controlplane.Deps{
		Environment: env, Storage: storage, Origin: origin, Advertised: s.advertised, ClientCAs: []*x509.Certificate{ca.TLS.Leaf}, RootCA: s.TrustedPEM,
	})
	if err != nil {
		return nil, err
	}
	return &Tenant{ControlPlane: plane, CA: ca}, nil
}
