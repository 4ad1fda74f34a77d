package e2e

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/test/harness"
)

func TestEveryCommandHasExamples(t *testing.T) {
	t.Parallel()
	commands := [][]string{nil}
	// The first help has a form of its own, so the shell's completion is asked for the commands.
	for line := range strings.Lines(outputOf(t, "__complete", "")) {
		if name, _, described := strings.Cut(line, "\t"); described {
			commands = append(commands, []string{name})
		}
	}
	for i := 0; i < len(commands); i++ {
		help := outputOf(t, slices.Concat(commands[i], []string{"--help"})...)
		if !strings.Contains(help, "\nExamples:\n") {
			t.Errorf("the help of keelson %v has no examples", commands[i])
		}
		_, listed, _ := strings.Cut(help, "Available Commands:\n")
		listed, _, _ = strings.Cut(listed, "\n\n")
		for line := range strings.Lines(listed) {
			commands = append(commands, slices.Concat(commands[i], strings.Fields(line)[:1]))
		}
	}
	if len(commands) < 8 {
		t.Errorf("the help lists only %v", commands)
	}
}

func TestVersionAndCompletion(t *testing.T) {
	t.Parallel()
	kubeconfig := "--kubeconfig=" + harness.Start(t).Kubeconfig(t, "admin")
	for want, args := range map[string][]string{
		`^keelson \S+, Kubernetes API 1\.34, go`: {"version"},
		`complete .* keelson`:                    {"completion", "bash"},
		`^history\t`:                             {"__complete", "hist"},
		`^embedded\n`:                            {"__complete", "apiserver", "--storage-backend", ""},
		`\ndeployments\.apps\n`:                  {"__complete", "history", kubeconfig, ""},
	} {
		if out := outputOf(t, args...); !regexp.MustCompile(want).MatchString(out) {
			t.Errorf("keelson %v does not print %q:\n%s", args, want, out)
		}
	}
}

func TestSystemdIsToldOfReadiness(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "notify") // a test's own is too long for a socket's name
	harness.Must(t, err)
	defer os.RemoveAll(dir)
	socket, err := net.ListenPacket("unixgram", filepath.Join(dir, "socket"))
	harness.Must(t, err)
	defer socket.Close()
	run := program(t, t.TempDir(), "keelson", "--secure-port=0")
	run.Env = append(run.Env, "NOTIFY_SOCKET="+socket.LocalAddr().String())
	harness.Must(t, run.Start())
	t.Cleanup(func() { _ = run.Wait() }) // it is killed, with the test's context

	harness.Must(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
	message := make([]byte, 100)
	if size, _, err := socket.ReadFrom(message); string(message[:size]) != "READY=1" {
		t.Errorf("systemd was told %q (%v)", message[:size], err)
	}
}
