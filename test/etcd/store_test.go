package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/storage/etcd"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/mvcc/mvcctest"
	"github.com/keelson/keelson/test/harness"
)

// verbatim stores the contract's bytes as they are.
type verbatim struct{}

func (verbatim) Locate(path string) (string, string, bool) { return strings.Cut(path, "/") }

func (verbatim) Read(_ context.Context, _, _ string, value []byte) ([]byte, mvcc.Header, error) {
	return value, mvcc.Header{}, nil
}

func (verbatim) Write(_ context.Context, _, _ string, data []byte) ([]byte, string, error) {
	return data, "", nil
}

func TestContract(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size, " members"), func(t *testing.T) {
			var urls []string
			for _, m := range startEtcd(t, size) {
				urls = append(urls, m.url())
			}
			runContract(t, urls, uint64(size), 500)
		})
	}
}

func runContract(t *testing.T, urls []string, seed uint64, operations int) {
	// Not Durable, which is about history too: a replica's begins when it starts.
	mvcctest.Run(t, mvcctest.Subject{Open: func(t *testing.T, options mvcc.Options) *mvcc.Store {
		remote, err := etcd.Connect(t.Context(), etcd.Config{Servers: urls, Prefix: "/contract", Format: verbatim{}, Logger: slog.Default(), Now: time.Now})
		harness.Must(t, err)
		options.Remote = remote
		s, err := mvcc.Open(options)
		harness.Must(t, err)
		return s
	}}, seed, operations)
}

// flag: etcd-servers etcd-cafile etcd-certfile etcd-keyfile etcd-prefix
func TestTLSAndPrefix(t *testing.T) {
	t.Parallel()
	authority, err := pki.NewCA("etcd")
	harness.Must(t, err)
	serving, err := authority.IssueServer("127.0.0.1")
	harness.Must(t, err)
	client, err := authority.IssueClient("keelson")
	harness.Must(t, err)
	ca := harness.File(t, "ca.crt", authority.CertPEM)
	m := startEtcd(t, 1, func(c *embed.Config) {
		c.ListenClientUrls[0].Scheme, c.ClientTLSInfo.ClientCertAuth, c.ClientTLSInfo.TrustedCAFile = "https", true, ca
		c.ClientTLSInfo.CertFile, c.ClientTLSInfo.KeyFile = harness.File(t, "crt", serving.CertPEM), harness.File(t, "key", serving.KeyPEM)
	})[0]
	untrusting := append(onEtcd("https://"+m.address()),
		"--etcd-certfile="+harness.File(t, "crt", client.CertPEM), "--etcd-keyfile="+harness.File(t, "key", client.KeyPEM))

	one, other := start(t, untrusting, "--etcd-cafile="+ca, "--etcd-prefix=/one"), start(t, untrusting, "--etcd-cafile="+ca, "--etcd-prefix=one-more/")
	one.create(t, "a")
	other.create(t, "b")
	if m.value(t, "/one/configmaps/default/a") == "" || m.value(t, "/one-more/configmaps/default/b") == "" {
		t.Error("the objects are not under their prefixes")
	}
	if _, err := one.configMaps().Get(t.Context(), "b", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("an object under another prefix gave %v", err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	if _, err := harness.TryStart(ctx, t, untrusting...); !mentions(err, "certificate", "--etcd-") {
		t.Errorf("a start that does not trust etcd gave %v", err)
	}
}

// flag: etcd-compaction-interval
func TestCompaction(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	b := start(t, onEtcd(m.url()), "--etcd-compaction-interval=0")
	first := b.create(t, "first")
	watcher, err := b.configMaps().Watch(t.Context(), metav1.ListOptions{ResourceVersion: first.ResourceVersion})
	harness.Must(t, err)
	defer watcher.Stop()
	// As if another server had been taking its turns.
	m.put(t, "compact_rev_key", "1")
	a := start(t, onEtcd(m.url()), "--etcd-compaction-interval=2s")
	revision, _ := strconv.ParseInt(first.ResourceVersion, 10, 64)
	harness.Eventually(t, func() error {
		if _, err := m.direct.Get(t.Context(), "any", clientv3.WithRev(revision)); !errors.Is(err, rpctypes.ErrCompacted) {
			return fmt.Errorf("reading an old revision gives %w", err)
		}
		return nil
	})
	if noted, err := strconv.ParseInt(m.value(t, "compact_rev_key"), 10, 64); err != nil || noted <= revision {
		t.Errorf("compact_rev_key holds %d, %v, after compacting past %d", noted, err, revision)
	}
	a.create(t, "second")
	expectEvent(t, watcher, watch.Added, "second")
}

func expectEvent(t *testing.T, watcher watch.Interface, kind watch.EventType, name string) {
	t.Helper()
	event := <-watcher.ResultChan()
	if got, _ := event.Object.(*corev1.ConfigMap); event.Type != kind || got == nil || got.Name != name {
		t.Fatalf("the watch gave %s %v, want %s %s", event.Type, event.Object, kind, name)
	}
}

// flag: event-ttl
func TestEventsExpire(t *testing.T) {
	t.Parallel()
	events := start(t, onEtcd(startEtcd(t, 1)[0].url()), "--event-ttl=2s").CoreV1().Events("default")
	_, err := events.Create(t.Context(), &corev1.Event{ObjectMeta: named("brief")}, metav1.CreateOptions{})
	harness.Must(t, err)
	harness.Eventually(t, func() error {
		if _, err := events.Get(t.Context(), "brief", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the Event gives %w", err)
		}
		return nil
	})
}

func TestUnreadableObjectIsReportedAndKept(t *testing.T) {
	t.Parallel()
	m, ctx := startEtcd(t, 1)[0], t.Context()
	bad := map[string]string{"early": "k8s\x00\xff\xff", "late": "no object", "empty": "", "other": `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"other"}}`}
	const folder = "/registry/configmaps/default/"
	m.put(t, folder+"early", bad["early"])
	r := start(t, onEtcd(m.url()))
	maps := r.configMaps()
	watcher, err := maps.Watch(ctx, metav1.ListOptions{ResourceVersion: r.create(t, "good").ResourceVersion})
	harness.Must(t, err)
	defer watcher.Stop()

	for name, value := range bad {
		revision := m.put(t, folder+name, value)
		object, errs := &corev1.ConfigMap{ObjectMeta: named(name)}, map[string]error{}
		_, errs["get"] = maps.Get(ctx, name, metav1.GetOptions{})
		_, errs["update"] = maps.Update(ctx, object, metav1.UpdateOptions{})
		_, errs["apply"] = maps.Patch(ctx, name, types.ApplyPatchType, []byte("{apiVersion: v1, kind: ConfigMap}"), metav1.PatchOptions{FieldManager: "test"})
		errs["delete"] = maps.Delete(ctx, name, metav1.DeleteOptions{})
		for verb, err := range errs {
			if !apierrors.IsInternalError(err) || !mentions(err, folder+name) {
				t.Errorf("%s of %s gave %v", verb, name, err)
			}
		}
		if _, err := maps.Create(ctx, object, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			t.Errorf("create of %s gave %v", name, err)
		}
		if err := maps.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "a=b"}); !mentions(err, folder) {
			t.Errorf("deletecollection gave %v", err)
		}
		if kept, err := m.direct.Get(ctx, folder+name); err != nil || len(kept.Kvs) != 1 || kept.Kvs[0].ModRevision != revision {
			t.Errorf("%s is now %v, %v", name, kept, err)
		}
	}
	if _, err := maps.List(ctx, metav1.ListOptions{LabelSelector: "a=b"}); !mentions(err, folder) {
		t.Errorf("a list gave %v", err)
	}
	if event := <-watcher.ResultChan(); event.Type != watch.Error || !mentions(apierrors.FromObject(event.Object), folder) {
		t.Errorf("the watch gave %s %v", event.Type, event.Object)
	}

	for name := range bad {
		_, err := m.direct.Delete(ctx, folder+name)
		harness.Must(t, err)
	}
	if list, err := maps.List(ctx, metav1.ListOptions{}); err != nil || len(list.Items) != 1 {
		t.Errorf("once they are removed, a list gives %v, %v", list, err)
	}
}

func TestServerKeepsItsOwnUnreadableObjects(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	keys := []string{
		"namespaces/kube-public", "clusterroles/admin", "flowschemas/exempt", "priorityclasses/system-node-critical",
		"services/specs/default/kubernetes", "ranges/servicenodeports", "apiregistration.k8s.io/apiservices/v1.apps",
		"apiextensions.k8s.io/customresourcedefinitions/pandas.example.com", "validatingwebhookconfigurations/guard",
	}
	const value = "k8s:enc:aesgcm:v1:lost:..."
	for _, key := range keys {
		m.put(t, "/registry/"+key, value)
	}
	r := start(t, onEtcd(m.url()))
	if _, err := r.configMaps().Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("a")}, metav1.CreateOptions{}); !mentions(err, `key "lost"`) {
		t.Errorf("a write that an unreadable webhook may guard gave %v", err)
	}
	harness.Must(t, r.Stop())
	for _, key := range keys {
		if got := m.value(t, "/registry/"+key); got != value {
			t.Errorf("%s now holds %q", key, got)
		}
	}
}

func TestEtcdAway(t *testing.T) {
	t.Parallel()
	m, ctx := startEtcd(t, 1)[0], t.Context()
	route := newLink(t, m.address())
	cut, other := start(t, onEtcd("http://"+route.address)), start(t, onEtcd(m.url()))
	watcher, err := cut.configMaps().Watch(ctx, metav1.ListOptions{ResourceVersion: cut.create(t, "before").ResourceVersion})
	harness.Must(t, err)
	defer watcher.Stop()

	route.setDown(true)
	other.create(t, "meanwhile")
	var requests sync.WaitGroup
	requests.Go(func() {
		if _, err := cut.configMaps().Get(ctx, "meanwhile", metav1.GetOptions{}); !apierrors.IsServiceUnavailable(err) || !mentions(err, "etcd", route.address) {
			t.Errorf("a read gave %v", err)
		}
	})
	requests.Go(func() {
		if _, err := cut.configMaps().Create(ctx, &corev1.ConfigMap{ObjectMeta: named("refused")}, metav1.CreateOptions{}); !apierrors.IsServiceUnavailable(err) {
			t.Errorf("a write gave %v", err)
		}
	})
	if body, err := cut.probe(t, "/readyz"); err == nil || !strings.Contains(body, "[-]etcd failed: the store is unavailable: etcd at") {
		t.Errorf("/readyz gave %s, %v", body, err)
	}
	if _, err := cut.configMaps().Get(ctx, "before", metav1.GetOptions{ResourceVersion: "0"}); err != nil {
		t.Errorf("a read that may be stale gave %v", err)
	}
	requests.Wait()
	route.setDown(false)
	cut.awaitReady(t)
	expectEvent(t, watcher, watch.Added, "meanwhile")

	route.setDown(true)
	harness.Must(t, other.configMaps().Delete(ctx, "before", metav1.DeleteOptions{}))
	other.create(t, "unseen")
	_, err = m.direct.Compact(ctx, m.put(t, "elsewhere", ""), clientv3.WithCompactPhysical())
	harness.Must(t, err)
	route.setDown(false)
	cut.awaitReady(t)
	if event := <-watcher.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		t.Errorf("after etcd compacted past it, the watch gave %s %v", event.Type, event.Object)
	}
	cut.create(t, "writable")
	list, err := cut.configMaps().List(ctx, metav1.ListOptions{})
	harness.Must(t, err)
	if got := namesOf(list); got != "meanwhile unseen writable" {
		t.Errorf("the server has %s", got)
	}
}

func namesOf(list *corev1.ConfigMapList) string {
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	return strings.Join(names, " ")
}
