// Package plugins holds kube-apiserver's admission plugins, one to a file, and makes the chain of those that are enabled.
package plugins

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/admission/manifests"
	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
)

// Config says which plugins run, and how.
type Config struct {
	// Enable and Disable name the plugins whose default is overridden.
	Enable, Disable []string
	// RestrictNodes turns NodeRestriction on by default. Without it the Node authorizer lets
	// a kubelet write a pod that earns it any Secret.
	RestrictNodes bool
	// File is the path of an AdmissionConfiguration, or "".
	File string
	// NotReadySeconds and UnreachableSeconds are how long a pod tolerates such a node by default.
	NotReadySeconds, UnreachableSeconds int64
}

// Deps are what plugins need besides their settings.
type Deps struct {
	// Registry is for reading. A plugin that writes uses its request's, which has admission.
	Registry   *registry.Registry
	Authorizer authorizer.UnconditionalAuthorizer
	Webhooks   *egress.Caller
	Network    egress.Network
	Log        *slog.Logger
	Metrics    *metrics.Metrics
	// Files reloads the policies and webhooks that are in files.
	Files configfile.Watcher
	// Own is the embedding program's plugin. It runs after the fixed ones, and before policies, webhooks and quota.
	Own admission.Plugin
}

// inputs are what one plugin is made from.
type inputs struct {
	Config
	Deps
	settings settings
	// manifests is the plugin's own directory of policies or webhooks, or nil.
	manifests *manifests.Dir
	// credentials are what the plugin shows to its webhooks, or nil.
	credentials *egress.Credentials
}

// NewChain returns the chain of the enabled plugins.
func NewChain(config Config, deps Deps) (*admission.Chain, error) {
	l := deps.Registry.Level()
	known := plugins(config, l)
	running := names(slices.DeleteFunc(slices.Clone(known), func(p listing) bool {
		return !slices.Contains(config.Enable, p.name) && (!p.onByDefault || slices.Contains(config.Disable, p.name))
	}))
	settings, err := readSettings(config.File, l, running, deps.Network.Dialer(egress.Direct))
	if err != nil {
		err = fmt.Errorf("--admission-control-config-file: %w", err)
	}
	if err := errors.Join(config.checkNames(names(known)), err); err != nil {
		return nil, err
	}
	in := inputs{Config: config, Deps: deps, settings: settings}
	chain := []admission.Named{{Plugin: paramAccess(in)}}
	for _, p := range known {
		if p.name == firstConfigurable {
			chain = append(chain, admission.Named{Plugin: deps.Own})
		}
		if !slices.Contains(running, p.name) {
			continue
		}
		in.credentials = settings.credentials[p.name]
		in.manifests, err = manifests.Follow(deps.Registry, deps.Files, p.name, settings.manifestDirs[p.name])
		if err != nil {
			return nil, fmt.Errorf("--admission-control-config-file: the staticManifestsDir of %s: %w", p.name, err)
		}
		chain = append(chain, admission.Named{Name: p.name, Plugin: p.make(in)})
	}
	return admission.NewChain(chain, deps.Metrics), nil
}

func (c Config) checkNames(known []string) error {
	var errs []error
	for _, name := range slices.Concat(c.Enable, c.Disable) {
		if !slices.Contains(known, name) {
			errs = append(errs, fmt.Errorf("the admission plugin %q is unknown: choose among %s", name, strings.Join(known, ", ")))
		}
	}
	for _, name := range c.Enable {
		if slices.Contains(c.Disable, name) {
			errs = append(errs, fmt.Errorf("the admission plugin %s is both enabled and disabled: choose one", name))
		}
	}
	return errors.Join(errs...)
}

func names(listed []listing) []string {
	all := make([]string, len(listed))
	for i, p := range listed {
		all[i] = p.name
	}
	return all
}

// is reports whether a write is to a resource, given as "pods" or "pods/resize", of a group.
func is(a *resource.Attributes, group, path string) bool {
	plural, subresource, _ := strings.Cut(path, "/")
	r := a.Resource
	return r.GroupResource() == schema.GroupResource{Group: group, Resource: plural} && r.Subresource == subresource
}

// forbidden returns a plugin's refusal, naming the object as well as it can.
func forbidden(a *resource.Attributes, cause error) *apierrors.StatusError {
	return match.Forbidden(a, cause)
}
