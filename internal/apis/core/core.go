// Package core holds the kinds of the API group that has no name.
package core

import (
	"net/http"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

// Config holds the server's settings that core kinds depend on.
type Config struct {
	// Level is no setting: the control plane gives the one that it has resolved.
	Level level.Level
	// AllowPrivileged lets containers be privileged.
	AllowPrivileged bool
	// ServiceRanges are the default ServiceCIDR: one range, or one of each family.
	ServiceRanges []netip.Prefix
	NodePorts     utilnet.PortRange
	EventTTL      time.Duration
}

// Deps are the ways in which core kinds reach out of the server. Without them, the kinds can still be stored and read.
type Deps struct {
	// These subresources serve logs, exec, attach, port forwarding and the proxies.
	PodConnections, ServiceConnections, NodeConnections []resource.Connection
	// ComponentTransport, if set, lets componentstatuses ask after this host's scheduler and controller manager.
	ComponentTransport http.RoundTripper
}

// Resources returns the group's resources.
func Resources(config Config, deps Deps) []*resource.Resource {
	return []*resource.Resource{
		bindings(),
		componentStatuses(deps.ComponentTransport),
		configMaps(),
		endpoints(),
		limitRanges(),
		namespaces(),
		nodes(deps.NodeConnections),
		persistentVolumeClaims(),
		persistentVolumes(),
		pods(config, deps.PodConnections),
		podTemplates(config),
		replicationControllers(config),
		resourceQuotas(),
		secrets(),
		services(config, deps.ServiceConnections),
		serviceAccounts(),
	}
}

// Bootstrap returns the group's objects that every server has.
func Bootstrap() []resource.Object {
	return systemNamespaces()
}

func namespaced(kind, plural string, shortNames ...string) resource.Names {
	names := clusterScoped(kind, plural, shortNames...)
	names.Namespaced = true
	return names
}

func clusterScoped(kind, plural string, shortNames ...string) resource.Names {
	return resource.Names{GroupVersion: corev1.SchemeGroupVersion, Kind: kind, Plural: plural, ShortNames: shortNames}
}
