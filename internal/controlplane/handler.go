package controlplane

import (
	"maps"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/keelson/keelson/internal/auth/audit"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/flowcontrol"
	"github.com/keelson/keelson/internal/http/aggregator"
	"github.com/keelson/keelson/internal/http/discovery"
	"github.com/keelson/keelson/internal/http/filters"
	"github.com/keelson/keelson/internal/http/health"
	"github.com/keelson/keelson/internal/http/openapi"
	"github.com/keelson/keelson/internal/http/rest"
	"github.com/keelson/keelson/internal/http/why"
	"github.com/keelson/keelson/internal/http/zpages"
	"github.com/keelson/keelson/internal/request"
)

// newHandler returns the filters, and behind them the chain of handlers. Each handler passes on what is not its own:
// the aggregator, discovery, the resources, and last the routes of the server itself.
func newHandler(cfg *config.Config, deps *Deps, api *api, aggregation *aggregator.Aggregator, life *lifetime, draining func() bool) (http.Handler, error) {
	flow, err := flowcontrol.New(cfg.FlowControl, api.registry)
	if err != nil {
		return nil, err
	}
	auditor, err := audit.New(cfg.Audit, api.registry.Level(), api.network.Dialer(egress.ControlPlane), deps.Logger, api.metrics, deps.Now)
	if err != nil {
		return nil, err
	}
	life.onClose(auditor.Close)
	tracer, err := newTracer(life.Context(), cfg.TracingFile, api.network, deps.Logger)
	if err != nil {
		return nil, err
	}
	life.onClose(func() error { tracer.Close(); return nil })

	life.Go(api.keepMetricsPruned)

	apiIndex := discovery.New(api.registry, aggregation, deps.Advertised.String())
	documents := plain(openapi.NewHandler(api.registry.Level(), api.registry.Served, aggregation.Extensions))
	own := routes{
		"/version": serveVersion(api.registry.Level()), "/version/": serveVersion(api.registry.Level()),
		"/openapi/v2": documents, "/openapi/v3": documents, "/openapi/v3/*": documents,
		"/metrics":          plain(api.metricsHandler(cfg, deps.Storage, flow, aggregation)),
		"/metrics/slis":     plain(api.metrics.HealthHandler()),
		request.BackupRoute: newBackupHandler(cfg, deps, api).serve,
	}
	maps.Copy(own, credentialRoutes(deps, api))
	maps.Copy(own, debugRoutes(cfg, flow, deps.verbosity))
	maps.Copy(own, health.Routes(healthChecks(life.Context(), cfg, deps, api.registry, draining), api.metrics))
	maps.Copy(own, api.authenticator.Accounts.Routes(ExternalAddress(cfg, deps.Advertised)))
	maps.Copy(own, zpages.Routes(zpages.Config{
		Level: api.registry.Level(), Flags: func() map[string]string { return flags.Values(*cfg) },
		Paths: maps.Keys(own), Now: deps.Now,
	}))
	own["/"] = own.index(apiIndex.Paths)

	resources := rest.New(rest.Config{
		Registry: api.registry, Authorizer: api.authorizer, Retired: api.catalog.Retired, MinWatchTimeout: cfg.MinWatchTimeout, Next: own.serve,
		Metrics: api.metrics,
	})
	if deps.Shared != nil {
		resources = withConnections(api.outside, resources)
	}
	explainer := &why.Server{
		Registry: api.registry, Authorizer: api.authorizer, Load: &api.load, Started: time.Now(),
		DatabaseSizes: func() map[string]int64 { return deps.Storage.sizes(cfg) },
	}
	chain := aggregation.Handler(apiIndex.Handler(explainer.Handler(resources)))
	return filters.New(filters.Config{
		Headers: cfg.HTTP.Headers, RequestTimeout: cfg.RequestTimeout, Running: life.Context(),
		Registry: api.registry, Authenticator: api.authenticator, Authorizer: api.authorizer, Auditor: auditor, FlowControl: flow,
		Metrics: api.metrics, Load: &api.load, Tracer: tracer, Log: deps.Logger, TestHooks: deps.TestHooks, WriteLatency: cfg.WriteLatency,
	}, chain), nil
}

// ExternalAddress returns the host and port by which those outside the cluster know the server.
func ExternalAddress(cfg *config.Config, advertised netip.AddrPort) string {
	host := cfg.ExternalHostname
	if host == "" {
		return advertised.String()
	}
	if _, _, err := net.SplitHostPort(host); err == nil {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(advertised.Port())))
}
