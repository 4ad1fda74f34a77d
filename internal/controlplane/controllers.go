package controlplane

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/apiregistration"
	"github.com/keelson/keelson/internal/apis/rbac"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/auth/serviceaccount"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/lifecycle"
	"github.com/keelson/keelson/internal/controllers/simulate"
	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource/validation"
)

// forkDelay lets a fork's first requests go ahead of its controllers, which begin by reading everything and seldom find work.
const forkDelay = 20 * time.Millisecond

func newServiceNetwork(cfg *config.Config, deps *Deps, reg *registry.Registry) *system.ServiceNetwork {
	return &system.ServiceNetwork{
		Registry: reg, Log: deps.Logger, Ranges: cfg.Core.ServiceRanges, NodePorts: cfg.Core.NodePorts,
		NodePort: int32(cfg.ServiceNodePort), Advertised: deps.Advertised, KeepsEndpoints: cfg.EndpointReconciler != "none",
	}
}

func checkNodePort(cfg *config.Config) error {
	if port := cfg.ServiceNodePort; port != 0 && !cfg.Core.NodePorts.Contains(port) {
		return fmt.Errorf("--kubernetes-service-node-port is %d: it must be within --service-node-port-range, %s", port, cfg.Core.NodePorts)
	}
	return nil
}

// checkAdvertised refuses, from 1.37, an address that the kubernetes Service's endpoints could not hold.
// One that the server has chosen for want of a default route is let be, so that it starts on such a machine.
func checkAdvertised(cfg *config.Config, l level.Level) error {
	if !l.AtLeast(37) || cfg.EndpointReconciler == "none" || !cfg.AdvertiseAddress.IsValid() {
		return nil
	}
	errs := validation.Run(func(f validation.Field) { f.Child("--advertise-address").RoutableIP(cfg.AdvertiseAddress.String()) })
	if len(errs) > 0 {
		return fmt.Errorf("%w: choose another, or set --endpoint-reconciler-type=none", errs[0])
	}
	return nil
}

// bootstrap creates the objects that every server has. A fork has them already.
func bootstrap(ctx context.Context, deps *Deps, reg *registry.Registry, network *system.ServiceNetwork, life *lifetime) error {
	if deps.Origin != nil {
		return nil
	}
	restarted := !deps.Storage.forked && client.For[*rbacv1.ClusterRole](reg).Count() > 0
	now := reg.Now()
	objects := slices.Concat(apis.Bootstrap(reg.Level(), serviceaccount.TrackingRecord(now)), network.Objects(), apiregistration.Bootstrap(reg.BuiltIn()))
	if err := reg.Seed(ctx, objects); err != nil {
		return fmt.Errorf("cannot create the bootstrap objects: %w", err)
	}
	if restarted {
		life.Go(func(ctx context.Context) {
			if err := rbac.Restore(ctx, reg); err != nil && ctx.Err() == nil {
				deps.Logger.Error("cannot restore the bootstrap roles and bindings", "error", err)
			}
		})
	}
	return nil
}

func startControllers(cfg *config.Config, deps *Deps, api *api, network *system.ServiceNetwork, signer func() (*pki.Pair, error), life *lifetime) *workqueue.Manager {
	reg, log := api.registry, deps.Logger
	manager := api.controllers
	system.RegisterDefinitions(manager, api.catalog)
	system.RegisterAPIServices(manager)
	system.RegisterFlowControl(manager)
	if cfg.Standalone {
		system.RegisterPolicyStatus(manager)
	}
	lifecycle.Register(manager, lifecycle.Config{
		Controllers: cfg.Lifecycle, RootCA: func() []byte { return []byte(deps.Connection().CA) },
		Signer: signer, SignLegacyToken: api.authenticator.Accounts.SignLegacy,
	})
	stopSimulation := simulate.Register(manager, cfg.Simulation, api.kubelets)
	var delay time.Duration
	if deps.Origin != nil {
		delay = forkDelay
	}
	resigned := make(chan struct{})
	if len(cfg.Simulation.Parts) > 0 {
		life.resigned = resigned
	}
	life.Go(func(context.Context) {
		defer close(resigned)
		manager.Run(delay)
		stopSimulation()
	})

	life.Go(network.Run)
	life.Go(func(ctx context.Context) {
		serviceaccount.KeepTrackingRecord(ctx, reg, func(err error) {
			log.Warn("cannot keep the record of legacy token tracking", "error", err)
		})
	})
	if host, err := os.Hostname(); err == nil && !cfg.Standalone && reg.Level().Enabled("APIServerIdentity") {
		life.Go(func(ctx context.Context) { system.Identity(ctx, reg, host, log) })
	}
	return manager
}
