package crd

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/resource"
)

// Requests hold groups and versions without a lock, so the edits in this file copy what they change.

// withResource returns a group with one more resource.
func withResource(group resource.Group, res *resource.Resource) resource.Group {
	group.Versions = slices.Clone(group.Versions)
	at, found := searchVersions(group, res)
	if !found {
		group.Versions = slices.Insert(group.Versions, at, &resource.Version{GroupVersion: res.GroupVersion})
	}
	others := group.Versions[at].Resources
	i, _ := slices.BinarySearchFunc(others, res.Plural, func(r *resource.Resource, plural string) int { return strings.Compare(r.Plural, plural) })
	group.Versions[at] = &resource.Version{GroupVersion: res.GroupVersion, Resources: slices.Concat(others[:i], []*resource.Resource{res}, others[i:])}
	return group
}

// withoutResource undoes withResource.
func withoutResource(group resource.Group, res *resource.Resource) resource.Group {
	group.Versions = slices.Clone(group.Versions)
	at, _ := searchVersions(group, res)
	all := group.Versions[at].Resources
	if len(all) == 1 {
		group.Versions = slices.Delete(group.Versions, at, at+1)
		return group
	}
	i := slices.Index(all, res)
	group.Versions[at] = &resource.Version{GroupVersion: res.GroupVersion, Resources: slices.Concat(all[:i], all[i+1:])}
	return group
}

// searchVersions returns the position of a resource's version among a group's, which are in order of preference, and whether it is there.
func searchVersions(group resource.Group, res *resource.Resource) (int, bool) {
	return slices.BinarySearchFunc(group.Versions, res.GroupVersion.Version, func(v *resource.Version, name string) int {
		// The library ranks "v1" and "v01" alike.
		return cmp.Or(version.CompareKubeAwareVersionStrings(name, v.GroupVersion.Version), strings.Compare(v.GroupVersion.Version, name))
	})
}

func setOf(groups iter.Seq[*resource.Group]) *resource.Set {
	var resources []*resource.Resource
	for group := range groups {
		for _, v := range group.Versions {
			resources = append(resources, v.Resources...)
		}
	}
	return resource.NewSet(resources)
}
