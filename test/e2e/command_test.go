package e2e

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

func TestFirstMinuteWithKubectl(t *testing.T) {
	t.Parallel()
	home, port := t.TempDir(), fmt.Sprint("--secure-port=", harness.FreePort(t))
	server, kubeconfig := startCommand(t, home, port)
	if info, err := os.Stat(kubeconfig); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the kubeconfig is %v (%v)", info, err)
	}
	if _, err := os.Stat(filepath.Join(home, ".kube")); err == nil {
		t.Error("keelson touched the user's own kubeconfig")
	}
	// The copy shows that a restart keeps the credentials.
	first, err := os.ReadFile(kubeconfig)
	harness.Must(t, err)
	kubectl := harness.NewKubectl(t, harness.File(t, "kubeconfig", first))
	const shop = "--filename=testdata/shop.yaml"

	kubectl.Expect("deployment.apps/shop created", "apply", shop)
	kubectl.Expect("service/shop serverside-applied", "apply", "--server-side", shop)
	kubectl.Expect("scaled", "scale", "deployment/shop", "--replicas=5")
	kubectl.Expect("Number of desired pods", "explain", "deployment.spec.replicas")

	harness.Must(t, server.Process.Kill())
	_ = server.Wait()
	server, _ = startCommand(t, home, port)

	kubectl.Expect("shop:1   app=shop", "get", "deployments", "--output=wide")
	kubectl.Expect("5 desired", "describe", "deployment/shop")
	if out, _ := kubectl.Try("diff", shop); !strings.Contains(out, "-  replicas: 5\n+  replicas: 2") {
		t.Errorf("kubectl diff says:\n%s", out)
	}
	watching := kubectl.Command(t.Context(), "get", "configmap/shop", "--watch", "--output-watch-events", "--no-headers")
	stream, err := watching.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, watching.Start())
	events := bufio.NewScanner(stream)
	expectEvent := func(want string) {
		if !events.Scan() || !strings.HasPrefix(events.Text(), want) {
			t.Errorf("kubectl get --watch says %q, want %s", events.Text(), want)
		}
	}
	expectEvent("ADDED")
	kubectl.Expect(`pod "shop" deleted`, "delete", shop)
	expectEvent("DELETED")

	// An open watch does not hold up the end.
	harness.Must(t, server.Process.Signal(syscall.SIGTERM))
	harness.Must(t, server.Wait())
	_ = watching.Wait()
}

func TestBadStartsEndWithOneLine(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer taken.Close()
	locked := t.TempDir()
	startCommand(t, t.TempDir(), "--secure-port=0", "--data-dir="+locked)

	for want, args := range map[string][]string{
		"is in use: stop the program":       {fmt.Sprint("--secure-port=", taken.Addr().(*net.TCPAddr).Port)},
		"is locked by another keelson":      {"--data-dir=" + locked},
		"choose another directory":          {"--data-dir=" + harness.File(t, "file", nil)},
		"unknown flag: --colour: see":       {"--colour=red"},
		"must be an IP address":             {"--bind-address=here"},
		`unexpected argument "serve"`:       {"serve"},
		`"Magic"`:                           {"--authorization-mode=Magic"},
		`plugin "Magic" is unknown`:         {"--enable-admission-plugins=Magic"},
		"does not serve apps/v9":            {"--runtime-config=apps/v9=true"},
		"line 2: a line must be":            {"--token-auth-file=" + harness.File(t, "tokens.csv", []byte("a,b,c\nd\n"))},
		"set both, or neither":              {"--tls-cert-file=alone.crt"},
		"no store is chosen: set":           {"apiserver", "--bind-address=127.0.0.1"},
		"embedded store needs a directory:": {"apiserver", "--bind-address=127.0.0.1", "--storage-backend=embedded"},
	} {
		if !strings.HasPrefix(args[0], "--secure-port") {
			args = append(args, "--secure-port=0")
		}
		out, err := program(t, t.TempDir(), "keelson", args...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) || strings.Count(string(out), "\n") != 1 {
			t.Errorf("keelson %v (%v) printed %q, want one line with %q", args, err, out, want)
		}
	}
}

func TestLinkTakesKubeAPIServersFlags(t *testing.T) {
	t.Parallel()
	out, err := program(t, t.TempDir(), "kube-apiserver", "--help").Output()
	if help := string(out); err != nil || !strings.Contains(help, "kube-apiserver [flags]") || strings.Contains(help, "--insecure-port") {
		t.Errorf("--help (%v) printed:\n%s", err, out)
	}
}
