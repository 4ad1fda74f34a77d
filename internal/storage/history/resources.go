package history

import (
	"fmt"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
)

// A Resource is one that discovery lists.
type Resource struct {
	Group, Version string
	apidiscoveryv2.APIResourceDiscovery
}

// String returns a name such as "deployments.apps".
func (r Resource) String() string { return strings.TrimSuffix(r.Resource+"."+r.Group, ".") }

// Namespaced reports whether the resource's objects are in namespaces.
func (r Resource) Namespaced() bool { return r.Scope == apidiscoveryv2.ScopeNamespace }

// Resources are a server's, the preferred first.
type Resources []Resource

// Find returns the resource that kubectl means by NAME, NAME.GROUP or NAME.VERSION.GROUP. NAME is a plural,
// a singular, a kind or, failing those, a short name. GROUP may be only the beginning of one.
func (all Resources) Find(typed string) (Resource, error) {
	name, place, _ := strings.Cut(strings.ToLower(typed), ".")
	places := []func(Resource) bool{
		func(r Resource) bool { return place == r.Version+"."+r.Group },
		func(r Resource) bool { return place != "" && place == r.Group },
		func(r Resource) bool { return strings.HasPrefix(r.Group, place) },
	}
	names := []func(Resource) bool{
		func(r Resource) bool {
			return name == r.Resource || name == r.SingularResource || r.ResponseKind != nil && strings.EqualFold(name, r.ResponseKind.Kind)
		},
		func(r Resource) bool { return slices.Contains(r.ShortNames, name) },
	}
	for _, placed := range places {
		for _, named := range names {
			if i := slices.IndexFunc(all, func(r Resource) bool { return name != "" && placed(r) && named(r) }); i >= 0 {
				return all[i], nil
			}
		}
	}
	return Resource{}, fmt.Errorf("the server has no resource type %q: kubectl api-resources lists them", typed)
}
