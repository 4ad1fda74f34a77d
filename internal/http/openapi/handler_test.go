package openapi

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	gnosticv2 "github.com/google/gnostic-models/openapiv2"
	gnosticv3 "github.com/google/gnostic-models/openapiv3"
	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

func testRows() (pods, deployments *resource.Resource) {
	pods = resource.Define(resource.Kind[*corev1.Pod]{
		Names: resource.Names{GroupVersion: corev1.SchemeGroupVersion, Kind: "Pod", Plural: "pods", Namespaced: true},
		Connections: []resource.Connection{
			{Name: "log", Kind: "Pod", Verbs: []resource.Verb{resource.Get}},
			{Name: "proxy", Kind: "PodProxyOptions", Verbs: []resource.Verb{resource.Get, resource.Update}, HasPath: true},
		},
	})
	return pods, resource.Define(resource.Kind[*appsv1.Deployment]{
		Names: resource.Names{GroupVersion: appsv1.SchemeGroupVersion, Kind: "Deployment", Plural: "deployments", Namespaced: true},
		Scale: &resource.Scale[*appsv1.Deployment]{},
	})
}

func testHandler() http.Handler {
	pods, deployments := testRows()
	set := resource.NewSet([]*resource.Resource{pods, deployments})
	return NewHandler(level.Level{}, func() *resource.Set { return set }, nil)
}

func get(h http.Handler, url string, header ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, url, nil), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	h.ServeHTTP(w, r)
	return w
}

func indexedURL(t *testing.T, h http.Handler, name string) string {
	t.Helper()
	var index struct {
		Paths map[string]struct{ ServerRelativeURL string }
	}
	if err := json.Unmarshal(get(h, v3Path).Body.Bytes(), &index); err != nil {
		t.Fatal(err)
	}
	return index.Paths[name].ServerRelativeURL
}

func TestDocuments(t *testing.T) {
	h := testHandler()
	for url, wants := range map[string][]string{
		v3Path + "/api/v1": {
			"connectCoreV1HeadNamespacedPodProxyWithPath", "readCoreV1NamespacedPodLog", `"name":"tailLines"`,
			"watchCoreV1PodListForAllNamespaces", "deleteCoreV1CollectionNamespacedPod", `"default":"TCP"`,
		},
		v3Path + "/apis/apps/v1": {"patchAppsV1NamespacedDeploymentScale", `"io.k8s.api.autoscaling.v1.ScaleSpec":`},
		v2Path:                   {"getAppsAPIGroup", "#/parameters/pretty-tJGM1-ng", "#/parameters/body-78PwaGsr"},
	} {
		body := get(h, url).Body.String()
		for _, ref := range regexp.MustCompile(`"\$ref":"#[^"]*/([^"/]+)"`).FindAllStringSubmatch(body, -1) {
			wants = append(wants, `"`+ref[1]+`":{`)
		}
		for _, want := range wants {
			if !strings.Contains(body, want) {
				t.Errorf("%s lacks %s", url, want)
			}
		}
	}
}

func TestCaching(t *testing.T) {
	h := testHandler()
	url := indexedURL(t, h, "apis/apps/v1")
	if w := get(h, url+"0"); w.Code != http.StatusMovedPermanently || w.Header().Get("Location") != url {
		t.Errorf("a stale hash: %d %v", w.Code, w.Header())
	}
	w := get(h, url)
	if w.Code != http.StatusOK || w.Header().Get("Cache-Control") != "public, immutable" {
		t.Errorf("the current hash: %d %v", w.Code, w.Header())
	}
	for want, got := range map[int]int{
		http.StatusNotModified:   get(h, url, "If-None-Match", w.Header().Get("Etag")).Code,
		http.StatusNotAcceptable: get(h, url, "Accept", "text/html").Code,
		http.StatusNotFound:      get(h, v3Path+"/apis/absent/v1").Code,
	} {
		if got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestProtobuf(t *testing.T) {
	h := testHandler()
	var v3 gnosticv3.Document
	w := get(h, v3Path+"/apis/apps/v1", "Accept", "application/com.github.proto-openapi.spec.v3.v1.0+protobuf")
	if err := proto.Unmarshal(w.Body.Bytes(), &v3); err != nil || len(v3.GetPaths().GetPath()) != 8 {
		t.Errorf("v3 has %d paths: %v", len(v3.GetPaths().GetPath()), err)
	}
	w = get(h, v2Path, "Accept", "application/com.github.proto-openapi.spec.v2@v1.0+protobuf", "Accept-Encoding", "gzip")
	packed, err := gzip.NewReader(w.Body)
	if err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(packed)
	var v2 gnosticv2.Document
	if err := proto.Unmarshal(body, &v2); err != nil || v2.Swagger != "2.0" {
		t.Errorf("v2 is version %q: %v", v2.Swagger, err)
	}
}

func TestOnlyChangedDocumentsAreRebuilt(t *testing.T) {
	pods, deployments := testRows()
	set := resource.NewSet([]*resource.Resource{pods, deployments})
	h := &handler{served: func() *resource.Set { return set }}
	url, before := indexedURL(t, h, "apis/apps/v1"), h.catalog().documents
	for path, doc := range before {
		if doc.encoded != nil {
			t.Errorf("the index built %s", path)
		}
	}
	_, changed := testRows()
	changed.Subresources = nil
	set = resource.NewSet([]*resource.Resource{pods, changed})
	for path, doc := range h.catalog().documents {
		if rebuilt := doc != before[path]; rebuilt != (path == v2Path || path == v3Path+"/apis/apps/v1") {
			t.Errorf("%s: rebuilt is %v", path, rebuilt)
		}
	}
	if indexedURL(t, h, "apis/apps/v1") == url {
		t.Error("the hash did not change")
	}
}
