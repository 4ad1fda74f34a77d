package level

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Stamp is what stored objects remember of a level: its release, and the gates that were moved, as in "1.36 EnvFiles=false".
// The defaults and the selectable fields that are stored with an object are right for as long as the stamp is the same.
// The zero value is that of the default level.
type Stamp string

// rulesRevision is part of every stamp unless it is empty. Change it with a correction to some kind's
// defaults or selectable fields, so that the next start brings what is stored up to date.
const rulesRevision = ""

// Stamp returns the level's stamp.
func (l Level) Stamp() Stamp {
	d := l.get()
	words := []string{d.release.String()}
	for _, gate := range slices.Sorted(maps.Keys(d.moved)) {
		if gates()[gate].at(d.release).support == Switched {
			words = append(words, fmt.Sprintf("%s=%t", gate, d.moved[gate]))
		}
	}
	text := strings.TrimSpace(strings.Join(append(words, rulesRevision), " "))
	if text == Default.String() {
		return ""
	}
	return Stamp(text)
}

// Unfinished returns the stamp of objects that are on their way from a release to another level. No level has it.
func Unfinished(from Release) Stamp { return Stamp(from.String() + " unfinished") }

// Release returns the stamp's release. It fails for one that only a newer keelson serves.
func (s Stamp) Release() (Release, error) {
	if s == "" {
		return Default, nil
	}
	text, _, _ := strings.Cut(string(s), " ")
	release, err := ParseRelease(text)
	if err != nil {
		return 0, fmt.Errorf("it was written at Kubernetes %q, which this keelson does not know: use the newer keelson that wrote it", text)
	}
	return release, nil
}

// IsAboveDefault reports whether objects with the stamp may have fields that the default release lacks.
func (s Stamp) IsAboveDefault() bool {
	release, err := s.Release()
	return err != nil || release > Default
}
