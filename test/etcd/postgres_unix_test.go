//go:build unix

package etcd_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

// startPostgres returns the URL of a new PostgreSQL. It skips the test unless KEELSON_POSTGRES_BIN names the folder of its programs.
func startPostgres(t *testing.T) string {
	t.Helper()
	programs := os.Getenv("KEELSON_POSTGRES_BIN")
	if programs == "" {
		t.Skip("KEELSON_POSTGRES_BIN is not set")
	}
	dir, err := os.MkdirTemp("", "postgres") // another user may not enter a test's own
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, os.RemoveAll(dir)) })
	const nobody = 65534
	asRoot := os.Geteuid() == 0 // as which PostgreSQL refuses to run
	if asRoot {
		harness.Must(t, os.Chown(dir, nobody, nobody))
	}
	command := func(name string, args ...string) *exec.Cmd {
		c := exec.Command(filepath.Join(programs, name), args...)
		c.Dir = dir
		if asRoot {
			c.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return c
	}
	if output, err := command("initdb", "--pgdata=data", "--username=kine", "--auth=trust", "--no-sync", "--no-locale").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v: %s", err, output)
	}
	port := strconv.Itoa(harness.FreePort(t))
	runUntilListening(t, command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F"), "127.0.0.1:"+port, syscall.SIGQUIT)
	harness.Eventually(t, func() error { return command("pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "kine").Run() })
	return fmt.Sprintf("postgres://kine@127.0.0.1:%s/postgres?sslmode=disable", port)
}
