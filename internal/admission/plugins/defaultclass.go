package plugins

import (
	"cmp"
	"strings"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// defaultClassView follows which class of a kind is the default, or nil. Of several that claim to be, it is the least by compare, then by name.
func defaultClassView[T any, P interface {
	*T
	resource.Object
}](reg *registry.Registry, isDefault func(P) bool, compare func(a, b P) int) *registry.View[P] {
	classes, defaults := client.For[P](reg), map[string]P{}
	derive := client.Compiling(classes, func(class P) *T {
		if !isDefault(class) {
			return nil
		}
		return class
	})
	apply := func(before, after *T) {
		if after == nil {
			delete(defaults, P(before).GetName())
		} else {
			defaults[P(after).GetName()] = after
		}
	}
	choose := func() (chosen P) {
		for name, class := range defaults {
			if chosen == nil || cmp.Or(compare(class, chosen), strings.Compare(name, chosen.GetName())) < 0 {
				chosen = class
			}
		}
		return chosen
	}
	return registry.NewView(reg, choose, registry.Follow(classes.Resource(), derive, apply))
}

func newestFirst[T resource.Object](a, b T) int {
	return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
}
