package match

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
)

// An Index files webhooks or policies under the resources that their rules name, so
// that a write is compared only with those that may apply to it. It is a registry.Index, and is used like one.
type Index[V any] struct {
	byTarget registry.Index[target, keyed[V]]
}

// A target is a plural in any group, or else all resources of a group, which may be "*".
type target struct{ plural, group string }

type keyed[V any] struct {
	key   string
	value V
}

// NewIndex returns an empty index.
func NewIndex[V any]() Index[V] {
	return Index[V]{registry.NewIndex[target, keyed[V]](func(a, b target) int {
		return cmp.Or(strings.Compare(a.plural, b.plural), strings.Compare(a.group, b.group))
	})}
}

// Snapshot returns a copy that later changes leave alone.
func (x Index[V]) Snapshot() Index[V] { return Index[V]{x.byTarget.Snapshot()} }

// Set files a value under its criteria.
func (x Index[V]) Set(c *Criteria, key string, value V) {
	for _, t := range c.targets() {
		x.byTarget.Set(t, key, keyed[V]{key, value})
	}
}

// Delete undoes Set.
func (x Index[V]) Delete(c *Criteria, key string) {
	for _, t := range c.targets() {
		x.byTarget.Delete(t, key)
	}
}

// Candidates returns, in the order of their keys, all values whose criteria may match a write.
func (x Index[V]) Candidates(a *resource.Attributes) []V {
	if x.byTarget.Len() == 0 {
		return nil
	}
	var found []keyed[V]
	group := a.Resource.GroupVersion.Group
	for _, t := range []target{{plural: a.Resource.Plural}, {group: group}, {group: "*"}} {
		found = slices.AppendSeq(found, x.byTarget.In(t))
	}
	for _, equivalent := range a.Registry.Equivalents(a.Resource) {
		if other := equivalent.GroupVersion.Group; other != group {
			found = slices.AppendSeq(found, x.byTarget.In(target{group: other}))
		}
	}
	slices.SortFunc(found, func(a, b keyed[V]) int { return strings.Compare(a.key, b.key) })
	found = slices.CompactFunc(found, func(a, b keyed[V]) bool { return a.key == b.key })
	values := make([]V, len(found))
	for i, candidate := range found {
		values[i] = candidate.value
	}
	return values
}

func (c *Criteria) targets() (targets []target) {
	if len(c.rules) == 0 {
		return []target{{group: "*"}}
	}
	for _, rule := range c.rules {
		for _, pattern := range rule.Resources {
			plural, _, _ := strings.Cut(pattern, "/")
			if plural != "*" {
				targets = append(targets, target{plural: plural})
				continue
			}
			for _, group := range rule.APIGroups {
				targets = append(targets, target{group: group})
			}
		}
	}
	return targets
}
