package etcd_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/backup"
	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/migrate"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/test/harness"
)

func inDir(dir string) []string { return []string{"--storage-backend=embedded", "--data-dir=" + dir} }

func silent(string, int, int) {}

func moving(dir, url, keys string) migrate.Options {
	cfg := config.APIServerDefaults()
	cfg.DataDir, cfg.Etcd.Servers, cfg.Encryption.File = dir, []string{url}, strings.TrimPrefix(keys, flagName)
	options := controlplane.Migration(cfg)
	options.Progress = silent
	return options
}

func database(t *testing.T, dir string) []byte {
	data, err := os.ReadFile(filepath.Join(dir, bolt.FileName))
	harness.Must(t, err)
	return data
}

// A census is some objects by their paths, without their versions.
type census map[string]map[string]any

// census leaves out the status of the APIService, which each server finds out anew.
func (r replica) census(t *testing.T, paths []string) census {
	c := census{}
	for _, path := range paths {
		c[path], _ = r.object(t, path)
		if c[path]["kind"] == "APIService" {
			delete(c[path], "status")
			delete(c[path]["metadata"].(map[string]any), "managedFields")
		}
	}
	return c
}

// settledCensus waits for the server's controllers to have done with the samples.
func (r replica) settledCensus(t *testing.T, paths []string) (c census) {
	harness.Eventually(t, func() error {
		former := c
		time.Sleep(200 * time.Millisecond)
		c = r.census(t, paths)
		if !cmp.Equal(former, c) {
			return errors.New("the objects still change")
		}
		return nil
	})
	return c
}

// expectSamples also expects what the objects alone do not show: their headers, and the ports that they hold.
func (r replica) expectSamples(t *testing.T, want census) {
	t.Helper()
	for path := range want {
		if difference := cmp.Diff(want[path], r.census(t, []string{path})[path]); difference != "" {
			t.Errorf("%s (-before +after):\n%s", path, difference)
		}
	}
	r.expectSecret(t, "s")
	for age, want := range map[string]int{"2": 1, "3": 0} {
		body, err := r.raw().Get().AbsPath("/apis/example.com/v1/pandas").Param("fieldSelector", "spec.age="+age).DoRaw(t.Context())
		if err != nil || bytes.Count(body, []byte(`"kind":"Panda"`)) != want {
			t.Errorf("the pandas of age %s are %s, %v", age, body, err)
		}
	}
	rival := &corev1.Service{ObjectMeta: named("rival"), Spec: corev1.ServiceSpec{Type: "NodePort", Ports: []corev1.ServicePort{{Port: 80, NodePort: 30080}}}}
	if _, err := r.CoreV1().Services("default").Create(t.Context(), rival, metav1.CreateOptions{DryRun: []string{"All"}}); !mentions(err, "already allocated") {
		t.Errorf("a second Service on a node port gave %v", err)
	}
}

func (r replica) expectRelist(t *testing.T, version string) {
	t.Helper()
	watcher, err := r.configMaps().Watch(t.Context(), metav1.ListOptions{ResourceVersion: version, TimeoutSeconds: new(int64(10))})
	if err == nil {
		defer watcher.Stop()
		err = apierrors.FromObject((<-watcher.ResultChan()).Object)
	}
	if !apierrors.IsResourceExpired(err) {
		t.Errorf("a watch from %s gave %v", version, err)
	}
}

// expectEventLife expects the stored Events to expire in about the given time.
func expectEventLife(t *testing.T, dir string, life time.Duration) {
	t.Helper()
	journal, err := bolt.Open(dir)
	harness.Must(t, err)
	defer journal.Close()
	events := 0
	harness.Must(t, journal.Replay(func(record mvcc.Record) error {
		if left := time.Until(time.Unix(0, record.Entry.Expires)); record.Collection == "events" && (left-life).Abs() < life/4 {
			events++
		} else if record.Entry.Expires != 0 {
			t.Errorf("%s/%s expires in %s", record.Collection, record.Entry.Key, left)
		}
		return nil
	}))
	if events != 2 {
		t.Errorf("%d Events expire in about %s, want 2", events, life)
	}
}

func TestMigrateEveryKindToEtcdAndBack(t *testing.T) {
	t.Parallel()
	m, keys, first, second := startEtcd(t, 1)[0], keysFlag(t, everyProvider(t)...), t.TempDir(), t.TempDir()
	r := start(t, inDir(first), keys, "--event-ttl=10h")
	paths := r.fill(t)
	r.createSecret(t, "s")
	want := r.settledCensus(t, paths)
	for range 30 {
		r.touch(t, "/api/v1/namespaces/default") // so that there are more revisions than objects
	}
	seen := r.create(t, "last").ResourceVersion
	harness.Must(t, r.Stop())

	source := database(t, first)
	there, err := migrate.ToEtcd(t.Context(), moving(first, m.url(), keys))
	harness.Must(t, err)
	if stored, err := m.direct.Get(t.Context(), "/registry/", clientv3.WithPrefix()); err != nil || len(stored.Kvs) != there.Objects || len(there.Encrypted) != 4 {
		t.Errorf("the result is %+v, and etcd has %v, %v", there, stored.Count, err)
	}
	if value := m.value(t, "/registry/secrets/default/s"); !strings.HasPrefix(value, "k8s:enc:aescbc:v1:one:") || !bytes.Equal(source, database(t, first)) {
		t.Errorf("the source has changed, or etcd holds %q", value)
	}
	if os.Getenv(harness.ReferenceVariable) != "" {
		apart := startEtcd(t, 1)[0]
		_, err := migrate.ToEtcd(t.Context(), moving(first, apart.url(), keys))
		harness.Must(t, err)
		clientOf(harness.StartReferenceOn(t, apart.url(), keys)).expectSamples(t, want)
	}
	r = start(t, onEtcd(m.url()), keys)
	r.expectSamples(t, want)
	r.expectRelist(t, seen)
	seen = r.create(t, "later").ResourceVersion
	harness.Must(t, r.Stop())

	back, err := migrate.ToEmbedded(t.Context(), moving(second, m.url(), keys))
	harness.Must(t, err)
	if back.Objects <= there.Objects || bytes.Contains(database(t, second), []byte(password)) {
		t.Errorf("the Secret is in the clear, or %d objects came back of %d and one", back.Objects, there.Objects)
	}
	expectEventLife(t, second, 10*time.Hour)
	r = start(t, inDir(second), keys)
	r.expectSamples(t, want)
	r.expectRelist(t, seen)
	if next := r.create(t, "next").ResourceVersion; number(next) <= number(seen) {
		t.Errorf("version %s follows %s", next, seen)
	}
}

// stopped returns a data directory with the Secret "s", and the flag of its keys.
func stopped(t *testing.T) (dir, keys string) {
	dir, keys = t.TempDir(), keysFlag(t, rule("secrets", provider("aesgcm", "one")))
	r := start(t, inDir(dir), keys)
	r.createSecret(t, "s")
	harness.Must(t, r.Stop())
	return dir, keys
}

func (m *member) revision(t *testing.T) int64 {
	response, err := m.direct.Get(t.Context(), "any")
	harness.Must(t, err)
	return response.Header.Revision
}

func TestMigrateToEtcdRefusesAndLosesNothing(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	dir, keys := stopped(t)
	o := moving(dir, m.url(), keys)
	refused := func(o migrate.Options, want ...string) {
		t.Helper()
		before := m.revision(t)
		if _, err := migrate.ToEtcd(t.Context(), o); !mentions(err, want...) || m.revision(t) != before {
			t.Errorf("got %v after %d writes, want %q and none", err, m.revision(t)-before, want)
		}
	}
	refused(moving(t.TempDir(), m.url(), keys), "no database", "--data-dir")
	refused(moving(dir, m.url(), ""), `aesgcm key "one"`, "--encryption-provider-config")
	running, err := bolt.Open(dir)
	harness.Must(t, err)
	refused(o, "locked by another keelson")
	harness.Must(t, running.Close())
	m.put(t, "/registry/pods/default/theirs", "theirs")
	m.put(t, "/registry-other", "theirs")
	refused(o, "is not empty", "--overwrite")
	o.Overwrite = true
	m.put(t, peerKey, "")
	refused(o, "a server is still using etcd")
	_, err = m.direct.Delete(t.Context(), peerKey)
	harness.Must(t, err)

	ctx, interrupt := context.WithCancel(t.Context())
	o.Progress = func(step string, done, _ int) {
		if step == "writing to etcd" && done == 10 {
			interrupt()
		}
	}
	if _, err := migrate.ToEtcd(ctx, o); !mentions(err, "did not finish") {
		t.Errorf("an interrupted migration gave %v", err)
	}
	if _, err := harness.TryStart(t.Context(), t, append(onEtcd(m.url()), keys)...); !mentions(err, "did not finish", "--overwrite") {
		t.Errorf("a start on half of the objects gave %v", err)
	}
	if _, err := migrate.ToEmbedded(t.Context(), moving(t.TempDir(), m.url(), keys)); !mentions(err, "did not finish") {
		t.Errorf("a migration of half of the objects gave %v", err)
	}
	o.Progress = func(step string, done, total int) {
		if step == "writing to etcd" && done == total {
			m.put(t, "/registry/secrets/default/s", "changed")
		}
	}
	if _, err := migrate.ToEtcd(t.Context(), o); !mentions(err, "has changed /registry/secrets/default/s") {
		t.Errorf("a migration that does not read back gave %v", err)
	}

	// While keys are being retired, new writes are in the clear. Copies are not.
	o.Open, o.Progress = moving(o.DataDir, m.url(), harness.File(t, "keys.yaml", keysFile(rule("secrets", identity, provider("aesgcm", "one"))))).Open, silent
	_, err = migrate.ToEtcd(t.Context(), o)
	harness.Must(t, err)
	if m.value(t, "/registry/pods/default/theirs") != "" || m.value(t, "/registry-other") != "theirs" {
		t.Error("--overwrite did not delete just what was under the prefix")
	}
	start(t, onEtcd(m.url()), keys).expectSecret(t, "s")
}

func TestMigrateToEmbeddedRefusesAndLosesNothing(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	taken, keys := stopped(t)
	dir := filepath.Join(t.TempDir(), "new")
	o := moving(dir, m.url(), keys)
	refused := func(o migrate.Options, want ...string) {
		t.Helper()
		_, err := migrate.ToEmbedded(t.Context(), o)
		if _, made := os.Stat(dir); !mentions(err, want...) || made == nil {
			t.Fatalf("got %v, want %q and no directory", err, want)
		}
	}
	refused(o, "no objects under /registry")
	r := start(t, onEtcd(m.url()), append(slices.Clip(announcing), keys)...)
	r.createSecret(t, "s")
	r.create(t, "doomed")
	harness.Eventually(t, func() error {
		if m.value(t, peerKey) == "" {
			return fmt.Errorf("there is no %s", peerKey)
		}
		return nil
	})
	refused(o, "a server is still using etcd")
	harness.Must(t, r.Stop())
	refused(moving(taken, m.url(), keys), "already has its own keelson.db", "--overwrite")
	refused(moving(dir, m.url(), ""), "/registry/secrets/default/s", `aesgcm key "one"`)
	m.put(t, "/registry/podsecuritypolicy/old", "k8s\x00")
	m.put(t, "/registry/wardle.example.com/flunders/default/a", "k8s\x00")
	refused(o, "podsecuritypolicy (1), wardle.example.com/flunders (1)", "--skip-unknown")
	o.SkipUnknown = true

	const doomed, twin = "/registry/configmaps/default/doomed", "/registry/configmaps/default/twin"
	value := m.value(t, doomed)
	for _, meanwhile := range []clientv3.Op{clientv3.OpPut(doomed, value), clientv3.OpDelete(doomed)} {
		o.Progress = func(step string, done, _ int) {
			if step == "writing" && done == 1 {
				_, err := m.direct.Do(t.Context(), meanwhile)
				harness.Must(t, err)
			}
		}
		refused(o, "a server is still using etcd", doomed)
	}

	_, err := m.direct.Txn(t.Context()).Then(clientv3.OpPut(doomed, value), clientv3.OpPut(twin, value)).Commit()
	harness.Must(t, err)
	o.Progress = silent
	result, err := migrate.ToEmbedded(t.Context(), o)
	if err != nil || !strings.Contains(result.Skipped, "flunders") {
		t.Fatalf("got %+v, %v", result, err)
	}
	r = start(t, inDir(dir), keys)
	r.expectSecret(t, "s")
	if list, err := r.configMaps().List(t.Context(), metav1.ListOptions{}); err != nil || len(list.Items) != 2 || list.Items[0].ResourceVersion == list.Items[1].ResourceVersion {
		t.Errorf("the two objects of one transaction are %v, %v", list, err)
	}
}

func TestMigrateNamesAnEtcdThatIsAway(t *testing.T) {
	t.Parallel()
	route := newLink(t, "")
	route.setDown(true)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := migrate.ToEmbedded(ctx, moving(t.TempDir(), "http://"+route.address, "")); !mentions(err, route.address, "--etcd-servers") {
		t.Errorf("got %v", err)
	}
}

func restore(t *testing.T, file []byte) (dir string) {
	reader, err := backup.NewReader(bytes.NewReader(file))
	harness.Must(t, err)
	target := backup.Target{Dir: t.TempDir(), Progress: silent}
	_, err = target.Fill(t.Context(), reader.Manifest, reader.Records(), backup.Ahead(reader.Revision, time.Now()))
	harness.Must(t, err)
	return target.Dir
}

func TestBackupFromEtcdGoesBackToEtcd(t *testing.T) {
	t.Parallel()
	m, keys := startEtcd(t, 1)[0], keysFlag(t, everyProvider(t)...)
	r := start(t, onEtcd(m.url()), keys, "--event-ttl=10h")
	paths := r.fill(t)
	r.createSecret(t, "s")
	want := r.settledCensus(t, paths)
	file, err := r.raw().Get().AbsPath(request.BackupRoute).DoRaw(t.Context())
	harness.Must(t, err)
	_, packed, _ := bytes.Cut(file, []byte("\n"))
	if content := unpack(t, packed); bytes.Contains(content, []byte(password)) || !bytes.Contains(content, []byte("k8s:enc:aescbc:v1:one:")) {
		t.Error("the backup has the Secret in the clear, or not at all")
	}
	seen := r.create(t, "lost").ResourceVersion
	m.put(t, "/registry/configmaps/default/bad", "no object")
	if body, err := r.raw().Get().AbsPath(request.BackupRoute).DoRaw(t.Context()); err == nil || !bytes.Contains(body, []byte("configmaps/default/bad")) {
		t.Errorf("with an object that cannot be read, a backup gave %v", err)
	}
	harness.Must(t, r.Stop())

	dir := restore(t, file)
	expectEventLife(t, dir, 10*time.Hour)
	r = start(t, inDir(dir), keys)
	r.expectSamples(t, want)
	r.expectRelist(t, seen)
	harness.Must(t, r.Stop())

	o := moving(dir, m.url(), keys)
	o.Overwrite = true
	if _, err := migrate.ToEtcd(t.Context(), o); !mentions(err, "--bump-revision", "--allow-lower-versions") || m.value(t, "/registry/configmaps/default/lost") == "" {
		t.Errorf("an etcd that is far behind gave %v", err)
	}
	o.LowerVersions = true
	_, err = migrate.ToEtcd(t.Context(), o)
	harness.Must(t, err)
	start(t, onEtcd(m.url()), keys).expectSamples(t, want)
}

func unpack(t *testing.T, packed []byte) []byte {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	harness.Must(t, err)
	content, err := io.ReadAll(unpacker)
	harness.Must(t, err)
	return content
}
