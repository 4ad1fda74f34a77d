package level

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheTableOfGatesIsWellFormed(t *testing.T) {
	for name, history := range gates() {
		var last Release
		for _, state := range history.states {
			hasStage := slices.Contains([]string{"alpha", "beta", "ga", "deprecated"}, state.stage)
			if !state.since.served() || state.since <= last || !hasStage || !slices.Contains([]Support{Switched, Fixed, Elsewhere}, state.support) {
				t.Errorf("%s has the state %+v", name, state)
			}
			last = state.since
		}
		if _, found := gates()[history.needs]; last == 0 || history.needs != "" && !found {
			t.Errorf("%s has no state, or needs an unknown gate", name)
		}
	}
	for _, release := range Releases() {
		if err := At(release).checkNeeds(); err != nil {
			t.Errorf("the defaults of %s: %v", release, err)
		}
	}
}

// Enabled panics at a misspelt name, and a switched gate that no code names switches nothing.
func TestCodeAsksForTheGatesInTheTable(t *testing.T) {
	var source []byte
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		isSource := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, "bootstrap_generated.jsonl")
		if err != nil || !isSource {
			return err
		}
		text, err := os.ReadFile(path)
		source = append(source, text...)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`(?:Enabled(?:For)?\(|Gate: +|"gate":)"(\w+)"`).FindAllSubmatch(source, -1) {
		if _, found := gates()[Gate(match[1])]; !found {
			t.Errorf("there is no gate %s", match[1])
		}
	}
	for _, gate := range Gates(Switched) {
		if !bytes.Contains(source, []byte(`"`+gate+`"`)) {
			t.Errorf("no code asks for the gate %s", gate)
		}
	}
}
