package testcluster

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	configMaps = "/api/v1/namespaces/default/configmaps"
	widgets    = "/apis/example.com/v1/namespaces/shop/widgets"
	testdata   = "../keelsontest/testdata/"
)

var shop = Options{CRDs: []string{testdata + "crds"}, Manifests: []string{testdata + "shop.yaml"}}

type client struct {
	t    *testing.T
	url  string
	http *http.Client
}

func connect(t *testing.T, config []byte) client {
	var parsed kubeconfig
	must(t, json.Unmarshal(config, &parsed))
	url, httpClient, err := parsed.connect()
	must(t, err)
	t.Cleanup(httpClient.CloseIdleConnections)
	return client{t, url, httpClient}
}

// send returns the status and the body, or the error.
func (c client) send(method, path, body string) string {
	request, err := http.NewRequest(method, c.url+path, strings.NewReader(body))
	must(c.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return "no response: " + err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(data)
}

func (c client) get(path, want string) {
	c.t.Helper()
	contains(c.t, c.send(http.MethodGet, path, ""), want)
}

func (c client) create(path, name, want string) {
	c.t.Helper()
	kind := ""
	if path == widgets {
		kind = `"apiVersion":"example.com/v1","kind":"Widget",`
	}
	contains(c.t, c.send(http.MethodPost, path, fmt.Sprintf(`{%s"metadata":{"name":%q}}`, kind, name)), want)
}

func contains(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want it to have %q", got, want)
	}
}

// A witness keeps what a test is told, and its cleanups, in the place of acting on them.
type witness struct {
	testing.TB
	told     []string
	cleanups []func()
}

func (w *witness) Errorf(format string, args ...any) { w.Logf("error: "+format, args...) }
func (w *witness) Logf(format string, args ...any) {
	w.told = append(w.told, fmt.Sprintf(format, args...))
}
func (w *witness) Cleanup(f func()) { w.cleanups = append(w.cleanups, f) }

func (w *witness) end() {
	for _, cleanup := range slices.Backward(w.cleanups) {
		cleanup()
	}
}

func TestForksAreApart(t *testing.T) {
	t.Parallel()
	origin, err := New(shop)
	must(t, err)
	t.Cleanup(func() { must(t, origin.Close()) })
	for i := range 30 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			fork := origin.Fork(t)
			config, err := os.ReadFile(fork.Kubeconfig(t))
			must(t, err)
			c := connect(t, config)
			c.get(widgets+"/first", "200 OK")
			c.create(widgets, "own", "201 Created")
			contains(t, c.send(http.MethodDelete, "/api/v1/namespaces/shop", ""), "200 OK")
			fork.Settle(t)
			c.get("/api/v1/namespaces/shop", "404")
		})
	}
}

func TestOptions(t *testing.T) {
	t.Parallel()
	cluster := Start(t, Options{KubernetesVersion: "1.36", Lifecycle: []string{"-root-ca"}, WriteLatency: time.Millisecond, Sources: Sources{
		Data:    [][]byte{[]byte("apiVersion: v1\nkind: Namespace\nmetadata: {name: team}")},
		Objects: []any{map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]string{"name": "a", "namespace": "team"}}},
	}}).Fork(t)
	c := connect(t, cluster.KubeconfigBytes())
	c.get("/version", "v1.36")
	c.get("/api/v1/namespaces/team/configmaps/a", "200 OK")
	c.get("/api/v1/namespaces/team/configmaps/kube-root-ca.crt", "404")
	for want, options := range map[string]Options{
		"unknown flag":      {Flags: []string{"--no-such-flag"}},
		"always in memory":  {Flags: []string{"--data-dir=" + t.TempDir()}},
		"absent.csv":        {Flags: []string{"--token-auth-file=absent.csv"}},
		"kubernetesVersion": {KubernetesVersion: "1.2"},
		"Options.CRDs":      {CRDs: []string{"absent"}},
	} {
		_, err := New(options)
		contains(t, err, want)
	}
}

func TestFaultsAndRequests(t *testing.T) {
	t.Parallel()
	w := &witness{TB: t}
	cluster := Start(w, Options{})
	c := connect(t, cluster.KubeconfigBytes())
	lost := Fault{Match: Match{Name: "a"}, LoseResponse: true, Times: 1}
	cluster.Inject(w, lost)
	c.create(configMaps, "a", "no response")
	lift := cluster.Inject(w, Fault{Code: http.StatusTooManyRequests, RetryAfter: 3 * time.Second})
	c.get(configMaps+"/a", `"retryAfterSeconds":3`)
	lift()
	end := cluster.Outage(w)
	c.get("/version", "no response")
	cluster.Restart()
	end()
	c.get(configMaps+"?watch=1&resourceVersion=1", "too old resource version")
	c.get(configMaps+"/a", "200 OK")
	cluster.AwaitQuiet(t, 10*time.Millisecond)

	requests := cluster.Requests(Match{Name: "a", Verbs: []string{"create", "get"}})
	contains(t, requests, "[admin: create configmaps default/a: 0 admin: get configmaps default/a: 429 admin: get configmaps default/a: 200]")
	if r := requests[0]; !r.Changed || !r.Injected || r.Body != `{"metadata":{"name":"a"}}` || cluster.Hits(t, lost) != 1 {
		t.Errorf("recorded %#v", r)
	}
	cluster.ClearRequests()
	contains(t, cluster.Requests(Match{}), "[]")
	cluster.Requests(Match{Resource: "configmap"})
	cluster.Inject(w, Fault{Probability: 0.5, Seed: 7})
	w.end()
	for _, want := range []string{`error: testcluster: Match.Resource is "configmap"`, "KEELSON_SEED=7", "never fired"} {
		contains(t, w.told, want)
	}
	c.get("/version", "404")
}

func TestWatchesAreDroppedAndCompacted(t *testing.T) {
	t.Parallel()
	cluster := Start(t, Options{})
	c := connect(t, cluster.KubeconfigBytes())
	for _, end := range []func(){cluster.DropWatches, cluster.Compact} {
		response, err := c.http.Get(c.url + configMaps + "?watch=1")
		must(t, err)
		end()
		_, err = io.ReadAll(response.Body)
		must(t, err)
		must(t, response.Body.Close())
	}
}

func TestClock(t *testing.T) {
	t.Parallel()
	const events = "/api/v1/namespaces/default/events"
	clock := NewClock(time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC))
	origin := Start(t, Options{Clock: clock})
	connect(t, origin.KubeconfigBytes()).create(events, "e", `"creationTimestamp":"2001-02-03T04:05:06Z"`)
	follows, own := origin.Fork(t), origin.Fork(t)
	own.SetClock(NewClock(clock.Now()))
	clock.Step(2 * time.Hour)
	connect(t, origin.KubeconfigBytes()).get(events+"/e", "404")
	connect(t, follows.KubeconfigBytes()).get(events+"/e", "404")
	connect(t, own.KubeconfigBytes()).get(events+"/e", "200 OK")
	own.SetClock(nil)
	own.Settle(t)
	connect(t, own.KubeconfigBytes()).get(events+"/e", "404")
}

func TestSetTime(t *testing.T) {
	t.Parallel()
	first := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	clock := NewClock(first)
	cluster := Start(t, Options{Clock: clock})
	clock.SetTime(first.AddDate(0, 0, 1))
	connect(t, cluster.KubeconfigBytes()).create(configMaps, "a", `"creationTimestamp":"2001-02-04T04:05:06Z"`)
	contains(t, clock.Since(first), "24h0m0s")
}

func refusing(message string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Request struct{ UID string } }
		_ = json.NewDecoder(r.Body).Decode(&review)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":%q,"status":{"message":"%s at %s"}}}`,
			review.Request.UID, message, r.URL.Path)
	})
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	options := shop
	options.Webhooks = []string{testdata + "webhooks"}
	origin := Start(t, options)
	connect(t, origin.KubeconfigBytes()).create(widgets, "w", "call ServeWebhooks")
	origin.ServeWebhooks(refusing("origin"))
	fork := origin.Fork(t)
	origin.ServeWebhooks(refusing("later"))
	connect(t, origin.KubeconfigBytes()).create(widgets, "w", "later at /validate")
	connect(t, fork.KubeconfigBytes()).create(widgets, "w", "origin at /validate")
}

func TestARouteGoesBeforeTheWebhookServer(t *testing.T) {
	t.Parallel()
	cluster := Start(t, Options{CRDs: shop.CRDs, Webhooks: []string{testdata + "webhooks"}})
	cluster.ApplyFrom(t, Sources{Data: [][]byte{[]byte("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")}})
	var server WebhookServer[func(*http.Request) error]
	cluster.ServeWebhooks(server.WebhookMux())
	server.Register("/", refusing("registered"))
	own := httptest.NewServer(refusing("routed"))
	defer own.Close()
	c := connect(t, cluster.KubeconfigBytes())
	cluster.RouteService(t, "system", "webhook-service", own.URL)
	c.create(widgets, "w", "routed at /validate")
	cluster.RouteService(t, "system", "webhook-service", "")
	c.create(widgets, "w", "registered at /validate")
}

func TestApplyReadsFiles(t *testing.T) {
	t.Parallel()
	cluster := Start(t, Options{})
	cluster.Apply(t, testdata+"shop.yaml", testdata+"crds")
	connect(t, cluster.KubeconfigBytes()).get(widgets+"/first", "200 OK")
}

func TestPrivileges(t *testing.T) {
	t.Parallel()
	role := filepath.Join(t.TempDir(), "role.yaml")
	must(t, os.WriteFile(role, []byte(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r, namespace: default},
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [create, delete]}]}`), 0o600))
	cluster := Start(t, Options{})
	config, user := cluster.ConfigUnder(t, role)
	connect(t, config).create(configMaps, "a", "201 Created")
	connect(t, config).get(configMaps, "403")
	connect(t, cluster.ConfigFor(t, "alice")).get(configMaps, `User \"alice\" cannot list`)
	p, err := cluster.Privileges(user)
	must(t, err)
	contains(t, p, "# missing: list configmaps in default\n# unused: Role r: delete configmaps in default\n")
	contains(t, p.Roles, "verbs: [create, list]")
}

func TestPodRulesAndNodes(t *testing.T) {
	t.Parallel()
	const pod = "/api/v1/namespaces/default/pods/web"
	cluster := Start(t, Options{Simulate: []string{"all"}, PodRules: []PodRule{{Name: "web", Outcome: "FailPull"}}, Sources: Sources{
		Data: [][]byte{[]byte("{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: c, image: web}]}}")},
	}})
	c := connect(t, cluster.KubeconfigBytes())
	c.get(pod, `"phase":"Pending"`)
	cluster.SetPodRules(t)
	c.get(pod, `"phase":"Running"`)
	cluster.StopNode(t, "node-1")
	c.get("/api/v1/nodes/node-1", "NodeStatusUnknown")
	cluster.StartNode(t, "node-1")
	c.get("/api/v1/nodes/node-1", "KubeletReady")
}
