package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEnvtestPassesOnWhatToSimulate(t *testing.T) {
	dir, cmd := t.TempDir(), envtestCommand()
	cmd.SetOut(io.Discard)
	cmd.SetArgs([]string{"--dir", dir, "--lifecycle-controllers=-root-ca", "--simulate=workloads"})
	if err := cmd.Execute(); err != nil {
		t.Fatal(err)
	}
	script, err := os.ReadFile(filepath.Join(dir, "kube-apiserver"))
	if text := string(script); err != nil || !strings.Contains(text, "garbage-collector") || strings.Contains(text, "root-ca") || !strings.Contains(text, " --simulate=workloads ") {
		t.Errorf("the script is %q (%v)", script, err)
	}
}
