package level

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Variable names the environment variable that chooses the release where no flag or option does.
const Variable = "KEELSON_KUBERNETES_VERSION"

// A Choice is what a user has asked for. Its zero fields were not given.
type Choice struct {
	// Release is --kubernetes-version, Emulated --emulated-version, and MinCompatible --min-compatibility-version.
	Release, Emulated, MinCompatible Release
	// Gates is --feature-gates.
	Gates map[Gate]bool
}

// SetGates adds settings in the form of --feature-gates. Which gates exist depends on the release, so Resolve checks the names.
func (c *Choice) SetGates(settings string) error {
	// A choice is copied with the configuration that it is part of.
	c.Gates = maps.Collect(maps.All(c.Gates))
	for setting := range strings.SplitSeq(settings, ",") {
		if strings.TrimSpace(setting) == "" {
			continue
		}
		name, text, _ := strings.Cut(setting, "=")
		name = strings.TrimPrefix(strings.TrimSpace(name), "kube:")
		on, err := strconv.ParseBool(strings.TrimSpace(text))
		if err != nil {
			return fmt.Errorf("the gate %s must be true or false", name)
		}
		c.Gates[Gate(name)] = on
	}
	return nil
}

// OrEnvironment returns the choice with the release that Variable names, unless it has one.
func (c Choice) OrEnvironment() (_ Choice, err error) {
	text := os.Getenv(Variable)
	if c.Release != 0 || c.Emulated != 0 || strings.TrimSpace(text) == "" {
		return c, nil
	}
	if c.Release, err = ParseRelease(text); err != nil {
		return c, fmt.Errorf("%s: %w", Variable, err)
	}
	return c, nil
}

// Resolve returns the level. If the choice names no release, it is unchosen, or Default if that is 0.
func (c Choice) Resolve(unchosen Release) (Level, error) {
	release := cmp.Or(c.Emulated, c.Release, unchosen, Default)
	binary, minCompatible := cmp.Or(c.Release, release), cmp.Or(c.MinCompatible, release-1)
	if release > binary {
		return Level{}, fmt.Errorf("--emulated-version is %s, which is later than the Kubernetes version, %s: give only one of them", release, binary)
	}
	if c.MinCompatible != 0 && release < 35 {
		return Level{}, fmt.Errorf("Kubernetes %s has no --min-compatibility-version: remove it, or choose a later --kubernetes-version", release)
	}
	if minCompatible > release || minCompatible < min(binary-3, release-1) {
		return Level{}, fmt.Errorf("--min-compatibility-version is %s: it must be from %s to %s", minCompatible, min(binary-3, release-1), release)
	}
	moved, err := c.movedGates(release)
	if err != nil {
		return Level{}, fmt.Errorf("--feature-gates: %w", err)
	}
	if len(moved) == 0 && binary == release && minCompatible == release-1 {
		return At(release), nil
	}
	l := define(release, binary, minCompatible, moved)
	return l, l.checkNeeds()
}

// wholeStages are the gates that set the default of all gates of a stage.
var wholeStages = map[Gate]string{"AllAlpha": "alpha", "AllBeta": "beta"}

func (c Choice) movedGates(release Release) (map[Gate]bool, error) {
	asked := map[Gate]bool{}
	for whole, stage := range wholeStages {
		on, given := c.Gates[whole]
		if !given {
			continue
		}
		for name, history := range gates() {
			if state := history.at(release); state.stage == stage && !state.locked {
				asked[name] = on
			}
		}
	}
	maps.Copy(asked, c.Gates)

	moved := map[Gate]bool{}
	var unserved []string
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		on, state := asked[name], gates()[name].at(release)
		switch {
		case wholeStages[name] != "":
		case state.since == 0:
			errs = append(errs, unknownGate(name, release))
		case on == state.on:
		case state.locked:
			errs = append(errs, fmt.Errorf("cannot set feature gate %s to %t, feature is locked to %t in Kubernetes %s", name, on, state.on, release))
		case state.support == Fixed:
			unserved = append(unserved, fmt.Sprintf("%s=%t", name, on))
		default:
			moved[name] = on
		}
	}
	if unserved != nil {
		errs = append(errs, fmt.Errorf("keelson cannot honour %s: leave each at its default", strings.Join(unserved, ", ")))
	}
	return moved, errors.Join(errs...)
}

func unknownGate(name Gate, release Release) error {
	if states := gates()[name].states; states != nil {
		return fmt.Errorf("unrecognized feature gate: %s: it came in Kubernetes %s, and this is %s", name, states[0].since, release)
	}
	return fmt.Errorf("unrecognized feature gate: %s", name)
}

func (l Level) checkNeeds() error {
	if !l.AtLeast(35) {
		return nil
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(gates())) {
		if needed := gates()[name].needs; needed != "" && l.Enabled(name) && !l.Enabled(needed) {
			errs = append(errs, fmt.Errorf("--feature-gates: %s is enabled, but depends on features that are disabled: [%s]", name, needed))
		}
	}
	return errors.Join(errs...)
}
