package controlplane

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/keelson/keelson/internal/admission/plugins"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/auth/audit"
	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/auth/serviceaccount"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/simulate"
	"github.com/keelson/keelson/internal/controlplane/background"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/flowcontrol"
	"github.com/keelson/keelson/internal/http/nodeproxy"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/durable"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// CheckSettings returns all that New would refuse in the settings and in the files that they name. It writes nothing.
// log gets the warnings of a start.
//
// It has no rules of its own. It builds each part as New does, but on an empty store in memory, and apart from the others.
func CheckSettings(ctx context.Context, cfg *config.Config, l level.Level, log *slog.Logger) []error {
	store, err := mvcc.Open(mvcc.Options{Now: time.Now})
	if err != nil {
		return []error{err}
	}
	defer store.Close()
	tasks := background.NewGroup(ctx)
	defer tasks.Wait()
	defer tasks.Stop()
	resources := builtInResources(cfg, l, core.Deps{})
	c := &settingsCheck{Config: cfg, ctx: tasks.Context(), files: configfile.Watcher{Spawn: tasks.Go, Log: log}}
	c.registry = registry.New(registry.Config{
		Store: store, Level: l, Resources: resources, IsServed: func(*resource.Resource) bool { return true }, Now: time.Now, Log: log,
	})
	offline := func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("a check calls no issuer")
	}
	c.network, err = egress.NewNetwork(cfg.EgressFile, nil)
	c.network = c.network.Replaced(offline)
	c.note(err, checkAdvertised(cfg, l), checkNodePort(cfg))

	for _, key := range slices.Sorted(maps.Keys(cfg.RuntimeConfig)) {
		c.note(failure(servedBy(l, map[string]string{key: cfg.RuntimeConfig[key]}, resources, false)))
	}
	warnOfUnserved(l, cfg.RuntimeConfig, resources, log)

	tracer, err := newTracer(ctx, cfg.TracingFile, c.network, log)
	tracer.Close()
	c.note(err, failure(newFrontProxy(cfg, nil)), failure(flowcontrol.New(cfg.FlowControl, c.registry)))
	c.storage(l, log)
	c.kubelets()
	c.note(failure(simulate.NewKubelets(cfg.Simulation, nil)))
	c.authentication()
	c.note(failure(authz.New(cfg.Authorization, authz.Deps{Registry: c.registry, Files: c.files})))
	c.note(failure(plugins.NewChain(cfg.Admission, plugins.Deps{Registry: c.registry, Network: c.network, Files: c.files, Log: log})))
	c.note(audit.Check(cfg.Audit, l, log)...)
	return c.errs
}

// A settingsCheck collects what the parts of a control plane refuse.
type settingsCheck struct {
	*config.Config
	ctx      context.Context
	registry *registry.Registry
	files    configfile.Watcher
	network  egress.Network
	errs     []error
}

func (c *settingsCheck) note(errs ...error) {
	for _, err := range errs {
		if err != nil {
			c.errs = append(c.errs, err)
		}
	}
}

// failure keeps only the error of a constructor.
func failure[T any](_ T, err error) error { return err }

// storage leaves etcd itself, and the keys that decrypt it, to CheckStored.
func (c *settingsCheck) storage(l level.Level, log *slog.Logger) {
	c.note(checkBackend(c.Config))
	if c.Backend() == config.EtcdStore {
		c.note(failure(etcdTLS(config.Etcd{CAFile: c.Etcd.CAFile}, nil)))
		c.note(failure(etcdTLS(config.Etcd{CertFile: c.Etcd.CertFile, KeyFile: c.Etcd.KeyFile}, nil)))
		return
	}
	keyring, err := loadKeys(c.ctx, config.Encryption{File: c.Encryption.File}, etcdFormat(c.Config, l, Extension{}), nil, log)
	keyring.Close()
	c.note(err)
	if c.DataDir == "" {
		return
	}
	if err := durable.MayWrite(filepath.Join(c.DataDir, bolt.FileName)); err != nil {
		c.note(fmt.Errorf("--data-dir: %w", err))
	}
}

func (c *settingsCheck) kubelets() {
	c.note(failure(nodeproxy.New(nodeproxy.Config{CAFile: c.Kubelet.CAFile}, nil)))
	c.note(failure(nodeproxy.New(nodeproxy.Config{CertFile: c.Kubelet.CertFile, KeyFile: c.Kubelet.KeyFile}, nil)))
}

// authentication tries each source of users alone, since an authenticator stops at its first mistake, and then all together.
func (c *settingsCheck) authentication() {
	all, before := c.Authentication, len(c.errs)
	accounts := all.ServiceAccounts
	issuers := serviceaccount.Config{Issuers: accounts.Issuers}
	alone := []authn.Config{
		{ClientCAFile: all.ClientCAFile},
		{FrontProxy: all.FrontProxy},
		{TokenFile: all.TokenFile},
		{ServiceAccounts: accounts},
		{ServiceAccounts: serviceaccount.Config{SigningKeyFile: accounts.SigningKeyFile}},
		{ServiceAccounts: issuers, OIDC: all.OIDC},
		{ServiceAccounts: issuers, File: all.File, AnonymousGiven: all.AnonymousGiven},
		{Webhook: all.Webhook},
	}
	for _, path := range accounts.KeyFiles {
		alone = append(alone, authn.Config{ServiceAccounts: serviceaccount.Config{KeyFiles: []string{path}}})
	}
	deps := authn.Deps{Registry: c.registry, Files: c.files, Network: c.network}
	for _, source := range alone {
		c.note(failure(authn.New(c.ctx, source, deps)))
	}
	if len(c.errs) == before {
		c.note(failure(authn.New(c.ctx, all, deps)))
	}
}
