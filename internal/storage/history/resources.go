package history

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/client-go/rest"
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

// objectType returns the type in kubectl's TYPE/NAME, such as "deployment.apps".
func (r Resource) objectType() string {
	if r.ResponseKind == nil {
		return r.String()
	}
	return ObjectType(r.Group, r.ResponseKind.Kind)
}

// ObjectType returns the type in kubectl's TYPE/NAME, such as "deployment.apps".
func ObjectType(group, kind string) string {
	return strings.TrimSuffix(strings.ToLower(kind)+"."+group, ".")
}

// ListPath returns the path of the objects in a namespace, or in all if that is "". It ignores the namespace if the resource has none.
func (r Resource) ListPath(namespace string) (string, error) {
	at := path.Join("/apis", r.Group, r.Version)
	if r.Group == "" {
		at = "/api/" + r.Version
	}
	if !r.Namespaced() || namespace == "" {
		return at + "/" + r.Resource, nil
	}
	return at + "/namespaces/" + namespace + "/" + r.Resource, checkName(namespace)
}

// ObjectPath returns the path of one object. It ignores the namespace if the resource has none.
func (r Resource) ObjectPath(namespace, name string) (string, error) {
	if r.Namespaced() && namespace == "" {
		return "", checkName(namespace)
	}
	at, err := r.ListPath(namespace)
	return at + "/" + name, cmp.Or(err, checkName(name))
}

func checkName(name string) error {
	if name == "" || len(rest.IsValidPathSegmentName(name)) > 0 {
		return fmt.Errorf("%q cannot be a name", name)
	}
	return nil
}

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
