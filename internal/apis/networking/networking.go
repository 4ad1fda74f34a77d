// Package networking holds the kinds of networking.k8s.io.
package networking

import (
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

// Resources returns the group's resources.
func Resources(l level.Level) []*resource.Resource {
	return []*resource.Resource{ingressClasses(), ingresses(), ipAddresses(), networkPolicies(), serviceCIDRs(l)}
}

func names(kind, plural string, namespaced bool, shortNames ...string) resource.Names {
	return resource.Names{
		GroupVersion: networkingv1.SchemeGroupVersion, Kind: kind, Plural: plural, Namespaced: namespaced, ShortNames: shortNames,
	}
}
