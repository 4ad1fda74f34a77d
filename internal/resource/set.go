package resource

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Set is an immutable set of resources, arranged as discovery shows them.
type Set struct {
	// Groups and their versions are in order of preference.
	Groups []*Group

	groups   map[string]*Group
	versions map[schema.GroupVersion]*Version
}

// A Group is the served versions of one API group.
type Group struct {
	Name     string
	Versions []*Version
}

// A Version is the resources of one group version, sorted by name.
type Version struct {
	GroupVersion schema.GroupVersion
	Resources    []*Resource
}

// NewSet arranges resources. Groups and versions are preferred in the order in which they first appear.
func NewSet(resources []*Resource) *Set {
	t := &Set{groups: map[string]*Group{}, versions: map[schema.GroupVersion]*Version{}}
	for _, res := range resources {
		version := t.versions[res.GroupVersion]
		if version == nil {
			version = &Version{GroupVersion: res.GroupVersion}
			t.versions[res.GroupVersion] = version
			group := t.Group(res.GroupVersion.Group)
			if group == nil {
				group = &Group{Name: res.GroupVersion.Group}
				t.Groups, t.groups[group.Name] = append(t.Groups, group), group
			}
			group.Versions = append(group.Versions, version)
		}
		version.Resources = append(version.Resources, res)
	}
	for _, version := range t.versions {
		slices.SortFunc(version.Resources, func(a, b *Resource) int { return strings.Compare(a.Plural, b.Plural) })
	}
	return t
}

// Group returns the named group, or nil.
func (t *Set) Group(name string) *Group { return t.groups[name] }

// Version returns the named version, or nil. g may be nil.
func (g *Group) Version(name string) *Version {
	if g == nil {
		return nil
	}
	for _, version := range g.Versions {
		if version.GroupVersion.Version == name {
			return version
		}
	}
	return nil
}

// Version returns the group version, or nil.
func (t *Set) Version(gv schema.GroupVersion) *Version { return t.versions[gv] }

// Resource returns the resource with the given plural, or nil. v may be nil.
func (v *Version) Resource(plural string) *Resource {
	if v == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(v.Resources, plural, func(r *Resource, plural string) int {
		return strings.Compare(r.Plural, plural)
	})
	if !found {
		return nil
	}
	return v.Resources[i]
}

// Resources returns the resource set's resources, in an order from which NewSet makes an equal resource set.
func (t *Set) Resources() []*Resource {
	var resources []*Resource
	for _, group := range t.Groups {
		for _, version := range group.Versions {
			resources = append(resources, version.Resources...)
		}
	}
	return resources
}

// OfKind returns the version's resource of the given kind, or nil. v may be nil.
func (v *Version) OfKind(kind string) *Resource {
	if v == nil {
		return nil
	}
	for _, r := range v.Resources {
		if r.Kind == kind {
			return r
		}
	}
	return nil
}
