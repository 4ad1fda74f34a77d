// Package transcript plays requests to keelson and compares its answers with
// those recorded from kube-apiserver. ../README.md gives the format.
package transcript

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/keelson/keelson/test/harness"
)

var rewrite = flag.Bool("rewrite", false, "record the answers of kube-apiserver, in place of testing keelson")

func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no transcripts: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path))+"/"+strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			content, err := os.ReadFile(path)
			harness.Must(t, err)
			script, err := parse(string(content))
			harness.Must(t, err)
			if *rewrite {
				record(t, script, path)
			} else {
				replay(t, script, path)
			}
		})
	}
}

func replay(t *testing.T, script script, path string) {
	p := newPlayer(t, harness.Start(t, script.flags...))
	for _, step := range script.steps {
		if got := p.play(step); got != step.answer {
			t.Errorf("%s:%d: %s %s (-reference +keelson):\n%s", path, step.line, step.method, step.path,
				cmp.Diff(strings.Split(step.answer, "\n"), strings.Split(got, "\n")))
		}
	}
}

func record(t *testing.T, script script, path string) {
	p := newPlayer(t, harness.StartReference(t, script.flags...))
	p.recording = true
	var out strings.Builder
	for _, step := range script.steps {
		out.WriteString(step.source + separator + "\n" + p.play(step) + "\n")
	}
	harness.Must(t, os.WriteFile(path, []byte(strings.TrimSuffix(out.String(), "\n")), 0o644))
}
