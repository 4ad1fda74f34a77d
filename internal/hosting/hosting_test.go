package hosting

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/request"
)

const configMaps = "/api/v1/namespaces/default/configmaps"

type testHost struct {
	*testing.T
	*keelson.Server
	*Client
	options Options
}

func startHost(t *testing.T, adjust ...func(*Options)) *testHost {
	t.Helper()
	options := Defaults()
	options.Server = keelson.Options{
		DataDir: t.TempDir(), Flags: []string{"--service-cluster-ip-range=127.77.0.0/16"},
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	options.Dialer = func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("the test has no network")
	}
	for _, change := range adjust {
		change(&options)
	}
	return (&testHost{T: t, options: options}).start()
}

func (h *testHost) start() *testHost {
	h.Helper()
	var err error
	h.Server, err = Start(context.Background(), h.options)
	h.must(err)
	running := h.Server
	h.Cleanup(func() { h.must(running.Close()) })
	h.Client, err = NewClient(h.Config())
	h.must(err)
	return h
}

func (h *testHost) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *testHost) eventually(what string, holds func() bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatal("it never happened that " + what)
		}
	}
}

func clusterOf(name string, spec ClusterSpec) *Cluster {
	return &Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
}

// create returns an administrator of a new cluster.
func (h *testHost) create(name string, spec ClusterSpec) caller {
	h.Helper()
	h.must(h.Create(h.Context(), clusterOf(name, spec), nil))
	return h.adminOf(name)
}

func (h *testHost) adminOf(name string) caller {
	h.Helper()
	kubeconfig, err := h.Kubeconfig(h.Context(), name)
	h.must(err)
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	h.must(err)
	return h.callerOf(config)
}

func (h *testHost) status(name string) (status ClusterStatus) {
	h.Helper()
	h.must(h.await(h.Context(), name, func(c *Cluster) bool { status = c.Status; return true }))
	return status
}

func (h *testHost) directories() int {
	entries, _ := os.ReadDir(filepath.Join(h.options.Server.DataDir, "clusters"))
	return len(entries)
}

// A caller sends requests with one credential.
type caller struct {
	*testing.T
	config *rest.Config
	client *http.Client
}

func (h *testHost) callerOf(config *rest.Config) caller {
	h.Helper()
	client, err := rest.HTTPClientFor(config)
	h.must(err)
	return caller{h.T, config, client}
}

// at returns the same credential, on the same connection, for another URL.
func (c caller) at(url string) caller {
	c.config = &rest.Config{Host: url}
	return c
}

func (c caller) open(ctx context.Context, method, path, body string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, method, c.config.Host+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		r.Header.Set("Content-Type", "application/merge-patch+json")
	}
	return c.client.Do(r)
}

// try returns the code 0 if there is no response.
func (c caller) try(method, path, body string) (int, string) {
	response, err := c.open(c.Context(), method, path, body)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (c caller) expect(want int, method, path, body string) string {
	c.Helper()
	code, text := c.try(method, path, body)
	if code != want {
		c.Fatalf("%s %s%s gave %d, want %d: %.600s", method, c.config.Host, path, code, want, text)
	}
	return text
}

func named(name string) string { return fmt.Sprintf(`{"metadata":{"name":%q}}`, name) }

func TestAClusterSleepsAndWakesWithItsObjects(t *testing.T) {
	t.Parallel()
	h := startHost(t, func(o *Options) { o.SleepAfter = 50 * time.Millisecond })
	red := h.create("red", ClusterSpec{KubernetesVersion: "v1.36.2"})
	watch, err := red.open(t.Context(), "GET", configMaps+"?watch=true&fieldSelector=metadata.name=a", "")
	h.must(err)
	h.create("blue", ClusterSpec{})
	h.eventually("the unused cluster fell asleep", func() bool { return h.status("blue").Phase == Asleep })
	red.expect(201, "POST", configMaps, named("a"))
	var event metav1.WatchEvent
	if err := json.NewDecoder(watch.Body).Decode(&event); err != nil || event.Type != "ADDED" {
		t.Errorf("the watch that kept the cluster awake gave %v, %v", event, err)
	}
	h.must(watch.Body.Close())
	h.eventually("the other fell asleep", func() bool { return h.status("red").Phase == Asleep })
	if status := h.status("red"); status.Objects < 100 || status.SizeBytes == 0 || status.LastUsed == nil {
		t.Errorf("the status is %+v", status)
	}
	red.expect(200, "GET", configMaps+"/a", "")
	if version := red.expect(200, "GET", "/version", ""); !strings.Contains(version, `"minor": "36"`) {
		t.Errorf("the version is %s", version)
	}
}

func TestTheHostStartsWithoutOpeningItsClusters(t *testing.T) {
	t.Parallel()
	var opened atomic.Int64
	h := startHost(t, func(o *Options) {
		o.Adjust = func(*Cluster, *config.Config, *controlplane.Environment) error { opened.Add(1); return nil }
	})
	red := h.create("red", ClusterSpec{})
	h.create("blue", ClusterSpec{})
	red.expect(201, "POST", configMaps, named("a"))
	h.must(h.Server.Close())
	opened.Store(0)
	h.start()
	red.at(h.URL()+"/clusters/red").expect(200, "GET", configMaps+"/a", "")
	if blue := h.status("blue"); opened.Load() != 1 || blue.Phase != Asleep {
		t.Errorf("%d clusters were opened for a request to one, and the other is %s", opened.Load(), blue.Phase)
	}
}

func TestTheLongestIdleMakesRoom(t *testing.T) {
	t.Parallel()
	h := startHost(t, func(o *Options) { o.MaxAwake = 2 })
	first, second := h.create("first", ClusterSpec{}), h.create("second", ClusterSpec{})
	third := h.create("third", ClusterSpec{})
	h.eventually("the first fell asleep", func() bool { return h.status("first").Phase == Asleep })
	for _, busy := range []caller{second, third} {
		watch, err := busy.open(t.Context(), "GET", configMaps+"?watch=true", "")
		h.must(err)
		defer watch.Body.Close()
	}
	first.expect(429, "GET", configMaps, "")
}

func TestForksAndBackupsBeginWithTheObjects(t *testing.T) {
	t.Parallel()
	h := startHost(t)
	red := h.create("red", ClusterSpec{KubernetesVersion: "1.35", Simulate: []string{"workloads"}})
	for i := range 3 { // so that the backup is sent in parts
		random := make([]byte, 900<<10)
		_, _ = rand.Read(random)
		red.expect(201, "POST", configMaps, fmt.Sprintf(`{"metadata":{"name":"a%d"},"binaryData":{"k":%q}}`, i, base64.StdEncoding.EncodeToString(random)))
	}
	taken := red.expect(200, "GET", request.BackupRoute+"?pki=true", "")
	h.create("fork", ClusterSpec{From: "red"})
	h.must(h.Create(t.Context(), clusterOf("restored", ClusterSpec{KubernetesVersion: "1.35"}), strings.NewReader(taken)))
	red.expect(201, "POST", configMaps, named("later"))

	for want, fails := range map[string]func() error{
		"cannot be restored": func() error {
			return h.Create(t.Context(), clusterOf("cut", ClusterSpec{KubernetesVersion: "1.35"}), strings.NewReader(taken[:len(taken)-9]))
		},
		"it is of Kubernetes 1.35": func() error {
			return h.Create(t.Context(), clusterOf("older", ClusterSpec{}), bytes.NewBufferString(taken))
		},
		"more than the cluster's limit": func() error {
			return h.Create(t.Context(), clusterOf("small", ClusterSpec{From: "red", Limits: Limits{Bytes: new(resource.MustParse("2Mi"))}}), nil)
		},
	} {
		if err := fails(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	h.must(h.Delete(t.Context(), "red"))
	red.expect(404, "GET", configMaps, "")
	if h.directories() != 2 {
		t.Errorf("there are %d directories for two clusters", h.directories())
	}
	h.must(h.Server.Close())
	h.start()
	for _, name := range []string{"fork", "restored"} {
		copied := h.adminOf(name)
		copied.expect(200, "GET", configMaps+"/a2", "")
		copied.expect(404, "GET", configMaps+"/later", "")
	}
	if fork := h.callerOf(h.Config()).expect(200, "GET", ClustersPath+"/fork", ""); !strings.Contains(fork, `"kubernetesVersion":"1.35","simulate":["workloads"]`) {
		t.Errorf("the fork is %s", fork)
	}
}

func TestAClusterExpires(t *testing.T) {
	t.Parallel()
	var ahead atomic.Int64
	h := startHost(t, func(o *Options) { o.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) } })
	admin := h.callerOf(h.Config())
	brief, extended := h.create("brief", ClusterSpec{TTL: &metav1.Duration{Duration: time.Hour}}), h.create("extended", ClusterSpec{TTL: &metav1.Duration{Duration: time.Hour}})
	admin.expect(200, "PATCH", ClustersPath+"/extended", `{"spec":{"ttl":"3h"}}`)
	ahead.Store(int64(2 * time.Hour))
	h.eventually("it was deleted", func() bool { code, _ := admin.try("GET", ClustersPath+"/brief", ""); return code == 404 })
	brief.expect(404, "GET", configMaps, "")
	extended.expect(200, "GET", configMaps, "")
	if h.directories() != 1 {
		t.Errorf("there are %d directories for one cluster", h.directories())
	}
}

func TestAChangedSpecIsInForceWhenTheWriteReturns(t *testing.T) {
	t.Parallel()
	h := startHost(t)
	red, admin := h.create("red", ClusterSpec{}), h.callerOf(h.Config())
	red.expect(201, "POST", configMaps, named("a"))
	admin.expect(200, "PATCH", ClustersPath+"/red", `{"spec":{"kubernetesVersion":"1.35"}}`)
	if version := red.expect(200, "GET", "/version", ""); !strings.Contains(version, `"minor": "35"`) {
		t.Errorf("the version is %s", version)
	}
	red.expect(200, "GET", configMaps+"/a", "")
	admin.expect(422, "PATCH", ClustersPath+"/red", `{"spec":{"kubernetesVersion":"1.34"}}`)
	admin.expect(422, "PATCH", ClustersPath+"/red", `{"spec":{"from":"red"}}`)
}

func TestABadNameOrSpecIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	h := startHost(t)
	for want, cluster := range map[string]*Cluster{
		"metadata.name":          clusterOf("a.b", ClusterSpec{}),
		"spec.kubernetesVersion": clusterOf("a", ClusterSpec{KubernetesVersion: "1.2"}),
		"spec.simulate":          clusterOf("a", ClusterSpec{Simulate: []string{"everything"}}),
		"spec.from: Not found":   clusterOf("a", ClusterSpec{From: "../pki"}),
		"spec.ttl":               clusterOf("a", ClusterSpec{TTL: &metav1.Duration{}}),
		"spec.limits.bytes":      clusterOf("a", ClusterSpec{Limits: Limits{Bytes: new(resource.MustParse("1Ti"))}}),
		"spec.limits.objects":    clusterOf("a", ClusterSpec{Limits: Limits{Objects: 3}}),
		"spec.limits.seats":      clusterOf("a", ClusterSpec{Limits: Limits{Seats: -1}}),
	} {
		if err := h.Create(t.Context(), cluster, nil); !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a 422 about %s", err, want)
		}
	}
}

func TestALostDatabaseIsNotTakenForANewCluster(t *testing.T) {
	t.Parallel()
	h := startHost(t)
	red := h.create("red", ClusterSpec{})
	h.must(h.Server.Close())
	h.must(os.RemoveAll(filepath.Join(h.options.Server.DataDir, "clusters")))
	h.start()
	red.at(h.URL()+"/clusters/red").expect(503, "GET", configMaps, "")
	h.eventually("the status says why", func() bool {
		status := h.status("red")
		return status.Phase == Broken && strings.Contains(status.Message, "missing")
	})
}
