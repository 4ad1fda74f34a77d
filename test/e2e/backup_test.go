package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/http/filters"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/test/harness"
)

func TestBackupUnderLoadAndRestoreElsewhere(t *testing.T) {
	t.Parallel()
	ctx, port, first := t.Context(), fmt.Sprint("--secure-port=", harness.FreePort(t)), "--data-dir="+t.TempDir()
	running, kubeconfig := startCommand(t, t.TempDir(), port, first)
	admin := configIn(t, kubeconfig)
	configMaps := configMapsOf(admin)
	_, robot := createRobot(t, admin)
	token := robotToken(t, admin, authenticationv1.TokenRequestSpec{})

	// Each step changes a ConfigMap and then a Secret, so a copy of one moment has them at most one step apart.
	secrets := kubernetes.NewForConfigOrDie(admin).CoreV1().Secrets("default")
	step := func(n int) (version string, err error) {
		name := metav1.ObjectMeta{Name: fmt.Sprint("step-", n)}
		if _, err := configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: name}, metav1.CreateOptions{}); err != nil {
			return "", err
		}
		made, err := secrets.Create(ctx, &corev1.Secret{ObjectMeta: name}, metav1.CreateOptions{})
		return made.ResourceVersion, err
	}
	_, err := step(0)
	harness.Must(t, err)
	var writer sync.WaitGroup
	writing, stopWriting := context.WithCancel(ctx)
	writer.Go(func() {
		for n := 1; writing.Err() == nil; n++ {
			if _, err := step(n); err != nil && ctx.Err() == nil {
				t.Error(err)
				return
			}
		}
	})
	file := filepath.Join(t.TempDir(), "cluster.backup")
	expectRun(t, true, "private keys", "backup", file, "--kubeconfig="+kubeconfig)
	stopWriting()
	writer.Wait()
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}
	seen, err := step(-1)
	harness.Must(t, err)
	expectRun(t, false, "locked by another keelson", "restore", file, first, "--overwrite")
	expectRun(t, false, "locked by another keelson", "migrate", "--to=embedded", first, "--overwrite")
	harness.Must(t, running.Process.Signal(syscall.SIGTERM))
	harness.Must(t, running.Wait())

	second := "--data-dir=" + filepath.Join(t.TempDir(), "elsewhere")
	expectRun(t, true, "verifying: ", "restore", file, second)
	startCommand(t, t.TempDir(), port, second)
	expectIdentity(t, bearing(admin, token), robot)
	maps, err := configMaps.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name!=kube-root-ca.crt"})
	harness.Must(t, err)
	kept, err := secrets.List(ctx, metav1.ListOptions{})
	harness.Must(t, err)
	if ahead := len(maps.Items) - len(kept.Items); len(kept.Items) == 0 || ahead != 0 && ahead != 1 {
		t.Errorf("there are %d ConfigMaps and %d Secrets", len(maps.Items), len(kept.Items))
	}
	watcher, err := secrets.Watch(ctx, metav1.ListOptions{ResourceVersion: seen, TimeoutSeconds: new(int64(10))})
	harness.Must(t, err)
	defer watcher.Stop()
	if event := <-watcher.ResultChan(); !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("a watch from after the backup gave %v", event)
	}
	if next, err := step(-1); err != nil || versionNumber(next) < versionNumber(seen)+1e9 {
		t.Errorf("after version %s, a write gave %s, %v", seen, next, err)
	}

	expectRun(t, false, "add --overwrite", "restore", file, first)
	saving, restoring := program(t, t.TempDir(), "keelson", "backup", "-", "--kubeconfig="+kubeconfig), program(t, t.TempDir(), "keelson", "restore", "-", first, "--overwrite")
	piped, err := saving.Output()
	harness.Must(t, err)
	restoring.Stdin = bytes.NewReader(piped)
	if out, err := restoring.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("replaced-")) {
		t.Errorf("a restore from a pipe gave %v: %s", err, out)
	}
}

func TestBackupNeedsTheRightsToWhatItHolds(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--data-dir="+t.TempDir())
	grant := func(name, rule string) {
		const rbac = "/apis/rbac.authorization.k8s.io/v1/"
		create(t, s, rbac+"clusterroles", `{"metadata":{"name":%q},"rules":[%s]}`, name, rule)
		create(t, s, rbac+"clusterrolebindings", `{"metadata":{"name":%q},"roleRef":{"kind":"ClusterRole","name":%[1]q},"subjects":[{"kind":"User","name":"alice"}]}`, name)
	}
	dir := t.TempDir()
	withKeys := []string{"backup", filepath.Join(dir, "file"), "--kubeconfig=" + s.Kubeconfig(t, "alice")}
	without := append([]string{"backup", "--without-pki"}, withKeys[1:]...)
	expectRun(t, false, `cannot get path "/keelson/v1/backup"`, without...)
	grant("urls", `{"nonResourceURLs":["*"],"verbs":["get"]}`)
	expectRun(t, false, `cannot list resource "*"`, without...)
	grant("reader", `{"apiGroups":["*"],"resources":["*"],"verbs":["list"]}`)
	expectRun(t, false, "--without-pki", withKeys...)
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("the refusals left %v", left)
	}
	expectRun(t, true, "Saved", without...)
	expectRun(t, true, "0 files of pki", "restore", withKeys[1], "--dry-run")
	expectRun(t, true, "has no pki", "restore", withKeys[1])
	expectRun(t, false, "add --overwrite", without...)
	expectRun(t, true, "Saved", append(without, "--overwrite")...)
}

func TestBackupAndRestoreNameWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	_, whole := exchange(t, s, http.MethodGet, request.BackupRoute, nil)
	serving := func(handler http.HandlerFunc) string {
		mock := httptest.NewTLSServer(handler)
		t.Cleanup(mock.Close)
		return "--kubeconfig=" + (&harness.Server{URL: mock.URL, CA: authorityOf(mock)}).Kubeconfig(t, "admin")
	}
	away := "--kubeconfig=" + s.Kubeconfig(t, "admin")
	harness.Must(t, s.Stop())
	former := harness.File(t, "former.backup", whole)
	for want, kubeconfig := range map[string]string{
		"cannot get a backup from " + s.URL: away,
		"it is not keelson":                 serving(http.NotFound),
		"not a file that keelson backup":    serving(serveText("<html>Sign in</html>").ServeHTTP),
		"did not arrive whole":              serving(serveText(string(whole[:len(whole)/2])).ServeHTTP),
	} {
		expectRun(t, false, want, "backup", former, "--overwrite", kubeconfig)
	}
	expectRun(t, false, "sent nothing for 100ms", "backup", former, "--overwrite", "--idle-timeout=100ms",
		serving(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	left, _ := os.ReadDir(filepath.Dir(former))
	if kept, _ := os.ReadFile(former); len(left) != 1 || !bytes.Equal(kept, whole) {
		t.Errorf("the failures changed the former backup, or left %v", left)
	}

	for want, args := range map[string][]string{
		"name one file":              {"backup"},
		"cannot write to":            {"backup", filepath.Join(t.TempDir(), "absent", "file"), away},
		"not a regular file":         {"backup", t.TempDir(), "--overwrite", away},
		"cut: it is cut short":       {"restore", harness.File(t, "cut", whole[:len(whole)/2])},
		"text: it is not a file":     {"restore", harness.File(t, "text", []byte("kind: List"))},
		"cannot use the data direct": {"restore", former, "--data-dir=" + former},
		"set --to=etcd or":           {"migrate"},
		"no database to move":        {"migrate", "--to=etcd"},
		"set --etcd-servers":         {"migrate", "--to=embedded"},
	} {
		expectRun(t, false, want, args...)
	}
}

func TestBackupThatIsNotReadIsBrokenOff(t *testing.T) {
	t.Parallel()
	ended := make(chan struct{})
	intercept := func(w http.ResponseWriter, r *request.Request, next request.Handler) error {
		if r.URL.Path == request.BackupRoute {
			defer close(ended)
			if _, bounded := r.Context().Deadline(); bounded {
				t.Error("a backup has only the time of an ordinary request")
			}
		}
		return next(w, r)
	}
	env := controlplane.Environment{TestHooks: filters.TestHooks{Intercept: intercept}}
	_, config := startIn(t, env, func(c *config.Config) { c.RequestTimeout = 3 * time.Second })
	config.QPS = -1
	for i := range 8 { // more than HTTP/2 sends ahead
		object := namedConfigMap(fmt.Sprint("noise-", i))
		object.BinaryData = map[string][]byte{"noise": make([]byte, 900<<10)}
		_, _ = rand.Read(object.BinaryData["noise"])
		_, err := configMapsOf(config).Create(t.Context(), object, metav1.CreateOptions{})
		harness.Must(t, err)
	}
	body, err := kubernetes.NewForConfigOrDie(config).RESTClient().Get().AbsPath(request.BackupRoute).Stream(t.Context())
	harness.Must(t, err)
	defer body.Close()
	<-ended
	if _, err := io.Copy(io.Discard, body); err == nil {
		t.Error("the stream ended as if it were whole")
	}
}
