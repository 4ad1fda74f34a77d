package level

import (
	_ "embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Gate is the name of a feature gate.
type Gate string

// Support says what keelson does with a gate. gates.txt explains the values.
type Support string

// The kinds of support.
const (
	Switched  Support = "switched"
	Fixed     Support = "fixed"
	Elsewhere Support = "elsewhere"
)

// A gateState is what a gate is from one release on. It is zero where the gate does not exist yet.
type gateState struct {
	since      Release
	stage      string
	on, locked bool
	support    Support
}

type gateHistory struct {
	// states are in the order of releases.
	states []gateState
	needs  Gate
}

func (h gateHistory) at(release Release) gateState {
	for _, state := range slices.Backward(h.states) {
		if state.since <= release {
			return state
		}
	}
	return gateState{}
}

//go:embed gates.txt
var gatesFile string

var gates = sync.OnceValue(func() map[Gate]gateHistory {
	lines := dataLines(gatesFile)
	all := make(map[Gate]gateHistory, len(lines))
	for _, words := range lines {
		all[Gate(words[0])] = parseHistory(Support(words[1]), words[2:])
	}
	return all
})

func parseHistory(support Support, words []string) (history gateHistory) {
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		if key == "needs" {
			history.needs = Gate(value)
			continue
		}
		minor, _ := strconv.Atoi(strings.TrimPrefix(key, "1.")) // a test checks the file
		state := gateState{since: Release(minor)}
		for part := range strings.SplitSeq(value, ",") {
			switch part {
			case "on", "off":
				state.on = part == "on"
			case "locked":
				state.locked = true
			case string(Switched), string(Fixed), string(Elsewhere):
				support = Support(part)
			default:
				state.stage = part
			}
		}
		state.support = support
		history.states = append(history.states, state)
	}
	return history
}

// Gates returns, in order, the gates that have the given support in the newest release.
func Gates(support Support) []Gate {
	latest := Latest()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(gates())), func(name Gate) bool { return gates()[name].at(latest).support != support })
}
