package e2e

import (
	"io"
	"strings"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

func TestHistoryIsColouredOnATerminal(t *testing.T) {
	t.Parallel()
	kubeconfig := harness.Start(t).Kubeconfig(t, "admin")
	for noColour, want := range map[string]string{"": "\x1b[32m+kind: Namespace\x1b[0m", "1": "\n+kind: Namespace\r"} {
		window, terminal := openTerminal(t)
		run := program(t, t.TempDir(), "keelson", "history", "ns/default")
		run.Env, run.Stdout = append(run.Env, "KUBECONFIG="+kubeconfig, "NO_COLOR="+noColour), terminal
		harness.Must(t, run.Start())
		harness.Must(t, terminal.Close())
		shown, _ := io.ReadAll(window) // which ends in an error, when the command closes its side
		if err := run.Wait(); err != nil || !strings.Contains(string(shown), want) {
			t.Errorf("with NO_COLOR=%s the terminal shows %q (%v)", noColour, shown, err)
		}
	}
}
