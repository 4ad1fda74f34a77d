// Package apis lists the built-in resources. Each API group's rules are in a package below it.
package apis

import (
	"slices"
	"time"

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
	"github.com/keelson/keelson/internal/apis/resource"
	"github.com/keelson/keelson/internal/apis/scheduling"
	"github.com/keelson/keelson/internal/apis/storage"
	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/auth/serviceaccount"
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
		[]registry.Object{serviceaccount.TrackingRecord(now)},
		flowcontrol.Bootstrap(),
		rbac.Bootstrap(),
		scheduling.Bootstrap(),
	)
}
