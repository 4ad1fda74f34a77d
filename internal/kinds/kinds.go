// Package kinds lists the built-in resources. Each API group's rules are in a package below it.
package kinds

import (
	"slices"

	"github.com/keelson/keelson/internal/kinds/apiextensions"
	"github.com/keelson/keelson/internal/kinds/apiregistration"
	"github.com/keelson/keelson/internal/kinds/apps"
	"github.com/keelson/keelson/internal/kinds/autoscaling"
	"github.com/keelson/keelson/internal/kinds/batch"
	"github.com/keelson/keelson/internal/kinds/certificates"
	"github.com/keelson/keelson/internal/kinds/coordination"
	"github.com/keelson/keelson/internal/kinds/core"
	"github.com/keelson/keelson/internal/kinds/discovery"
	"github.com/keelson/keelson/internal/kinds/events"
	"github.com/keelson/keelson/internal/kinds/flowcontrol"
	"github.com/keelson/keelson/internal/kinds/networking"
	"github.com/keelson/keelson/internal/kinds/node"
	"github.com/keelson/keelson/internal/kinds/policy"
	"github.com/keelson/keelson/internal/kinds/rbac"
	"github.com/keelson/keelson/internal/kinds/resource"
	"github.com/keelson/keelson/internal/kinds/scheduling"
	"github.com/keelson/keelson/internal/kinds/storage"
	"github.com/keelson/keelson/internal/registry"
)

// Config holds the server's settings that kinds depend on.
type Config struct {
	Core core.Config
}

// Resources returns every built-in row, with groups and versions in the order of discovery.
func Resources(config Config) []*registry.Resource {
	return slices.Concat(
		core.Resources(config.Core),
		apiregistration.Resources(),
		apps.Resources(config.Core.PodRules()),
		events.Resources(config.Core.EventTTL),
		autoscaling.Resources(),
		batch.Resources(config.Core.PodRules()),
		certificates.Resources(),
		networking.Resources(),
		policy.Resources(),
		rbac.Resources(),
		storage.Resources(),
		apiextensions.Resources(),
		scheduling.Resources(),
		coordination.Resources(),
		node.Resources(),
		discovery.Resources(),
		resource.Resources(),
		flowcontrol.Resources(),
	)
}

// Bootstrap returns the objects that a server creates at start where they are missing.
func Bootstrap() []registry.Object {
	return slices.Concat(
		core.Bootstrap(),
		flowcontrol.Bootstrap(),
		rbac.Bootstrap(),
		scheduling.Bootstrap(),
	)
}
