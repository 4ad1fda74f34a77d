// Package level says which Kubernetes API a server has. A [Level] is a value: a release and its feature gates.
//
// The Go types are those of the newest k8s.io/api, and every level shares them. What differs is data:
//
//	releases.txt           the releases
//	gates.txt              each gate's default and lock, by release
//	fields_generated.tsv   the fields that each release knows; any other is an unknown field, see [Level.Codec]
//	gated_*.go             the known fields that are dropped while their gate is off, see [Level.DropGated]
//
// Resources, roles and admission plugins carry a [Span]. A rule asks [Level.Enabled] about its gate, or [Level.AtLeast]
// about a change that had none. There is one copy of each rule, for all levels.
package level

import (
	"maps"
	"sync"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/encoding/structwalk"
)

// A Level is a release of Kubernetes and the state of its feature gates. It never changes.
// The zero value is the default release with its default gates.
type Level struct{ defined *definition }

type definition struct {
	release Release
	// binary is the release that /version reports, which is later than release under --emulated-version.
	binary        Release
	minCompatible Release
	// moved has the gates that are not at their defaults.
	moved map[Gate]bool

	// dropped marks the known fields whose gates are off, and telling also those that only show that a gate is in use.
	dropped, telling structwalk.Planner
}

func define(release, binary, minCompatible Release, moved map[Gate]bool) Level {
	l := Level{&definition{release: release, binary: binary, minCompatible: minCompatible, moved: moved}}
	l.defined.dropped.Mark = l.markIfOff(droppedFields)
	l.defined.telling.Mark = l.markIfOff(tellingFields)
	return l
}

// defaultLevels has each release with its default gates. Servers share them, and with them what is worked out about Go types.
var defaultLevels sync.Map // of Release to Level

// At returns a release with its default gates.
func At(release Release) Level {
	known, found := defaultLevels.Load(release)
	if !found {
		known, _ = defaultLevels.LoadOrStore(release, define(release, release, release-1, nil))
	}
	return known.(Level)
}

func (l Level) get() *definition {
	if l.defined == nil {
		return At(Default).defined
	}
	return l.defined
}

// Release returns the release whose API is served.
func (l Level) Release() Release { return l.get().release }

// BinaryRelease returns the release that the server says it is. It differs from Release only if that is emulated.
func (l Level) BinaryRelease() Release { return l.get().binary }

// MinCompatible returns the oldest release that must understand what is stored. New CEL expressions are compiled for it.
func (l Level) MinCompatible() Release { return l.get().minCompatible }

// AtLeast reports whether the level has a change that came without a gate in the given release.
func (l Level) AtLeast(release Release) bool { return l.Release() >= release }

// Enabled reports whether a gate is on. One that the release does not have yet is off.
// It panics if no release has the gate.
func (l Level) Enabled(name Gate) bool {
	d := l.get()
	if on, moved := d.moved[name]; moved {
		return on
	}
	history, found := gates()[name]
	if !found {
		panic("level: there is no gate " + name)
	}
	return history.at(d.release).on
}

// MovedGates returns the gates that are not at their defaults.
func (l Level) MovedGates() map[Gate]bool { return maps.Clone(l.get().moved) }

// Codec returns the codec that knows the fields of the level's release.
func (l Level) Codec() *codec.Codec { return l.Release().codec() }

// A Span says at which levels something exists. The zero value is all of them.
type Span struct {
	// Since and Until are the first and the last release, if there is one.
	Since Release `json:"since"`
	Until Release `json:"until"`
	// Gate, if set, must be on.
	Gate Gate `json:"gate"`
}

// Has reports whether the level is within a span.
func (l Level) Has(span Span) bool {
	return l.AtLeast(span.Since) && (span.Until == 0 || l.Release() <= span.Until) && (span.Gate == "" || l.Enabled(span.Gate))
}
