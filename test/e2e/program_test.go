package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/test/harness"
)

var binaryDir string

var buildBinary = sync.OnceValue(func() (err error) {
	if binaryDir, err = os.MkdirTemp("", "keelson-e2e-"); err != nil {
		return err
	}
	// It is built in its own module, which has the dependencies that only the command needs.
	out, err := exec.Command("go", "build", "-C", "../..", "-pgo=off", "-o", binaryDir, "./cmd/keelson").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return os.Symlink("keelson", filepath.Join(binaryDir, "kube-apiserver"))
})

func removeBinary() { _ = os.RemoveAll(binaryDir) }

// program returns a run of the command under one of its names, in a home directory of its own.
func program(t *testing.T, home, name string, args ...string) *exec.Cmd {
	t.Helper()
	harness.Must(t, buildBinary())
	cmd := exec.CommandContext(t.Context(), filepath.Join(binaryDir, name), args...)
	cmd.Env = []string{"HOME=" + home, level.Variable + "=" + os.Getenv(level.Variable)}
	return cmd
}

// startCommand runs keelson until the test ends, and returns the kubeconfig that it tells the user to export.
func startCommand(t *testing.T, home string, args ...string) (*exec.Cmd, string) {
	t.Helper()
	cmd := program(t, home, "keelson", args...)
	cmd.Stderr = t.Output()
	return cmd, awaitCommand(t, cmd)
}

// awaitCommand is startCommand for a run that the caller has prepared.
func awaitCommand(t *testing.T, cmd *exec.Cmd) (kubeconfig string) {
	t.Helper()
	out, err := cmd.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	path, found := strings.CutPrefix(strings.TrimSpace(line), "export KUBECONFIG=")
	if !found {
		t.Fatalf("keelson printed %q (%v)", line, err)
	}
	return strings.Trim(path, "'")
}

// expectRun runs keelson, and expects it to succeed or not, and to print a text.
func expectRun(t *testing.T, succeeds bool, want string, args ...string) {
	t.Helper()
	if out, err := program(t, t.TempDir(), "keelson", args...).CombinedOutput(); (err == nil) != succeeds || !strings.Contains(string(out), want) {
		t.Fatalf("keelson %v ended with %v, and should print %q:\n%s", args, err, want, out)
	}
}

func outputOf(t *testing.T, args ...string) string {
	t.Helper()
	out, err := program(t, t.TempDir(), "keelson", args...).Output()
	if err != nil {
		t.Fatalf("keelson %v: %v", args, err)
	}
	return string(out)
}
