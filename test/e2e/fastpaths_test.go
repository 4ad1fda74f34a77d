package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/test/harness"
)

// The switch is the process's, so the test runs itself again with it.
func TestFastPathsCanBeSwitchedOff(t *testing.T) {
	t.Parallel()
	off := os.Getenv("KEELSON_FAST_PATHS") == "off"
	if os.Getenv("KEELSON_TEST_ALONE") == "" {
		for _, setting := range []string{"on", "off"} {
			again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			again.Env = append(os.Environ(), "KEELSON_TEST_ALONE=1", "KEELSON_FAST_PATHS="+setting)
			if output, err := again.CombinedOutput(); err != nil {
				t.Errorf("with the fast paths %s: %v\n%s", setting, err, output)
			}
		}
		return
	}
	_, admin := startConfigured(t, func(c *config.Config) { c.Lifecycle = nil })
	clients := kubernetes.NewForConfigOrDie(admin)
	declines := func() string {
		scraped, err := clients.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
		harness.Must(t, err)
		return regexp.MustCompile(`keelson_fast_path_declines_total{path="apply"} \d+`).FindString(string(scraped))
	}
	before := declines()
	_, err := clients.CoreV1().ConfigMaps("default").Patch(t.Context(), "a", types.ApplyPatchType,
		[]byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"k":"v"}}`), metav1.PatchOptions{FieldManager: "test"})
	harness.Must(t, err)
	if after := declines(); before == "" || (after != before) != off {
		t.Errorf("before a plain apply: %q; after it: %q", before, after)
	}
}
