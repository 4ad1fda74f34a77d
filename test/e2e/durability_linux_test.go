package e2e

import (
	"bufio"
	"bytes"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/testutil/faultdisk"
	"github.com/keelson/keelson/test/harness"
)

func TestServerOnAFailingDisk(t *testing.T) {
	t.Parallel()
	advice := map[syscall.Errno]string{syscall.EIO: "restarted", syscall.ENOSPC: "free space"}
	for errno, failing := range map[syscall.Errno]faultdisk.Call{syscall.EIO: faultdisk.Sync, syscall.ENOSPC: faultdisk.Write} {
		t.Run(errno.Error(), func(t *testing.T) {
			ctx, dir := t.Context(), t.TempDir()
			database, kubeconfig := filepath.Join(dir, bolt.FileName), filepath.Join(dir, "admin.kubeconfig")
			disk, args := faultdisk.New(t, database), []string{"--secure-port=0", "--data-dir=" + dir}
			running := program(t, dir, "keelson", args...)
			out, err := running.StdoutPipe()
			harness.Must(t, err)
			disk.Do(func() { err = running.Start() })
			harness.Must(t, err)
			_, err = bufio.NewReader(out).ReadString('\n')
			harness.Must(t, err)
			configMaps := configMapsOf(configIn(t, kubeconfig))
			_, err = configMaps.Create(ctx, namedConfigMap("kept"), metav1.CreateOptions{})
			harness.Must(t, err)

			disk.Before(func(call faultdisk.Call) syscall.Errno {
				if call == failing {
					return errno
				}
				return 0
			})
			if _, err := configMaps.Create(ctx, namedConfigMap("failed"), metav1.CreateOptions{}); !apierrors.IsInternalError(err) || !strings.Contains(err.Error(), errno.Error()) {
				t.Errorf("the write gave %v", err)
			}
			expectOnlyKept := func() {
				t.Helper()
				harness.Must(t, callerOf(t, kubeconfig).shows(configMapsPath+"/kept", http.StatusOK))
				harness.Must(t, callerOf(t, kubeconfig).shows(configMapsPath+"/failed", http.StatusNotFound))
			}
			expectOnlyKept()
			harness.Must(t, callerOf(t, kubeconfig).shows("/readyz", http.StatusInternalServerError, "[-]etcd failed", database, errno.Error(), advice[errno]))
			rescued := filepath.Join(t.TempDir(), "rescued.backup")
			expectRun(t, true, "Saved", "backup", rescued, "--kubeconfig="+kubeconfig)
			harness.Must(t, running.Process.Signal(syscall.SIGTERM))
			harness.Must(t, running.Wait())

			running, _ = startCommand(t, dir, args...)
			expectOnlyKept()
			harness.Must(t, callerOf(t, kubeconfig).shows("/readyz", http.StatusOK))
			harness.Must(t, running.Process.Signal(syscall.SIGTERM))
			harness.Must(t, running.Wait())

			harness.Must(t, os.Truncate(database, 20_000))
			cut, err := os.ReadFile(database)
			harness.Must(t, err)
			expectRun(t, false, database+" is damaged", args...)
			if after, _ := os.ReadFile(database); !bytes.Equal(cut, after) {
				t.Error("the damaged file was changed")
			}
			expectRun(t, true, "Restored", "restore", rescued, "--overwrite", args[1])
			startCommand(t, dir, args...)
			expectOnlyKept()
		})
	}
}

func TestServerOnAFrozenDisk(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), t.TempDir()
	disk, kubeconfig := faultdisk.New(t, filepath.Join(dir, bolt.FileName)), filepath.Join(dir, "admin.kubeconfig")
	running := program(t, dir, "keelson", "--secure-port=0", "--data-dir="+dir)
	out, err := running.StdoutPipe()
	harness.Must(t, err)
	disk.Do(func() { err = running.Start() })
	harness.Must(t, err)
	t.Cleanup(func() { _ = running.Wait() })
	_, err = bufio.NewReader(out).ReadString('\n')
	harness.Must(t, err)
	configMaps, caller := configMapsOf(configIn(t, kubeconfig)), callerOf(t, kubeconfig)

	frozen, thaw := context.WithCancel(ctx)
	defer thaw()
	disk.Before(func(faultdisk.Call) syscall.Errno {
		<-frozen.Done()
		return 0
	})
	if _, err := configMaps.Create(ctx, namedConfigMap("late"), metav1.CreateOptions{}); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("the write gave %v", err)
	}
	harness.Must(t, caller.shows("/readyz", http.StatusInternalServerError, "[-]etcd failed", "the disk has not completed a write"))
	harness.Must(t, caller.shows(configMapsPath+"/late", http.StatusNotFound))

	thaw()
	harness.Eventually(t, func() error { return caller.shows("/readyz", http.StatusOK) })
	_, err = configMaps.Create(ctx, namedConfigMap("next"), metav1.CreateOptions{})
	harness.Must(t, err)
}
