package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/hosting"
	"github.com/keelson/keelson/test/harness"
)

func TestAClusterForEachPullRequest(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, admin := startCommand(t, dir, "host", "--data-dir="+dir, "--secure-port=0", "--allow-egress=none", "--cluster-objects=1000")
	cluster := func(args ...string) []string {
		return slices.Concat([]string{"cluster"}, args, []string{"--kubeconfig=" + admin})
	}
	kubeconfigOf := func(name string) string {
		return harness.File(t, name, []byte(outputOf(t, cluster("kubeconfig", name)...)))
	}

	expectRun(t, true, "is ready", cluster("create", "main", "--kubernetes-version=1.37", "--simulate=workloads")...)
	main := kubeconfigOf("main")
	harness.NewKubectl(t, main).Expect("created", "create", "deployment", "web", "--image=nginx")
	expectRun(t, true, "is ready", cluster("create", "pr-1", "--from=main", "--ttl=2h", "-l", "pr=1")...)
	preview := harness.NewKubectl(t, kubeconfigOf("pr-1"))
	preview.Expect("scaled", "scale", "deployment/web", "--replicas=2")
	preview.Expect("condition met", "wait", "deployment/web", "--for=jsonpath={.status.replicas}=2")
	preview.Expect("KIND:", "explain", "deployment.spec")

	file := filepath.Join(dir, "main.backup")
	expectRun(t, true, "create by admin", "history", "deployment/web", "--kubeconfig="+main)
	expectRun(t, true, "Saved", "backup", file, "--kubeconfig="+main)
	expectRun(t, true, "is ready", cluster("create", "restored", "--from-backup="+file)...)
	harness.NewKubectl(t, kubeconfigOf("restored")).Expect("1", "get", "deployment/web", "-o=jsonpath={.spec.replicas}")

	if listed := outputOf(t, cluster("list", "-l", "pr")...); !strings.Contains(listed, "pr-1   1.37") || strings.Contains(listed, "main") {
		t.Errorf("the list is:\n%s", listed)
	}
	harness.NewKubectl(t, admin).Expect("restored", "get", "clusters")
	expectRun(t, false, "the host's limit, 1k", cluster("create", "large", "--objects=2000")...)
	expectRun(t, false, "is not a keelson host", "cluster", "list", "--kubeconfig="+main)
	expectRun(t, true, "is deleted", cluster("delete", "pr-1")...)
	expectRun(t, false, "not found", cluster("kubeconfig", "pr-1")...)
}

func TestAKilledHostLeavesEachClusterWholeOrAbsent(t *testing.T) {
	t.Parallel()
	const objects, rounds = 50, 6
	dir, ctx := t.TempDir(), t.Context()
	launch := func() (*hosting.Client, func()) {
		cmd, admin := startCommand(t, dir, "host", "--data-dir="+dir, "--secure-port=0")
		config, err := clientcmd.BuildConfigFromFlags("", admin)
		harness.Must(t, err)
		client, err := hosting.NewClient(config)
		harness.Must(t, err)
		return client, func() {
			harness.Must(t, cmd.Process.Kill())
			_ = cmd.Wait()
		}
	}
	host, kill := launch()
	create := func(name, from string) error {
		return host.Create(ctx, &hosting.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: hosting.ClusterSpec{From: from}}, nil)
	}
	open := func(name string) (kubernetes.Interface, error) {
		kubeconfig, err := host.Kubeconfig(ctx, name)
		if err != nil {
			return nil, err
		}
		config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
		harness.Must(t, err)
		config.QPS = -1
		return kubernetes.NewForConfig(config)
	}
	harness.Must(t, create("origin", ""))
	origin, err := open("origin")
	harness.Must(t, err)
	for i := range objects {
		_, err := origin.CoreV1().Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("s", i)}}, metav1.CreateOptions{})
		harness.Must(t, err)
	}

	// What the last request about each cluster that was answered has promised, if anything.
	const unknown, present, absent = 0, 1, 2
	var promised sync.Map
	for round := range rounds {
		var workers sync.WaitGroup
		for worker, from := range []string{"", "origin", "origin"} {
			workers.Go(func() {
				for i := 0; ; i++ {
					name := fmt.Sprintf("from-%s-%d-%d-%d", from, round, worker, i)
					promised.Store(name, unknown)
					if create(name, from) != nil {
						return
					}
					if i%2 == 0 {
						promised.Store(name, present)
					} else if host.Delete(ctx, name) == nil {
						promised.Store(name, absent)
					}
				}
			})
		}
		time.Sleep(time.Duration(50+rand.IntN(150)) * time.Millisecond)
		kill()
		workers.Wait()
		host, kill = launch()
	}

	whole := 1
	for name, promise := range promised.Range {
		cluster, err := open(name.(string))
		if apierrors.IsNotFound(err) && promise != present {
			continue
		} else if err != nil || promise == absent {
			t.Fatalf("%s, with the promise %d, gave %v", name, promise, err)
		}
		whole++
		secrets, err := cluster.CoreV1().Secrets("default").List(ctx, metav1.ListOptions{})
		if forked := strings.Contains(name.(string), "origin"); err != nil || forked && len(secrets.Items) != objects {
			t.Errorf("%s has %d of %d objects: %v", name, len(secrets.Items), objects, err)
		}
	}
	harness.Eventually(t, func() error {
		if left, err := os.ReadDir(filepath.Join(dir, "clusters")); err != nil || len(left) != whole {
			return fmt.Errorf("there are %d directories for %d clusters: %w", len(left), whole, err)
		}
		return nil
	})
}
