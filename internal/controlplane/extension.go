package controlplane

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/resource"
)

// Extension is what a Go program adds to a server, or takes away.
type Extension struct {
	// Kinds has the resources of each kind's versions.
	Kinds [][]*resource.Resource
	// WithoutBuiltIns serves only those. The server still keeps its own roles and flow schemas.
	WithoutBuiltIns bool
	Admission       admission.Plugin
	// Authenticate and Authorize, if set, are asked before the configured authenticators and authorizers.
	Authenticate authn.Hook
	Authorize    authorizer.AuthorizerFunc
	// Delegate is the main server, which then authenticates and authorizes.
	Delegate *rest.Config
	// ReadyChecks are further checks of /readyz, by name.
	ReadyChecks map[string]func(context.Context) error
}

// withExtension returns the settings as the extension implies them.
func withExtension(ctx context.Context, cfg config.Config, extension Extension) (config.Config, error) {
	if extension.WithoutBuiltIns {
		// The namespaces are the main server's, and so is the work of the lifecycle controllers.
		cfg.Admission.Disable = append(slices.Clip(cfg.Admission.Disable), "NamespaceLifecycle")
		cfg.Lifecycle, cfg.Simulation.Parts = nil, nil
	}
	if extension.Delegate == nil {
		return cfg, nil
	}
	return withDelegate(ctx, cfg, extension.Delegate)
}

// appendOwnKinds appends the program's resources to the built-in ones, with their versions in order of preference.
func appendOwnKinds(builtIn []*resource.Resource, kinds [][]*resource.Resource) ([]*resource.Resource, error) {
	var own []*resource.Resource
	for _, versions := range kinds {
		for _, res := range versions {
			sameGroup := func(other *resource.Resource) bool { return other.GroupVersion.Group == res.GroupVersion.Group }
			sameName := func(other *resource.Resource) bool {
				return other.GroupVersion == res.GroupVersion && (other.Plural == res.Plural || other.Kind == res.Kind)
			}
			if slices.ContainsFunc(builtIn, sameGroup) || slices.ContainsFunc(own, sameName) {
				return nil, fmt.Errorf("the kind %s of %s is declared twice, or in a built-in group", res.Kind, res.GroupVersion)
			}
			own = append(own, res)
		}
	}
	slices.SortStableFunc(own, func(a, b *resource.Resource) int {
		return version.CompareKubeAwareVersionStrings(b.GroupVersion.Version, a.GroupVersion.Version)
	})
	return append(builtIn, own...), nil
}
