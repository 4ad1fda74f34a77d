package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/test/harness"
)

const configMapsPath = "/api/v1/namespaces/default/configmaps"

// exchange sends a request as the administrator. Headers come in pairs.
func exchange(t *testing.T, s *harness.Server, method, path string, body []byte, headers ...string) (*http.Response, []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, bytes.NewReader(body))
	harness.Must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.Client(t, "admin").Do(request)
	harness.Must(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	harness.Must(t, err)
	return response, reply
}

func expectAnswer(t *testing.T, s *harness.Server, method, path string, body []byte, code int, text string) {
	t.Helper()
	if response, reply := exchange(t, s, method, path, body); response.StatusCode != code || !strings.Contains(string(reply), text) {
		t.Fatalf("%s %s gave %d %s, want %d with %s", method, path, response.StatusCode, reply, code, text)
	}
}

// awaitAnswer repeats a GET until the answer contains a text.
func awaitAnswer(t *testing.T, s *harness.Server, path, text string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if _, body := exchange(t, s, http.MethodGet, path, nil); !bytes.Contains(body, []byte(text)) {
			return fmt.Errorf("%s does not say %q: %.2000s", path, text, body)
		}
		return nil
	})
}

// create posts an object, written in JSON.
func create(t *testing.T, s *harness.Server, path, format string, args ...any) {
	t.Helper()
	expectAnswer(t, s, http.MethodPost, path, fmt.Appendf(nil, format, args...), http.StatusCreated, "")
}

// mergePatch changes an object by a merge patch.
func mergePatch(t *testing.T, s *harness.Server, path, format string, args ...any) {
	t.Helper()
	response, body := exchange(t, s, http.MethodPatch, path, fmt.Appendf(nil, format, args...), "Content-Type", "application/merge-patch+json")
	if response.StatusCode != http.StatusOK {
		t.Fatalf("PATCH %s: %s", path, body)
	}
}

func statusOf(t *testing.T, client *http.Client, method, url string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	harness.Must(t, err)
	response, err := client.Do(request)
	harness.Must(t, err)
	harness.Must(t, response.Body.Close())
	return response.StatusCode
}

func codeOf(t *testing.T, config *rest.Config, path string) (code int) {
	kubernetes.NewForConfigOrDie(config).RESTClient().Get().AbsPath(path).Do(t.Context()).StatusCode(&code)
	return code
}

func bearing(config *rest.Config, token string) *rest.Config {
	config = rest.AnonymousClientConfig(config)
	config.BearerToken = token
	return config
}

func configIn(t *testing.T, kubeconfig string) *rest.Config {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	harness.Must(t, err)
	config.QPS = -1
	return config
}

func configMapsOf(config *rest.Config) typedcorev1.ConfigMapInterface {
	return kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
}

func versionNumber(version string) int64 {
	n, _ := strconv.ParseInt(version, 10, 64)
	return n
}

func namedConfigMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"k": "v"}}
}
