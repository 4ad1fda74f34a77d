package e2e

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/websocket"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/test/harness"
)

// gate: APIResponseCompression
func TestLargeListIsStreamedInEveryStyle(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	configMaps := kubernetes.NewForConfigOrDie(s.Config("admin")).CoreV1().ConfigMaps("default")
	const count = 150
	for i := range count {
		c := namedConfigMap(fmt.Sprint("c", i))
		c.Labels, c.Data["k"] = map[string]string{"big": "yes"}, strings.Repeat("_items_ ", 1000)
		_, err := configMaps.Create(t.Context(), c, metav1.CreateOptions{})
		harness.Must(t, err)
	}
	for _, style := range [][2]string{{"", "application/json"}, {"&pretty=true", "application/json"}, {"", "application/yaml"}} {
		response, body := exchange(t, s, http.MethodGet, configMapsPath+"?labelSelector=big"+style[0], nil, "Accept", style[1])
		var list corev1.ConfigMapList
		if err := yaml.UnmarshalStrict(body, &list); err != nil || len(list.Items) != count || list.Kind != "ConfigMapList" {
			t.Errorf("%v: got %d items (%v)", style, len(list.Items), err)
		}
		if !response.Uncompressed || response.ProtoMajor != 2 {
			t.Errorf("%v: the list came by %s, and not as gzip", style, response.Proto)
		}
	}
	if list, err := configMaps.List(t.Context(), metav1.ListOptions{LabelSelector: "big"}); err != nil || len(list.Items) != count {
		t.Errorf("protobuf: got %d items (%v)", len(list.Items), err)
	}
}

// flag: history-size
func TestCompactedRevisionsAreGone(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	configMaps := kubernetes.NewForConfigOrDie(harness.Start(t, "--history-size=8Ki").Config("admin")).CoreV1().ConfigMaps("default")
	var page *corev1.ConfigMapList
	for i := range 100 {
		_, err := configMaps.Create(ctx, namedConfigMap(fmt.Sprintf("c%03d", i)), metav1.CreateOptions{})
		harness.Must(t, err)
		if i == 1 {
			page, err = configMaps.List(ctx, metav1.ListOptions{Limit: 1})
			harness.Must(t, err)
		}
	}
	_, err := configMaps.List(ctx, metav1.ListOptions{ResourceVersion: page.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	if !apierrors.IsResourceExpired(err) {
		t.Errorf("an exact list gave %v", err)
	}
	_, err = configMaps.List(ctx, metav1.ListOptions{Continue: page.Continue})
	if !apierrors.IsResourceExpired(err) {
		t.Fatalf("the next page gave %v", err)
	}
	remainder, err := configMaps.List(ctx, metav1.ListOptions{Continue: err.(apierrors.APIStatus).Status().Continue})
	if err != nil || len(remainder.Items) < 99 || remainder.Items[0].Name != "c001" {
		t.Errorf("going on without the snapshot gave %d items (%v)", len(remainder.Items), err)
	}
	watcher, err := configMaps.Watch(ctx, metav1.ListOptions{ResourceVersion: page.ResourceVersion})
	harness.Must(t, err)
	defer watcher.Stop()
	if event := <-watcher.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("the watch began with %v", event)
	}
}

func TestWatchOverWebSocket(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	config, err := websocket.NewConfig("wss"+strings.TrimPrefix(s.URL, "https")+configMapsPath+"?watch=true&fieldSelector=metadata.name=a", s.URL)
	harness.Must(t, err)
	config.TlsConfig, err = rest.TLSConfigFor(s.Config(""))
	harness.Must(t, err)
	config.Protocol = []string{"base64url.bearer.authorization.k8s.io." + base64.RawURLEncoding.EncodeToString([]byte("admin")), "base64.binary.k8s.io"}
	conn, err := config.DialContext(t.Context())
	harness.Must(t, err)
	defer conn.Close()
	exchange(t, s, http.MethodPost, configMapsPath, []byte(`{"metadata":{"name":"a"}}`))
	exchange(t, s, http.MethodDelete, configMapsPath+"/a", nil)
	for _, want := range []string{"ADDED", "DELETED"} {
		var event metav1.WatchEvent
		if err := websocket.JSON.Receive(conn, &event); err != nil || event.Type != want {
			t.Errorf("got %s (%v), want %s", event.Type, err, want)
		}
	}
}

func TestBadBodiesGetAStatus(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	exchange(t, s, http.MethodPost, configMapsPath, []byte(`{"metadata":{"name":"a"},"data":{"k":"`+strings.Repeat("x", 1000)+`"}}`))
	deep := strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)
	var doubling []string
	for i := range 40 {
		doubling = append(doubling, fmt.Sprintf(`{"op":"copy","from":"/data","path":"/data/c%d"}`, i))
	}
	for name, c := range map[string]struct {
		method, media, body string
		want                int32
	}{
		"oversized":     {http.MethodPut, "application/json", strings.Repeat(" ", 3<<20+1), 413},
		"deep JSON":     {http.MethodPut, "application/json", `{"x":` + deep + `}`, 400},
		"deep YAML":     {http.MethodPut, "application/yaml", "x: " + deep, 400},
		"deep patch":    {http.MethodPatch, "application/merge-patch+json", `{"x":` + deep + `}`, 400},
		"cut protobuf":  {http.MethodPut, "application/vnd.kubernetes.protobuf", "k8s\x00\x12\x7f", 400},
		"doubling":      {http.MethodPatch, "application/json-patch+json", "[" + strings.Join(doubling, ",") + "]", 422},
		"endless patch": {http.MethodPatch, "application/json-patch+json", "[" + strings.Repeat(`{"op":"test"},`, 10_000) + "{}]", 413},
	} {
		_, body := exchange(t, s, c.method, configMapsPath+"/a", []byte(c.body), "Content-Type", c.media)
		var status metav1.Status
		if err := json.Unmarshal(body, &status); err != nil || status.Code != c.want {
			t.Errorf("%s: got %.200s, want a Status with %d", name, body, c.want)
		}
	}
}

// flag: runtime-config
func TestRuntimeConfigSwitchesOffEverywhere(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--runtime-config=batch=false,autoscaling/v1=false,apps/v1/daemonsets=false,api/v1/podtemplates=false")
	for _, path := range []string{"/apis/batch", "/apis/autoscaling/v1", "/apis/apps/v1/daemonsets", "/api/v1/podtemplates", "/openapi/v3/apis/batch/v1"} {
		if response, _ := exchange(t, s, http.MethodGet, path, nil); response.StatusCode != http.StatusNotFound {
			t.Errorf("%s answers %s", path, response.Status)
		}
	}
	for path, words := range map[string][2]string{
		"/apis": {"autoscaling/v2", "batch/v1"}, "/apis/apps/v1": {"deployments", "daemonsets"}, "/openapi/v2": {"/deployments", "/daemonsets"},
	} {
		if _, body := exchange(t, s, http.MethodGet, path, nil); !bytes.Contains(body, []byte(words[0])) || bytes.Contains(body, []byte(words[1])) {
			t.Errorf("%s should name %s and not %s", path, words[0], words[1])
		}
	}
}

func TestStandaloneServerIsClosedToStrangers(t *testing.T) {
	t.Parallel()
	start := func() *keelson.Server {
		s, err := keelson.Start(t.Context(), keelson.Options{})
		harness.Must(t, err)
		t.Cleanup(func() { harness.Must(t, s.Close()) })
		return s
	}
	s, other := start(), start()
	stranger, http1 := s.Config(), s.Config()
	stranger.CertData, stranger.KeyData = other.Config().CertData, other.Config().KeyData
	http1.NextProtos = []string{"http/1.1"}
	for name, c := range map[string]struct {
		config *rest.Config
		want   int
	}{
		"admin": {s.Config(), 200}, "admin by HTTP/1.1": {http1, 200},
		"anonymous": {rest.AnonymousClientConfig(s.Config()), 403}, "another server's admin": {stranger, 401},
	} {
		var code int
		kubernetes.NewForConfigOrDie(c.config).RESTClient().Get().AbsPath("/api/v1/secrets").Do(t.Context()).StatusCode(&code)
		if code != c.want {
			t.Errorf("%s got %d, want %d", name, code, c.want)
		}
	}
}
