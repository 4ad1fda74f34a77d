package controlplane

import (
	"crypto/tls"
	"net/http"
	"path/filepath"
	"slices"

	"github.com/keelson/keelson/internal/admission/plugins"
	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/apis/core/allocator"
	"github.com/keelson/keelson/internal/apis/extensions/crd"
	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/auth/serviceaccount"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/simulate"
	"github.com/keelson/keelson/internal/controllers/simulate/nodes"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/http/nodeproxy"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/load"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/backup"
)

// An api is the registry and all that it asks about a request.
type api struct {
	resources     []*resource.Resource
	outside       core.Deps
	registry      *registry.Registry
	catalog       *crd.Catalog
	network       egress.Network
	resolver      *egress.Resolver
	authenticator *authn.Authenticator
	authorizer    *authz.Chain
	metrics       *metrics.Metrics
	load          load.Meter
	// kubelets is nil unless nodes are simulated.
	kubelets *nodes.Kubelets
	// backups is nil unless there is a schedule.
	backups *backup.Scheduler
	// controllers has none until startControllers.
	controllers *workqueue.Manager
}

// newAPI builds the registry in layers. Custom resources, authorization, admission and authentication each read
// the store through the registry so far, and each becomes a part of the next. No layer changes once it is made.
func newAPI(cfg *config.Config, deps *Deps, life *lifetime) (*api, error) {
	network, err := egress.NewNetwork(cfg.EgressFile, deps.Dialer)
	if err != nil {
		return nil, err
	}
	if cfg.Simulation.HasAddresses() {
		network = network.Simulating()
	}
	var originKubelets *nodes.Kubelets
	if deps.Origin != nil {
		originKubelets = deps.Origin.api.kubelets
	}
	kubelets, err := simulate.NewKubelets(cfg.Simulation, originKubelets)
	if err != nil {
		return nil, err
	}
	outside, err := connectOutside(cfg, network, kubelets, life)
	if err != nil {
		return nil, err
	}
	resources, err := declareResources(cfg, deps, outside, kubelets)
	if err != nil {
		return nil, err
	}
	isServed, err := servedBy(deps.Storage.level, cfg.RuntimeConfig, resources, deps.Extension.WithoutBuiltIns)
	if err != nil {
		return nil, err
	}
	warnOfUnserved(deps.Storage.level, cfg.RuntimeConfig, resources, deps.Logger)
	series := deps.Storage.metrics
	files := configfile.Watcher{Spawn: life.Go, Log: deps.Logger}
	var originCatalog *crd.Catalog
	var originTokens *serviceaccount.Tokens
	if origin := deps.Origin; origin != nil {
		originCatalog, originTokens = origin.api.catalog, origin.api.authenticator.Accounts
	}

	reg := registry.New(registry.Config{
		Store: deps.Storage.store, Level: deps.Storage.level, Resources: resources, IsServed: isServed, Now: deps.Now, Log: deps.Logger,
		PodDeletionPause: cfg.PodDeletionPause,
	})
	resolver := &egress.Resolver{Registry: reg, Network: network, ToEndpoints: cfg.RouteToEndpoints, Redirect: deps.RedirectWebhook, IgnoresProxy: deps.Shared != nil}
	if deps.Local.IsValid() {
		resolver.Self = deps.Local.String()
	}
	var schemas *crd.SharedSchemas
	if deps.Shared != nil {
		schemas = &deps.Shared.schemas
	}
	webhooks := egress.NewCaller(resolver, reg.Level())
	life.onClose(func() error { webhooks.Close(); return nil })
	catalog := crd.New(reg, webhooks, deps.Logger, series, originCatalog, schemas)
	reg = reg.WithCustomResources(catalog)

	authorizer, err := authz.New(cfg.Authorization, authz.Deps{
		Registry: reg, Files: files, Dialer: network.Dialer(egress.ControlPlane), Hook: deps.Extension.Authorize, Metrics: series,
	})
	if err != nil {
		return nil, err
	}
	reg = reg.WithAuthorizer(authorizer)

	chain, err := plugins.NewChain(cfg.Admission, plugins.Deps{
		Registry: reg, Authorizer: authorizer, Webhooks: webhooks, Log: deps.Logger, Metrics: series, Files: files,
		Network: network, Own: deps.Extension.Admission,
	})
	if err != nil {
		return nil, err
	}
	reg = reg.WithAdmission(chain)

	authenticator, err := authn.New(life.Context(), authenticationConfig(cfg), authn.Deps{
		Registry: reg, Files: files, Network: network, Hook: deps.Extension.Authenticate, Authority: deps.Authority, Origin: originTokens, Metrics: series,
	})
	if err != nil {
		return nil, err
	}
	reg = reg.WithTokens(authenticator)

	var backups *backup.Scheduler
	if cfg.Backups.Dir != "" {
		if backups, err = backup.NewScheduler(cfg.Backups); err != nil {
			return nil, err
		}
	}
	return &api{
		backups:   backups,
		resources: resources, outside: outside, registry: reg, catalog: catalog, network: network, resolver: resolver,
		authenticator: authenticator, authorizer: authorizer, metrics: series, kubelets: kubelets,
		controllers: workqueue.NewManager(life.Context(), reg, deps.Logger),
	}, nil
}

// connectOutside returns the ways in which core kinds reach out of the server.
func connectOutside(cfg *config.Config, network egress.Network, kubelets *nodes.Kubelets, life *lifetime) (core.Deps, error) {
	gateway, err := nodeproxy.New(cfg.Kubelet, network.Dialer(egress.Cluster))
	if err != nil {
		return core.Deps{}, err
	}
	life.onClose(func() error { gateway.Close(); return nil })
	if kubelets != nil {
		gateway.SimulatedLog = kubelets.Log
	}
	outside := core.Deps{
		PodConnections: gateway.PodConnections(), ServiceConnections: gateway.ServiceConnections(), NodeConnections: gateway.NodeConnections(),
	}
	if cfg.ProbeComponents {
		// They serve certificates of their own making, and are sent no credentials.
		outside.ComponentTransport = &http.Transport{
			DialContext: network.Dialer(egress.Direct).Dial, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
		}
	}
	return outside, nil
}

// declareResources returns the built-in resources, and then the program's own.
func declareResources(cfg *config.Config, deps *Deps, outside core.Deps, kubelets *nodes.Kubelets) ([]*resource.Resource, error) {
	declare := builtInResources
	if deps.Shared != nil && outside.ComponentTransport == nil {
		declare = deps.Shared.builtInResources
	}
	kinds := deps.Extension.Kinds
	if kubelets != nil {
		usage, err := kubelets.MetricsResources()
		if err != nil {
			return nil, err
		}
		kinds = slices.Concat(kinds, usage)
	}
	return appendOwnKinds(declare(cfg, deps.Storage.level, outside), kinds)
}

func builtInResources(cfg *config.Config, l level.Level, outside core.Deps) []*resource.Resource {
	settings := cfg.Core
	settings.Level = l
	return append(apis.Resources(settings, outside), allocator.PortsResource())
}

func authenticationConfig(cfg *config.Config) authn.Config {
	settings := cfg.Authentication
	if cfg.Authorization.File == "" && slices.Contains(cfg.Authorization.Modes, "AlwaysAllow") {
		settings.Anonymous = false // or anyone could do anything
	}
	if cfg.DataDir != "" {
		settings.ServiceAccounts.OwnKeyFile = filepath.Join(cfg.DataDir, "pki", "sa.key")
	}
	return settings
}
