// Package controlplane makes one API server, an http.Handler, from its settings and dependencies.
// It knows nothing of listeners or TLS: package host has those.
//
// [New] builds the parts from the bottom up, and gives each the ones below it:
//
//	storage.go      the store, on memory, a data directory or etcd
//	api.go          the registry, with custom resources, authorization, admission and authentication
//	handler.go      the filters and the chain of handlers
//	controllers.go  the bootstrap objects and the background work
package controlplane

import (
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/simulate/nodes"
	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/controlplane/background"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/http/aggregator"
	"github.com/keelson/keelson/internal/http/filters"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/logs"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// An Environment is what a program gives a server that is not plain data. The zero value is useful.
type Environment struct {
	// Logger defaults to one that discards the log.
	Logger *slog.Logger
	// Now is the server's clock. The default is time.Now.
	Now func() time.Time
	// Dialer, if set, makes every connection to a kubelet, pod, Service, extension server, webhook, issuer or collector
	// that the settings do not send through a proxy.
	Dialer egress.Dialer
	// Budget, if set, bounds the memory of this store together with others. By default it has one of its own.
	Budget *mvcc.Budget
	// Shared is set in a server that is one of a host's many. Those do not use a proxy that the process's environment names.
	Shared    *Shared
	Extension Extension
	TestHooks filters.TestHooks
	// RedirectWebhook, if set, has the last word on where each call of an admission or conversion webhook goes.
	RedirectWebhook egress.Redirect

	// verbosity adjusts Logger.
	verbosity *logs.Verbosity
}

// WithDefaults returns the environment with a logger and a clock.
func (e Environment) WithDefaults() Environment {
	if e.Logger == nil {
		e.Logger = slog.New(slog.DiscardHandler)
	}
	e.Logger, e.verbosity = logs.Adjustable(e.Logger)
	if e.Now == nil {
		e.Now = time.Now
	}
	return e
}

// Deps are what a control plane gets from its host.
type Deps struct {
	// Environment has its defaults.
	Environment
	// Storage is closed by the control plane, or by New if that fails.
	Storage *Storage
	// Advertised is where the cluster reaches the server, and Local where this machine does, if it is to.
	Advertised, Local netip.AddrPort
	// Authority, if set, is the server's own CA. Rotated, if set, is called after any of its credentials has been replaced.
	Authority *pki.Authority
	Rotated   func()
	// Connection returns how clients reach and trust the server now. Pods are told to trust it so too.
	Connection func() request.Connection
	// Origin is the control plane that Storage was forked from, or nil. The two share keys and compiled schemas.
	Origin *ControlPlane
}

// A ControlPlane is the whole API of one cluster, and its background work.
type ControlPlane struct {
	handler     http.Handler
	api         *api
	storage     *Storage
	frontProxy  *frontProxy
	network     *system.ServiceNetwork
	controllers *workqueue.Manager
	log         *slog.Logger

	// lifetime ends background work and long-running requests.
	lifetime *lifetime
	draining *atomic.Bool
}

// A lifetime is a control plane's background work, and what is to be closed once that has ended.
type lifetime struct {
	*background.Group
	closers []func() error
	// resigned, if anything is simulated, is closed once that has been left to the other servers on the store.
	resigned chan struct{}
}

func (l *lifetime) onClose(closer func() error) { l.closers = append(l.closers, closer) }

func (l *lifetime) close(storage *Storage) error {
	l.Stop()
	if storage.store.Shared() {
		if l.resigned != nil {
			select {
			case <-l.resigned:
			case <-time.After(time.Second / 2):
			}
		}
		_ = storage.store.Close() // first, or background work would wait for an etcd that is away
	}
	l.Wait()
	var errs []error
	for _, closer := range l.closers {
		errs = append(errs, closer())
	}
	return errors.Join(append(errs, storage.Close())...)
}

// New returns a control plane that is ready for requests. ctx bounds only the start.
func New(ctx context.Context, cfg config.Config, deps Deps) (_ *ControlPlane, err error) {
	life := &lifetime{Group: background.NewGroup(ctx)}
	defer func() {
		if err != nil {
			err = errors.Join(err, life.close(deps.Storage))
		}
	}()
	if cfg, err = withExtension(ctx, cfg, deps.Extension); err != nil {
		return nil, err
	}
	if err := errors.Join(checkAdvertised(&cfg, deps.Storage.level), checkNodePort(&cfg)); err != nil {
		return nil, err
	}
	signer, err := requestSigner(&cfg, deps.Authority)
	if err != nil {
		return nil, err
	}
	api, err := newAPI(&cfg, &deps, life)
	if err != nil {
		return nil, err
	}
	proxy, err := newFrontProxy(&cfg, deps.Origin)
	if err != nil {
		return nil, err
	}
	aggregation := aggregator.New(aggregator.Config{
		Registry: api.registry, Resolver: api.resolver, Log: deps.Logger, Metrics: api.metrics,
		Certificate: proxy.certificate, RejectRedirects: cfg.RejectRedirects,
	})
	draining := &atomic.Bool{}
	handler, err := newHandler(&cfg, &deps, api, aggregation, life, draining.Load)
	if err != nil {
		return nil, err
	}
	network := newServiceNetwork(&cfg, &deps, api.registry)
	if err := bootstrap(ctx, &deps, api.registry, network, life); err != nil {
		return nil, err
	}
	runScheduledBackups(&cfg, &deps, api, life)
	life.Go(aggregation.Run)
	life.Go(func(ctx context.Context) {
		aggregation.PublishTrust(ctx, func() (aggregator.Trust, error) { return proxy.trust(api.authenticator) })
	})
	return &ControlPlane{
		handler: handler, api: api, storage: deps.Storage, frontProxy: proxy, network: network, log: deps.Logger,
		controllers: startControllers(&cfg, &deps, api, network, signer, life), lifetime: life, draining: draining,
	}, nil
}

// ServeHTTP implements http.Handler.
func (c *ControlPlane) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.handler.ServeHTTP(w, r) }

// ClientCAs returns the CAs whose certificates mean something to the control plane at this moment.
func (c *ControlPlane) ClientCAs() []*x509.Certificate {
	return slices.Concat(c.api.authenticator.ClientCAs(), c.api.authenticator.FrontProxy().CAs)
}

// Level returns the release of Kubernetes that is served, and its feature gates.
func (c *ControlPlane) Level() level.Level { return c.storage.level }

// Registry returns the control plane's own way to its objects.
func (c *ControlPlane) Registry() *registry.Registry { return c.api.registry }

// Require returns the error with which the control plane would refuse a request, or nil.
func (c *ControlPlane) Require(ctx context.Context, a authorizer.Attributes) error {
	return authz.Require(ctx, c.api.authorizer, a)
}

// Store returns the control plane's store.
func (c *ControlPlane) Store() *mvcc.Store { return c.storage.store }

// Kubelets returns those of the simulated nodes, or nil if there are none.
func (c *ControlPlane) Kubelets() *nodes.Kubelets { return c.api.kubelets }

// Settle returns once the controllers have nothing left to do, or with what keeps them from doing it.
func (c *ControlPlane) Settle(ctx context.Context) error { return c.controllers.Settle(ctx) }

// Withdraw is the first step of a shutdown: the server stops being ready and leaves the
// kubernetes Service, but goes on serving. If leaving takes long, its record is left to expire.
func (c *ControlPlane) Withdraw() {
	c.draining.Store(true)
	done := make(chan error, 1)
	go func() { done <- c.network.Withdraw(c.lifetime.Context()) }()
	select {
	case err := <-done:
		if err != nil {
			c.log.Warn("cannot withdraw from the kubernetes Service", "error", err)
		}
	case <-time.After(time.Second / 2):
	}
}

// Stop is the second step: watches, streams and background work end. Other requests can still finish.
func (c *ControlPlane) Stop() { c.lifetime.Stop() }

// Close is the last step: it waits for the background work, and closes the audit log and the store.
func (c *ControlPlane) Close() error { return c.lifetime.close(c.storage) }
