package e2e

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

func TestCheckListsEveryObstacle(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	absent, file := filepath.Join(home, "absent"), harness.File(t, "file", []byte("kind: [\n"))
	// Each flag is the cause of one line, which has the text.
	obstacles := [][2]string{
		{"--insecure-port 0", "unknown flag: --insecure-port"},
		{"--enable-logs-handler", "keelson does not serve the host's logs"},
		{"--secure_port high", `"--secure-port" flag: it must be a number`},
		{"stray", `unexpected argument "stray"`},
		{"--feature-gates=Imagined=true", "unrecognized feature gate: Imagined"},
		{"--feature-gates=KMSv1=true", "cannot honour KMSv1=true"},
		{"--runtime-config=one/v1=true", "does not serve one/v1"},
		{"--runtime-config=two/v1=true", "does not serve two/v1"},
		{"--enable-admission-plugins=PodSecurityPolicy", `"PodSecurityPolicy" is unknown`},
		{"--disable-admission-plugins=PersistentVolumeLabel", `"PersistentVolumeLabel" is unknown`},
		{"--admission-control-config-file=" + absent, "--admission-control-config-file: open"},
		{"--tls-min-version=1", "--tls-min-version"},
		{"--tls-cipher-suites=ROT13", "--tls-cipher-suites"},
		{"--cert-dir=" + file, "--cert-dir"},
		{"--client-ca-file " + absent, "--client-ca-file"},
		{"--token-auth-file=" + absent, "--token-auth-file"},
		{"--service-account-key-file=" + absent, "--service-account-key-file"},
		{"--service-account-signing-key-file=" + absent, "--service-account-signing-key-file"},
		{"--authentication-config=" + file, "--authentication-config: " + file + ": line"},
		{"--authorization-mode=Trust", `no mode "Trust"`},
		{"--kubelet-certificate-authority=" + absent, "--kubelet-certificate-authority"},
		{"--audit-policy-file=" + absent, "--audit-policy-file"},
		{"--audit-log-path=" + filepath.Join(file, "log"), "--audit-log-path"},
		{"--egress-selector-config-file=" + absent, "--egress-selector-config-file"},
		{"--tracing-config-file=" + absent, "--tracing-config-file"},
		{"--encryption-provider-config=" + absent, "--encryption-provider-config"},
	}
	args := []string{"apiserver", "--storage-backend=memory"}
	for _, obstacle := range obstacles {
		args = append(args, strings.Fields(obstacle[0])...)
	}
	cmd := program(t, home, "keelson", append(args, "--check")...)
	out, _ := cmd.Output() // the exit code is checked below
	if lines := strings.Count(string(out), "\n"); cmd.ProcessState.ExitCode() != 1 || lines != len(obstacles) {
		t.Errorf("the check exits with %d and %d lines, want 1 and %d:\n%s", cmd.ProcessState.ExitCode(), lines, len(obstacles), out)
	}
	for _, obstacle := range obstacles {
		if !strings.Contains(string(out), obstacle[1]) {
			t.Errorf("nothing says %q of %s:\n%s", obstacle[1], obstacle[0], out)
		}
	}
	expectRun(t, false, "no store is chosen", "apiserver", "--check", "--cert-dir="+home)
	expectRun(t, false, "the etcd store needs its members", "apiserver", "--check", "--cert-dir="+home, "--storage-backend=etcd3")
}

func TestCheckWritesNothing(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer taken.Close()
	_, port, err := net.SplitHostPort(taken.Addr().String())
	harness.Must(t, err)
	dir := t.TempDir()
	expectRun(t, true, "nothing stands in the way", "apiserver", "--check", "--bind-address=127.0.0.1", "--secure-port="+port,
		"--data-dir="+filepath.Join(dir, "data"), "--cert-dir="+filepath.Join(dir, "certs"),
		"--audit-log-path="+filepath.Join(dir, "logs", "audit.log"), auditPolicy(t, "rules: [{level: Metadata}]"))
	if made, err := os.ReadDir(dir); err != nil || len(made) > 0 {
		t.Errorf("the check has made %v (%v)", made, err)
	}
}
