package harness

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// ReferenceVariable names the environment variable that gives the folder of kube-apiserver and etcd.
const ReferenceVariable = "KEELSON_REFERENCE_BIN"

// StartReference starts kube-apiserver on an etcd of its own.
func StartReference(t testing.TB, flags ...string) *Server {
	t.Helper()
	etcd := fmt.Sprintf("http://127.0.0.1:%d", FreePort(t))
	RunReference(t, "etcd", "--data-dir="+t.TempDir(), "--unsafe-no-fsync",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls=http://127.0.0.1:0")
	return StartReferenceOn(t, etcd, flags...)
}

// StartReferenceOn starts kube-apiserver on the given etcd.
func StartReferenceOn(t testing.TB, etcd string, flags ...string) *Server {
	t.Helper()
	s, common := prepare(t, flags)
	port := FreePort(t)
	s.URL = fmt.Sprintf("https://127.0.0.1:%d", port)
	RunReference(t, "kube-apiserver", slices.Concat(common, []string{fmt.Sprint("--secure-port=", port), "--etcd-servers=" + etcd}, flags)...)
	client := s.Client(t, "admin")
	Eventually(t, func() error {
		response, err := client.Get(s.URL + "/readyz")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("kube-apiserver's /readyz says %s", response.Status)
		}
		return nil
	})
	return s
}

// RunReference runs one of the reference's programs for as long as the test lasts.
func RunReference(t testing.TB, program string, args ...string) {
	t.Helper()
	folder := os.Getenv(ReferenceVariable)
	if folder == "" {
		t.Fatalf("set %s to the folder that holds kube-apiserver 1.34 and etcd", ReferenceVariable)
	}
	cmd := exec.Command(filepath.Join(folder, program), args...)
	Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // which reports the kill
	})
}

// FreePort returns a loopback port that nothing listens on just now.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
