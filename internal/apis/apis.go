// Package apis lists the built-in resources. Each API group's rules are in a package below it.
package apis

import (
	"slices"

	"github.com/keelson/keelson/internal/apis/admissionregistration"
	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/apis/apiregistration"
	"github.com/keelson/keelson/internal/apis/apps"
	"github.com/keelson/keelson/internal/apis/authentication"
	"github.com/keelson/keelson/internal/apis/authorization"
	"github.com/keelson/keelson/internal/apis/autoscaling"
	"github.com/keelson/keelson/internal/apis/batch"
	"github.com/keelson/keelson/internal/apis/certificates"
	"github.com/keelson/keelson/internal/apis/coordination"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/apis/discovery"
	"github.com/keelson/keelson/internal/apis/events"
	"github.com/keelson/keelson/internal/apis/flowcontrol"
	"github.com/keelson/keelson/internal/apis/networking"
	"github.com/keelson/keelson/internal/apis/node"
	"github.com/keelson/keelson/internal/apis/policy"
	"github.com/keelson/keelson/internal/apis/rbac"
	resourceapi "github.com/keelson/keelson/internal/apis/resource"
	"github.com/keelson/keelson/internal/apis/scheduling"
	"github.com/keelson/keelson/internal/apis/storage"
	"github.com/keelson/keelson/internal/apis/storagemigration"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

// Resources returns every built-in resource, with groups and versions in the order of discovery.
// It has those that the level lacks too, since what another server has stored must be readable. See Names.Span.
func Resources(config core.Config, deps core.Deps) []*resource.Resource {
	return slices.Concat(
		core.Resources(config, deps),
		apiregistration.Resources(),
		apps.Resources(config.PodRules()),
		events.Resources(config.EventTTL),
		authentication.Resources(),
		authorization.Resources(),
		autoscaling.Resources(config.Level),
		batch.Resources(config.PodRules()),
		certificates.Resources(config.Level),
		networking.Resources(config.Level),
		policy.Resources(),
		rbac.Resources(),
		storage.Resources(config.Level),
		admissionregistration.Resources(config.Level),
		apiextensions.Resources(config.Level),
		scheduling.Resources(),
		coordination.Resources(),
		node.Resources(),
		discovery.Resources(config.Level),
		resourceapi.Resources(config.Level),
		flowcontrol.Resources(),
		storagemigration.Resources(config.Level),
	)
}

// Bootstrap returns the objects that a server creates at start where they are missing, with
// the record of legacy token tracking, which is authentication's, in its place among them.
func Bootstrap(l level.Level, tokenTracking resource.Object) []resource.Object {
	return slices.Concat(
		core.Bootstrap(),
		[]resource.Object{tokenTracking},
		flowcontrol.Bootstrap(),
		rbac.Bootstrap(l),
		scheduling.Bootstrap(),
	)
}
