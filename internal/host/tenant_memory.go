package host

import (
	"context"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// OpenInMemory is OpenTenant for a test's cluster, which has no directory. It begins as a fork of template, unless that is nil.
func (s Site) OpenInMemory(ctx context.Context, prefix string, cfg config.Config, env controlplane.Environment, template *mvcc.Store) (*Tenant, error) {
	authority, err := pki.LoadAuthority("", false)
	if err != nil {
		return nil, err
	}
	storage, err := controlplane.OpenStorage(ctx, &cfg, env, template)
	if err != nil {
		return nil, err
	}
	return s.newTenant(ctx, prefix, cfg, controlplane.Deps{Environment: env, Storage: storage, Authority: authority})
}

// ForkInMemory returns a tenant that begins with the objects of one from OpenInMemory, and accepts its credentials.
// cfg must describe the same API.
func (s Site) ForkInMemory(ctx context.Context, prefix string, cfg config.Config, env controlplane.Environment, origin *Tenant) (*Tenant, error) {
	storage, err := controlplane.OpenStorage(ctx, &cfg, env, origin.Store())
	if err != nil {
		return nil, err
	}
	return s.newTenant(ctx, prefix, cfg, controlplane.Deps{Environment: env, Storage: storage, Authority: origin.Authority, Origin: origin.ControlPlane})
}
