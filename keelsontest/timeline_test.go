package keelsontest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/keelson/keelson/keelsontest"
)

// A verdict is a witness whose test has failed, or has not.
type verdict struct {
	witness
	failed bool
}

func (v *verdict) Failed() bool { return v.failed }

func TestAFailedTestLeavesATimeline(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	run := func(t *testing.T, failed bool, options keelsontest.Options) (log string) {
		v := &verdict{witness{TB: t}, failed}
		env := keelsontest.Start(v, options)
		env.Apply(t, manifestOfASecret(t))
		v.end()
		return strings.Join(v.logs, "\n")
	}
	run(t, false, keelsontest.Options{})
	log := run(t, true, keelsontest.Options{})
	synctest.Test(t, func(t *testing.T) { log += run(t, true, keelsontest.Options{InMemory: true}) })

	pages, _ := filepath.Glob(filepath.Join(dir, "*.html"))
	if len(pages) != 2 {
		t.Fatalf("two failed tests left %v, and logged:\n%s", pages, log)
	}
	for _, path := range pages {
		data, err := os.ReadFile(path)
		page := string(data)
		if !strings.Contains(log, path) || !strings.Contains(page, "password: (masked value 1)") || strings.Contains(page, "cluster-admin") {
			t.Errorf("%s (%v) should be logged, and have only the test's own changes. The log is:\n%s", path, err, log)
		}
	}
}

func manifestOfASecret(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "secret.yaml")
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: default}, stringData: {password: hunter}}"
	if err := os.WriteFile(path, []byte("---\n"+secret), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
