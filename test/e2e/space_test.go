package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/test/harness"

	"github.com/keelson/keelson/internal/storage/mvcc/mvcctest"
)

func TestQuotaRefusesCreatesUntilObjectsAreDeleted(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, kubeconfig := startCommand(t, dir, "--secure-port=0", "--data-dir="+dir, "--quota-backend-bytes=3Mi")
	configMaps := configMapsOf(configIn(t, kubeconfig))
	create := func(n int) error {
		large := namedConfigMap(fmt.Sprint("large-", n))
		large.Data = map[string]string{"k": string(mvcctest.Noise(300 << 10))}
		_, err := configMaps.Create(t.Context(), large, metav1.CreateOptions{})
		return err
	}
	var err error
	created := 0
	for ; err == nil && created < 20; created++ {
		err = create(created)
	}
	if !apierrors.IsInternalError(err) || !strings.Contains(err.Error(), "database space exceeded") || created < 7 {
		t.Fatalf("create %d of 300 KiB in 3 MiB gave %v", created, err)
	}
	harness.Must(t, callerOf(t, kubeconfig).shows("/readyz", http.StatusOK))
	for n := range 3 {
		harness.Must(t, configMaps.Delete(t.Context(), fmt.Sprint("large-", n), metav1.DeleteOptions{}))
	}
	harness.Must(t, create(0))

	expectRun(t, false, "--quota-backend-bytes is for the embedded store",
		"--secure-port=0", "--data-dir="+t.TempDir(), "--storage-backend=memory", "--quota-backend-bytes=3Mi")
}

func TestHistoryFollowsTheMemoryLimit(t *testing.T) {
	t.Parallel()
	running := program(t, t.TempDir(), "keelson", "--secure-port=0")
	running.Env = append(running.Env, "GOMEMLIMIT=192MiB")
	log, err := running.StderrPipe()
	harness.Must(t, err)
	harness.Must(t, running.Start())
	t.Cleanup(func() { _ = running.Wait() })
	line, err := bufio.NewReader(log).ReadString('\n')
	if want := fmt.Sprint("history=", 32<<20); !strings.Contains(line, want) {
		t.Errorf("the log begins with %q (%v), and should say %s", line, err, want)
	}
}
