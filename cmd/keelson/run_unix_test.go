//go:build unix

package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// status returns the HTTP status of a path at the server that a kubeconfig names.
func status(t *testing.T, kubeconfig, path string) int {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(t, err)
	client, err := rest.HTTPClientFor(config)
	must(t, err)
	response, err := client.Get(config.Host + path)
	must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestRunPassesOnSignalsAndTheExitCode(t *testing.T) {
	out, in := io.Pipe()
	cmd, ended := runCommand(), make(chan error)
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(in)
	cmd.SetArgs([]string{"--apply=../../keelsontest/testdata/crds", "--", "sh", "-c", `trap 'exit 7' USR1; echo "$KUBECONFIG"; while sleep 0.02; do :; done`})
	go func() {
		err := cmd.Execute()
		in.CloseWithError(err)
		ended <- err
	}()
	kubeconfig, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	kubeconfig = strings.TrimSpace(kubeconfig)
	for _, path := range []string{"/apis/example.com/v1/widgets", "/api/v1/namespaces/default/serviceaccounts/default"} {
		if code := status(t, kubeconfig, path); code != 200 {
			t.Errorf("%s gives %d", path, code)
		}
	}
	must(t, syscall.Kill(os.Getpid(), syscall.SIGUSR1))
	if err := <-ended; !errors.Is(err, exitCode(7)) {
		t.Errorf("got %v, want the code 7", err)
	}
	if _, err := os.Stat(filepath.Dir(kubeconfig)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the kubeconfig's folder is left: %v", err)
	}

	for want, args := range map[error][]string{nil: {"true", "--help"}, exitCode(127): {"./absent"}, exitCode(137): {"sh", "-c", "kill -9 $$"}} {
		cmd := runCommand()
		cmd.SetErr(io.Discard)
		cmd.SetOut(io.Discard)
		cmd.SetArgs(args)
		if err := cmd.Execute(); !errors.Is(err, want) {
			t.Errorf("%q gives %v, want %v", args, err, want)
		}
	}
}

func TestEnvtestUse(t *testing.T) {
	bin, tools := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(filepath.Join(tools, "kubectl"), []byte("#!/bin/sh\n"), 0o700))
	t.Setenv("PATH", tools)
	use := func(args ...string) string {
		var out strings.Builder
		cmd := envtestCommand()
		cmd.SilenceUsage = true
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		cmd.SetArgs(append([]string{"use", "--bin-dir", bin}, args...))
		_ = cmd.Execute() // it prints the error
		return out.String()
	}
	for selector, release := range map[string]string{"1.34": "1.34", "1.35.x!": "1.35", "v1.36.2": "1.36", "~1.35.0": "1.35", "<1.37": "1.36", "latest": "1.37"} {
		dir := filepath.Join(bin, "k8s", "keelson-"+release)
		if got := use(selector, "-i", "-p", "path"); got != dir {
			t.Fatalf("%s gives %q, want %q", selector, got, dir)
		}
		script, err := os.ReadFile(filepath.Join(dir, "kube-apiserver"))
		must(t, err)
		if text := string(script); !strings.Contains(text, "--kubernetes-version="+release) || !strings.Contains(text, "--pod-deletion-pause=11ms") {
			t.Errorf("for %s the script is %q", selector, script)
		}
		if !sameFile(filepath.Join(dir, "kubectl"), filepath.Join(tools, "kubectl")) {
			t.Errorf("%s lacks the kubectl on PATH", dir)
		}
	}
	for want, args := range map[string][]string{"export KUBEBUILDER_ASSETS='" + bin: {"-p", "env"}, "Path: " + bin: {}, "1.34": {"1.29.x", "-p", "path"}} {
		if got := use(args...); !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", args, got, want)
		}
	}
}

func TestSecondServerKeepsTheKubeconfig(t *testing.T) {
	cfg := config.Config{DataDir: t.TempDir()}
	announce := func() (*keelson.Server, string) {
		s, err := keelson.Start(t.Context(), keelson.Options{})
		must(t, err)
		var out strings.Builder
		cmd := standaloneCommand()
		cmd.SetOut(&out)
		must(t, announceKubeconfig(cmd, &cfg)(s))
		return s, strings.Split(out.String(), "'")[1]
	}
	_, first := announce()
	second, own := announce()
	if filepath.Base(first) != "admin.kubeconfig" || own == first || status(t, own, "/version") != 200 {
		t.Fatalf("the kubeconfigs are %s and %s", first, own)
	}
	must(t, second.Close())
	if code := status(t, first, "/version"); code != 200 {
		t.Errorf("the first server's kubeconfig gives %d", code)
	}
}
