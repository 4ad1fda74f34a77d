// Package admission is the chain of plugins that may change or refuse a write.
package admission

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
)

// A Plugin is one link of the chain. Either function may be nil.
type Plugin struct {
	Mutate   func(a *registry.Attributes) error
	Validate func(a *registry.Attributes) error
}

// Config is what plugins are made from.
type Config struct {
	Registry   *registry.Registry
	Authorizer authorizer.UnconditionalAuthorizer
	Webhooks   *egress.Caller
	Log        *slog.Logger
	Metrics    *metrics.Metrics
	// Enable and Disable name the plugins whose default is overridden.
	Enable, Disable []string
	// RestrictNodes turns NodeRestriction on by default. Without it the Node authorizer lets
	// a kubelet write a pod that earns it any Secret.
	RestrictNodes bool
	// File is the path of an AdmissionConfiguration, or "".
	File string
	// NotReadySeconds and UnreachableSeconds are how long a pod tolerates such a node by default.
	NotReadySeconds, UnreachableSeconds int64
	// Own is the embedding program's plugin. It runs after the fixed ones, and before policies, webhooks and quota.
	Own Plugin

	settings settings
	// earlier is the chain up to the plugin that is being made.
	earlier *Chain
}

// New returns the chain of the enabled plugins.
func New(config Config) (*Chain, error) {
	known := plugins(config)
	for _, name := range slices.Concat(config.Enable, config.Disable) {
		if !slices.ContainsFunc(known, func(p listing) bool { return p.name == name }) {
			return nil, fmt.Errorf("the admission plugin %q is unknown: choose among %s", name, strings.Join(names(known), ", "))
		}
	}
	var err error
	if config.settings, err = readSettings(config.File); err != nil {
		return nil, fmt.Errorf("--admission-control-config-file: %w", err)
	}
	chain := &Chain{}
	chain.add("", paramAccess(config), config.Metrics)
	for _, p := range known {
		if p.name == firstConfigurable {
			chain.add("", config.Own, config.Metrics)
		}
		enabled, disabled := slices.Contains(config.Enable, p.name), slices.Contains(config.Disable, p.name)
		switch {
		case enabled && disabled:
			return nil, fmt.Errorf("the admission plugin %s is both enabled and disabled: choose one", p.name)
		case enabled && p.make == nil:
			return nil, fmt.Errorf("keelson does not implement the admission plugin %s: do not enable it", p.name)
		case p.make != nil && (enabled || p.onByDefault && !disabled):
			config.earlier = new(*chain)
			chain.add(p.name, p.make(config), config.Metrics)
		}
	}
	chain.mutating.timer, chain.validating.timer = config.Metrics.Timer(metrics.Admit, ""), config.Metrics.Timer(metrics.Validate, "")
	return chain, nil
}

func names(known []listing) []string {
	var implemented []string
	for _, p := range known {
		if p.make != nil {
			implemented = append(implemented, p.name)
		}
	}
	return implemented
}

// is reports whether a write is to a resource, given as "pods" or "pods/resize", of a group.
func is(a *registry.Attributes, group, path string) bool {
	plural, subresource, _ := strings.Cut(path, "/")
	r := a.Resource
	return r.GroupResource() == schema.GroupResource{Group: group, Resource: plural} && r.Subresource == subresource
}

// forbidden returns a plugin's refusal, naming the object as well as it can.
func forbidden(a *registry.Attributes, cause error) *apierrors.StatusError {
	return match.Forbidden(a, cause)
}
