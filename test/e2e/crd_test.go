package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/test/harness"
)

const (
	definitionsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	widgetsV1       = "/apis/example.test/v1/namespaces/default/widgets"
	widgetsV2       = "/apis/example.test/v2/namespaces/default/widgets"
)

// widgetDefinition has spec.size in v1, which is stored, and spec.width in v2.
func widgetDefinition(conversion string) []byte {
	version := func(name, field string, storage bool) string {
		return fmt.Sprintf(`{"name": %q, "served": true, "storage": %v, "schema": {"openAPIV3Schema": {"type": "object", "properties": {
			"spec": {"type": "object", "properties": {%q: {"type": "integer", "description": "How wide it is."}}}}}}}`, name, storage, field)
	}
	return fmt.Appendf(nil, `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": {"name": "widgets.example.test"}, "spec": {"group": "example.test", "scope": "Namespaced",
		"names": {"plural": "widgets", "kind": "Widget"}, "versions": [%s, %s], "conversion": %s}}`,
		version("v1", "size", true), version("v2", "width", false), conversion)
}

func widgetJSON(version, metadata, spec string) []byte {
	return fmt.Appendf(nil, `{"apiVersion":"example.test/%s","kind":"Widget","metadata":{%s},"spec":{%s}}`, version, metadata, spec)
}

func TestConversionWebhook(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	var failing atomic.Bool
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review apiextensionsv1.ConversionReview
		calls.Add(1)
		if json.NewDecoder(r.Body).Decode(&review) != nil || failing.Load() {
			http.Error(w, "broken", http.StatusTeapot)
			return
		}
		rename := strings.NewReplacer(`"size":`, `"width":`, `test/v1","kind`, `test/v2","kind`)
		if review.Request.DesiredAPIVersion == "example.test/v1" {
			rename = strings.NewReplacer(`"width":`, `"size":`, `test/v2","kind`, `test/v1","kind`)
		}
		review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
		for _, obj := range review.Request.Objects {
			review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Raw: []byte(rename.Replace(string(obj.Raw)))})
		}
		_ = json.NewEncoder(w).Encode(review)
	})
	ca, err := pki.NewCA("converter-ca")
	harness.Must(t, err)
	serving, err := ca.IssueServer("127.0.0.1", "converter.default.svc")
	harness.Must(t, err)
	hook := httptest.NewUnstartedServer(handler)
	hook.TLS = &tls.Config{Certificates: []tls.Certificate{serving.TLS}}
	hook.StartTLS()
	defer hook.Close()

	for name, address := range map[string]string{
		"URL":     fmt.Sprintf(`"url": %q`, hook.URL),
		"Service": fmt.Sprintf(`"service": {"namespace": "default", "name": "converter", "port": %d}`, hook.Listener.Addr().(*net.TCPAddr).Port),
	} {
		t.Run(name, func(t *testing.T) {
			failing.Store(false)
			s := harness.Start(t)
			expectAnswer(t, s, http.MethodPost, "/api/v1/namespaces/default/services",
				[]byte(`{"metadata": {"name": "converter"}, "spec": {"type": "ExternalName", "externalName": "127.0.0.1"}}`), 201, "")
			expectAnswer(t, s, http.MethodPost, definitionsPath, widgetDefinition(fmt.Sprintf(
				`{"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {%s, "caBundle": %q}}}`,
				address, base64.StdEncoding.EncodeToString(ca.CertPEM))), 201, "")
			expectAnswer(t, s, http.MethodPost, widgetsV2, widgetJSON("v2", `"name":"a"`, `"width":7`), 201, `"width":7`)
			for i := range 100 {
				expectAnswer(t, s, http.MethodPost, widgetsV1, widgetJSON("v1", fmt.Sprintf(`"name":"w%d"`, i), `"size":1`), 201, "")
			}
			calls.Store(0)
			expectAnswer(t, s, http.MethodGet, widgetsV2, nil, 200, `"width":1`)
			if calls.Load() != 1 {
				t.Errorf("a list took %d calls", calls.Load())
			}
			failing.Store(true)
			expectAnswer(t, s, http.MethodPost, widgetsV2, widgetJSON("v2", `"name":"b"`, `"width":8`), 500,
				"conversion webhook for example.test/v2, Kind=Widget failed")
			expectAnswer(t, s, http.MethodGet, widgetsV1+"/b", nil, 404, "")
			expectAnswer(t, s, http.MethodGet, widgetsV1+"/a", nil, 200, `"size":7`)
		})
	}
}

func TestDefinitionsAndTheirDeletionSurviveARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start := func() (*keelson.Server, harness.Kubectl) {
		s, err := keelson.Start(t.Context(), keelson.Options{DataDir: dir})
		harness.Must(t, err)
		t.Cleanup(func() { harness.Must(t, s.Close()) })
		kubeconfig := harness.File(t, "kubeconfig", nil)
		harness.Must(t, s.WriteKubeconfig(kubeconfig))
		return s, harness.NewKubectl(t, kubeconfig)
	}
	s, kubectl := start()
	kubectl.Expect("created", "create", "--filename", harness.File(t, "crd.json", widgetDefinition(`{"strategy": "None"}`)))
	kubectl.Expect("created", "create", "--filename", harness.File(t, "a.json", widgetJSON("v1", `"name":"a","finalizers":["example.test/hold"]`, "")))
	kubectl.Expect("How wide it is.", "explain", "widget.spec.width")
	kubectl.Expect("How wide it is.", "explain", "widget.spec.width", "--output=plaintext-openapiv2")
	kubectl.Expect("deleted", "delete", "crd/widgets.example.test", "--wait=false")
	harness.Must(t, s.Close())

	_, kubectl = start()
	kubectl.Expect(`"name":"a"`, "get", "--raw", widgetsV1+"/a")
	kubectl.Expect("patched", "patch", "widget/a", "--type=merge", `--patch={"metadata":{"finalizers":null}}`)
	kubectl.Expect("", "wait", "--for=delete", "crd/widgets.example.test", "--timeout=2m")
}
