package apiextensions

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// A NameIndex is a view of the definitions' names. It implements resource.DefinitionNames.
type NameIndex struct {
	view *registry.View[nameSet]
}

// A nameSet has the names of definitions: under each name that they hold, and under their group if they are pending.
type nameSet struct {
	holders registry.Index[resource.ClaimedName, string]
	pending registry.Index[string, string]
}

// NewNameIndex returns the index of a registry's definitions.
func NewNameIndex(reg *registry.Registry) *NameIndex {
	definitions := client.For[Definition](reg)
	working := nameSet{registry.NewIndex[resource.ClaimedName, string](compareNames), registry.NewIndex[string, string](strings.Compare)}
	derive := func(entry *resource.Entry) (*Outline, error) { return OutlineOf(definitions, entry) }
	return &NameIndex{registry.NewView(reg, working.snapshot, registry.Follow(definitions.Resource(), derive, working.apply))}
}

func compareNames(a, b resource.ClaimedName) int {
	order := cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Group, b.Group))
	switch {
	case order != 0 || a.IsKind == b.IsKind:
		return order
	case a.IsKind:
		return 1
	}
	return -1
}

func (s nameSet) snapshot() nameSet { return nameSet{s.holders.Snapshot(), s.pending.Snapshot()} }

func (s nameSet) apply(before, after *Outline) {
	if before != nil {
		s.pending.Delete(before.Spec.Group, before.Name)
		for _, name := range heldNames(before) {
			s.holders.Delete(name, before.Name)
		}
	}
	if after == nil {
		return
	}
	for _, name := range heldNames(after) {
		s.holders.Set(name, after.Name, after.Name)
	}
	// A settled definition's conditions do not depend on other definitions, and any time shows whether they would change.
	if !after.Settled() || conditionsOutdated(after, nil, time.Unix(1, 0)) {
		s.pending.Set(after.Spec.Group, after.Name, after.Name)
	}
}

func heldNames(outline *Outline) []resource.ClaimedName {
	group, accepted := outline.Spec.Group, outline.Status.AcceptedNames
	names := []resource.ClaimedName{
		{Group: group, Name: accepted.Plural}, {Group: group, Name: accepted.Singular},
		{Group: group, Name: accepted.Kind, IsKind: true}, {Group: group, Name: accepted.ListKind, IsKind: true},
	}
	for _, short := range accepted.ShortNames {
		names = append(names, resource.ClaimedName{Group: group, Name: short})
	}
	return names
}

func (x *NameIndex) current() nameSet {
	current, _ := x.view.Get() // a definition that cannot be read is not served, and holds no name
	return current
}

// Taken implements resource.DefinitionNames.
func (x *NameIndex) Taken(name resource.ClaimedName, except string) bool {
	for holder := range x.current().holders.In(name) {
		if holder != except {
			return true
		}
	}
	return false
}

// Pending implements resource.DefinitionNames.
func (x *NameIndex) Pending(group string) []string {
	return slices.Collect(x.current().pending.In(group))
}
