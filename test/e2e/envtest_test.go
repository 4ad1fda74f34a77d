package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/keelson/keelson/test/harness"
)

const keelsontestData = "../../keelsontest/testdata/"

func TestEnvtestRunsOnKeelson(t *testing.T) {
	ctrllog.SetLogger(logr.Discard())
	for controllers, deletes := range map[string]bool{"none": false, "all": true} {
		t.Run(controllers, func(t *testing.T) {
			out, err := program(t, filepath.Join(t.TempDir(), "a home"), "keelson", "envtest", "--lifecycle-controllers="+controllers).Output()
			harness.Must(t, err)
			t.Setenv("KUBEBUILDER_ASSETS", strings.TrimSpace(string(out)))
			env := &envtest.Environment{
				UseExistingCluster: new(false), CRDDirectoryPaths: []string{keelsontestData + "crds"}, ErrorIfCRDPathMissing: true,
			}
			env.ControlPlane.GetAPIServer().Configure().Set("service-cluster-ip-range", "127.1.0.0/24")
			config, err := env.Start()
			t.Cleanup(func() { harness.Must(t, env.Stop()) })
			harness.Must(t, err)

			alice, err := env.AddUser(envtest.User{Name: "alice"}, config)
			harness.Must(t, err)
			if _, err := kubernetes.NewForConfigOrDie(alice.Config()).CoreV1().Pods("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
				t.Errorf("a new user's list gives %v", err)
			}
			namespaces := kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces()
			_, err = namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "brief"}}, metav1.CreateOptions{})
			harness.Must(t, err)
			harness.Must(t, namespaces.Delete(t.Context(), "brief", metav1.DeleteOptions{}))
			harness.Eventually(t, func() error {
				if _, err := namespaces.Get(t.Context(), "brief", metav1.GetOptions{}); apierrors.IsNotFound(err) != deletes {
					return fmt.Errorf("a get of the deleted namespace gives %w", err)
				}
				return nil
			})
		})
	}
}

func TestEnvtestSparesRealPrograms(t *testing.T) {
	t.Parallel()
	etcd := harness.File(t, "etcd", []byte("real"))
	out, err := program(t, t.TempDir(), "keelson", "envtest", "--dir", filepath.Dir(etcd)).CombinedOutput()
	if kept, _ := os.ReadFile(etcd); err == nil || string(kept) != "real" || !strings.Contains(string(out), "has its own etcd") {
		t.Errorf("keelson said %q (%v), and left %q", out, err, kept)
	}
}

func TestApplyFlag(t *testing.T) {
	t.Parallel()
	_, kubeconfig := startCommand(t, t.TempDir(), "--secure-port=0", "--apply", keelsontestData+"shop.yaml", "--apply", keelsontestData+"crds")
	harness.NewKubectl(t, kubeconfig).Expect("widget.example.com/first", "get", "widgets", "-n", "shop", "-o", "name")

	bad := harness.File(t, "bad.yaml", []byte("# one\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndate: {}\n"))
	out, err := program(t, t.TempDir(), "keelson", "--secure-port=0", "--apply", bad).CombinedOutput()
	if err == nil || !strings.Contains(string(out), `bad.yaml: document 1 (line 3): ConfigMap "a"`) || !strings.Contains(string(out), "date") {
		t.Errorf("keelson said %q (%v)", out, err)
	}
}
