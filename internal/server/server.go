// Package server wires the other packages into a running API server: the
// listener, the filters that every request passes, and the routes that are not resources.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/apiregistration"
	"github.com/keelson/keelson/internal/apis/core/allocator"
	"github.com/keelson/keelson/internal/apis/extensions/crd"
	"github.com/keelson/keelson/internal/auth/audit"
	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/flowcontrol"
	"github.com/keelson/keelson/internal/http/aggregator"
	"github.com/keelson/keelson/internal/http/openapi"
	"github.com/keelson/keelson/internal/http/rest"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/encryption"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A Server is a running API server.
type Server struct {
	// Credentials are what a client needs to reach the server.
	Credentials Credentials

	config        Config
	log           *slog.Logger
	metrics       *metrics.Metrics
	listener      net.Listener
	serving       servingCertificate
	http          *http.Server
	rows          []*registry.Resource
	store         *mvcc.Store
	keyring       *encryption.Keyring
	network       *system.ServiceNetwork
	registry      *registry.Registry
	catalog       *crd.Catalog
	webhooks      *egress.Caller
	authenticator *authn.Authenticator
	authorizer    *authz.Chain
	controllers   *workqueue.Manager
	auditor       *audit.Auditor
	flow          *flowcontrol.Controller
	aggregator    *aggregator.Aggregator
	ownProxy      *ownProxy
	// handler gets the requests that have passed the filters.
	handler request.Handler

	// running ends when the server stops: background work and long-running requests end with it.
	running    context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
	inFlight   atomic.Int64
	draining   atomic.Bool
	closeOnce  sync.Once
	closeErr   error
}

// Start returns a server that is ready for requests. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Server, error) {
	s := &Server{config: config, log: config.Logger, metrics: metrics.New()}
	s.running, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	// The store comes before the credentials, because its lock guards the whole data directory.
	for _, step := range []func(context.Context) error{s.listen, s.defineRows, s.openStore, s.loadCredentials, s.delegate, s.assemble, s.adapt, s.bootstrap, s.serve} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.release())
		}
	}
	return s, nil
}

// defineRows comes before the store, which on etcd needs them to read what is there.
func (s *Server) defineRows(context.Context) error {
	s.offerAuth()
	if err := s.openGateway(); err != nil {
		return err
	}
	s.rows = builtInRows(s.config)
	return s.addOwnRows()
}

func builtInRows(config Config) []*registry.Resource {
	return append(apis.Resources(config.Kinds), allocator.PortsResource())
}

// assemble builds the chain of handlers and all that it needs.
func (s *Server) assemble(context.Context) (err error) {
	config := &s.config
	served, err := runtimeConfig(config.RuntimeConfig, s.rows)
	if err != nil {
		return err
	}
	switchedOn := served
	if config.Extension.WithoutBuiltIns {
		served = func(res *registry.Resource) bool { return res.Schema != nil && switchedOn(res) }
	}
	s.registry = registry.New(registry.Config{
		Store: s.store, Resources: s.rows, IsServed: served, Types: openapi.TypeConverter(), Now: config.Now,
	})
	s.webhooks = egress.NewCaller(s.resolver())
	s.catalog = crd.New(s.registry, s.webhooks, s.log)
	s.registry.Extra = s.catalog.Resources
	if err := s.assembleAuth(); err != nil {
		return err
	}
	config.Admission.Registry, config.Admission.Authorizer = s.registry, s.authorizer
	config.Admission.Webhooks, config.Admission.Log, config.Admission.Metrics = s.webhooks, s.log, s.metrics
	if s.registry.Admission, err = admission.New(config.Admission); err != nil {
		return err
	}
	if err := s.assembleAggregator(); err != nil {
		return err
	}
	if s.flow, err = flowcontrol.New(config.FlowControl, s.registry); err != nil {
		return err
	}
	if s.auditor, err = audit.New(config.Audit, s.log, config.Now); err != nil {
		return err
	}
	api := &rest.Handler{
		Registry: s.registry, Authorizer: s.authorizer, Directory: s.aggregator.Directory, Retired: s.catalog.Retired,
		Address: s.advertised().String(), MinWatchTimeout: config.MinWatchTimeout,
	}
	api.Next = s.routes(api.Paths).serve
	s.aggregator.Next, s.handler = api.Serve, s.aggregator.Serve
	return nil
}

// bootstrap creates the objects that every server has, and starts the background work.
func (s *Server) bootstrap(ctx context.Context) error {
	s.network = &system.ServiceNetwork{
		Registry: s.registry, Log: s.log, Ranges: s.config.Kinds.Core.ServiceRanges, NodePorts: s.config.Kinds.Core.NodePorts,
		Advertised: s.advertised(), KeepsEndpoints: s.config.EndpointReconciler != "none",
	}
	restarted := s.config.Template == nil && s.hasPolicy()
	if s.config.origin == nil {
		objects := slices.Concat(apis.Bootstrap(s.registry.Now()), s.network.Objects(), apiregistration.Bootstrap(s.registry.BuiltIn()))
		if err := s.registry.Seed(ctx, objects); err != nil {
			return fmt.Errorf("cannot create the bootstrap objects: %w", err)
		}
	}
	s.spawn(s.sweep)
	s.startControllers()
	s.spawn(s.trackLegacyTokens)
	if restarted {
		s.spawn(s.restorePolicy)
	}
	s.spawn(s.aggregator.Run)
	s.spawn(s.publishTrust)
	s.spawn(s.network.Run)
	if host, err := os.Hostname(); err == nil && !s.config.Standalone {
		s.spawn(func(ctx context.Context) { system.Identity(ctx, s.registry, host, s.log) })
	}
	return nil
}

// spawn runs work until its context ends, which Close waits for.
func (s *Server) spawn(work func(ctx context.Context)) {
	s.background.Go(func() { work(s.running) })
}

// Close stops being ready, waits out the shutdown delay, finishes the requests in progress,
// ends the watches and closes the store. Later calls wait for the first, and return what it did.
func (s *Server) Close() error {
	s.closeOnce.Do(func() {
		s.draining.Store(true)
		s.withdraw()
		time.Sleep(s.config.ShutdownDelay)
		s.stop()
		s.drain()
		s.closeErr = s.release()
	})
	return s.closeErr
}

// withdraw takes the server out of the kubernetes Service. If that takes long, its record is left to expire.
func (s *Server) withdraw() {
	done := make(chan error, 1)
	go func() { done <- s.network.Withdraw(s.running) }()
	select {
	case err := <-done:
		if err != nil {
			s.log.Warn("cannot withdraw from the kubernetes Service", "error", err)
		}
	case <-time.After(time.Second / 2):
	}
}

// release frees whatever the server has acquired so far.
func (s *Server) release() error {
	s.stop()
	if s.listener != nil {
		_ = s.listener.Close() // already closed, if it has served
	}
	if s.store != nil && s.store.Shared() {
		_ = s.store.Close() // first, or background work would wait for an etcd that is away
	}
	s.background.Wait()
	if s.keyring != nil {
		s.keyring.Close()
	}
	if s.webhooks != nil {
		s.webhooks.Close()
	}
	if gateway := s.config.Kinds.Core.Gateway; gateway != nil {
		gateway.Close()
	}
	if s.store == nil {
		return nil
	}
	return errors.Join(s.auditor.Close(), s.store.Close())
}
