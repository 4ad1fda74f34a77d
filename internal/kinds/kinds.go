// Package kinds lists the built-in resources. Each API group's rules are in a package below it.
package kinds

import (
	"slices"
	"time"

	"github.com/keelson/keelson/internal/authn"
	"github.com/keelson/keelson/internal/authn/accounts"
	"github.com/keelson/keelson/internal/authz"
	"github.com/keelson/keelson/internal/kinds/admissionregistration"
	"github.com/keelson/keelson/internal/kinds/apiextensions"
	"github.com/keelson/keelson/internal/kinds/apiregistration"
	"github.com/keelson/keelson/internal/kinds/apps"
	"github.com/keelson/keelson/internal/kinds/authentication"
	"github.com/keelson/keelson/internal/kinds/authorization"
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
	// Authenticator and Authorizer are not called before the first request.
	Authenticator func() *authn.Authenticator
	Authorizer    func() *authz.Chain
}

// Resources returns every built-in row, with groups and versions in the order of discovery.
func Resources(config Config) []*registry.Resource {
	return slices.Concat(
		core.Resources(config.Core),
		apiregistration.Resources(),
		apps.Resources(config.Core.PodRules()),
		events.Resources(config.Core.EventTTL),
		authentication.Resources(config.Authenticator),
		authorization.Resources(config.Authorizer),
		autoscaling.Resources(),
		batch.Resources(config.Core.PodRules()),
		certificates.Resources(),
		networking.Resources(),
		policy.Resources(),
		rbac.Resources(config.Authorizer),
		storage.Resources(),
		admissionregistration.Resources(),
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
func Bootstrap(now time.Time) []registry.Object {
	return slices.Concat(
		core.Bootstrap(),
		[]registry.Object{accounts.TrackingRecord(now)},
		flowcontrol.Bootstrap(),
		rbac.Bootstrap(),
		scheduling.Bootstrap(),
	)
}
