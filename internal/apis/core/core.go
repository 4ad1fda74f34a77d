// Package core holds the kinds of the API group that has no name.
package core

import (
	"net/http"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/keelson/keelson/internal/auth/serviceaccount"
	"github.com/keelson/keelson/internal/http/nodeproxy"
	"github.com/keelson/keelson/internal/registry"
)

// Config holds the server's settings that core kinds depend on.
type Config struct {
	// AllowPrivileged lets containers be privileged.
	AllowPrivileged bool
	// ServiceRanges are the default ServiceCIDR: one range, or one of each family.
	ServiceRanges []netip.Prefix
	NodePorts     utilnet.PortRange
	EventTTL      time.Duration
	// Tokens returns the issuer of service account tokens. It is not called before the first request.
	Tokens func() *serviceaccount.Tokens
	// Gateway serves logs, exec, attach, port forwarding and the proxies.
	Gateway *nodeproxy.Gateway
	// ComponentTransport, if set, lets componentstatuses ask after this host's scheduler and controller manager.
	ComponentTransport http.RoundTripper
}

// Resources returns the group's rows.
func Resources(config Config) []*registry.Resource {
	return []*registry.Resource{
		bindings(),
		componentStatuses(config.ComponentTransport),
		configMaps(),
		endpoints(),
		limitRanges(),
		namespaces(),
		nodes(config),
		persistentVolumeClaims(),
		persistentVolumes(),
		pods(config),
		podTemplates(config),
		replicationControllers(config),
		resourceQuotas(),
		secrets(),
		services(config),
		serviceAccounts(config),
	}
}

// Bootstrap returns the group's objects that every server has.
func Bootstrap() []registry.Object {
	return systemNamespaces()
}

func namespaced(kind, plural string, shortNames ...string) registry.Names {
	names := clusterScoped(kind, plural, shortNames...)
	names.Namespaced = true
	return names
}

func clusterScoped(kind, plural string, shortNames ...string) registry.Names {
	return registry.Names{GroupVersion: corev1.SchemeGroupVersion, Kind: kind, Plural: plural, ShortNames: shortNames}
}
