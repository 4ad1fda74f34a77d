package registry

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Table is an immutable set of rows, arranged as discovery shows them.
type Table struct {
	// Groups and their versions are in order of preference.
	Groups []*Group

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

// NewTable arranges rows. Groups and versions are preferred in the order in which they first appear.
func NewTable(rows []*Resource) *Table {
	t := &Table{versions: map[schema.GroupVersion]*Version{}}
	for _, row := range rows {
		version := t.versions[row.GroupVersion]
		if version == nil {
			version = &Version{GroupVersion: row.GroupVersion}
			t.versions[row.GroupVersion] = version
			group := t.Group(row.GroupVersion.Group)
			if group == nil {
				group = &Group{Name: row.GroupVersion.Group}
				t.Groups = append(t.Groups, group)
			}
			group.Versions = append(group.Versions, version)
		}
		version.Resources = append(version.Resources, row)
	}
	for _, version := range t.versions {
		slices.SortFunc(version.Resources, func(a, b *Resource) int { return strings.Compare(a.Plural, b.Plural) })
	}
	return t
}

// Group returns the named group, or nil.
func (t *Table) Group(name string) *Group {
	for _, group := range t.Groups {
		if group.Name == name {
			return group
		}
	}
	return nil
}

// Version returns the group version, or nil.
func (t *Table) Version(gv schema.GroupVersion) *Version { return t.versions[gv] }

// Resource returns the row with the given plural, or nil. v may be nil.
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

// Rows returns the table's resources, in an order from which NewTable makes an equal table.
func (t *Table) Rows() []*Resource {
	var rows []*Resource
	for _, group := range t.Groups {
		for _, version := range group.Versions {
			rows = append(rows, version.Resources...)
		}
	}
	return rows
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
