package harness

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/component-base/cli"
	"k8s.io/kubectl/pkg/cmd"
	"k8s.io/kubectl/pkg/cmd/util"
)

// kubectlVariable tells a test binary to be kubectl.
const kubectlVariable = "KEELSON_TEST_AS_KUBECTL"

// BeKubectlIfAsked is for TestMain. kubectl exits and keeps global state, so
// each run is a process of its own: the test binary, which then never returns from here.
func BeKubectlIfAsked() {
	if os.Getenv(kubectlVariable) == "" {
		return
	}
	if err := cli.RunNoErrOutput(cmd.NewDefaultKubectlCommand()); err != nil {
		util.CheckErr(err)
	}
	os.Exit(0)
}

// A Kubectl runs the real kubectl against one server.
type Kubectl struct {
	t                testing.TB
	kubeconfig, home string
}

// NewKubectl returns a kubectl that uses a kubeconfig file and a cache of its own.
func NewKubectl(t testing.TB, kubeconfig string) Kubectl { return Kubectl{t, kubeconfig, t.TempDir()} }

// Command returns a run that has not started, and is killed when ctx ends.
func (k Kubectl) Command(ctx context.Context, args ...string) *exec.Cmd {
	self, err := os.Executable()
	Must(k.t, err)
	run := exec.CommandContext(ctx, self, args...)
	run.Env = append(os.Environ(), kubectlVariable+"=1", "KUBECONFIG="+k.kubeconfig, "HOME="+k.home)
	return run
}

// Try returns all that a run prints, and its error.
func (k Kubectl) Try(args ...string) (string, error) {
	out, err := k.Command(k.t.Context(), args...).CombinedOutput()
	return string(out), err
}

// Expect ends the test unless a run succeeds and prints want.
func (k Kubectl) Expect(want string, args ...string) {
	k.t.Helper()
	if out, err := k.Try(args...); err != nil || !strings.Contains(out, want) {
		k.t.Fatalf("kubectl %s (%v) does not say %q:\n%s", strings.Join(args, " "), err, want, out)
	}
}
