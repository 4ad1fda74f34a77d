package etcd_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/test/harness"
)

var newFixture = flag.String("new-fixture", "", "make this `folder` of testdata, with what today's formats store")

// A fixture is a folder with a database and a backup, and this account of them. None is ever made anew or changed.
type fixture struct {
	Objects census
	// Records counts those of the database, history included.
	Records int
	// Forgotten is a version that has left the history. After Resume, the ConfigMap "brief" is made, changed and deleted.
	Forgotten, Resume string
}

// fixtureFlags keep the Events and the history for a century. The keys derive from their names.
func fixtureFlags(t *testing.T) []string {
	return []string{"--event-ttl=876000h", "--history-age=876000h", keysFlag(t,
		rule("secrets", provider("aescbc", "one")), rule("configmaps", provider("aesgcm", "one")), rule("*.batch", provider("secretbox", "one")))}
}

func countRecords(t *testing.T, dir string) (count int) {
	journal, err := bolt.Open(dir)
	harness.Must(t, err)
	defer journal.Close()
	harness.Must(t, journal.Replay(func(mvcc.Record) error { count++; return nil }))
	return count
}

func TestEveryFixtureOpensWhole(t *testing.T) {
	t.Parallel()
	if *newFixture != "" {
		makeFixture(t, filepath.Join("testdata", *newFixture))
	}
	folders, _ := filepath.Glob("testdata/format*")
	if !slices.Contains(folders, filepath.Join("testdata", "format1")) {
		t.Fatalf("the fixtures are %v", folders)
	}
	for _, folder := range folders {
		read := func(name string) []byte {
			content, err := os.ReadFile(filepath.Join(folder, name))
			harness.Must(t, err)
			return content
		}
		var want fixture
		harness.Must(t, json.Unmarshal(unpack(t, read("account.json.gz")), &want))
		dir := filepath.Dir(harness.File(t, bolt.FileName, unpack(t, read("keelson.db.gz"))))
		if got := countRecords(t, dir); got != want.Records {
			t.Errorf("%s has %d records, want %d", folder, got, want.Records)
		}
		r := start(t, inDir(dir), fixtureFlags(t)...)
		r.expectSamples(t, want.Objects)
		r.expectRelist(t, want.Forgotten)
		watcher, err := r.configMaps().Watch(t.Context(), metav1.ListOptions{ResourceVersion: want.Resume, TimeoutSeconds: new(int64(60))})
		harness.Must(t, err)
		r.create(t, "new")
		for _, kind := range []watch.EventType{watch.Added, watch.Modified, watch.Deleted} {
			expectEvent(t, watcher, kind, "brief")
		}
		expectEvent(t, watcher, watch.Added, "new")
		watcher.Stop()

		start(t, inDir(restore(t, read("cluster.backup"))), fixtureFlags(t)...).expectSamples(t, want.Objects)
	}
}

func makeFixture(t *testing.T, folder string) {
	harness.Must(t, os.Mkdir(folder, 0o755))
	dir, flags := t.TempDir(), fixtureFlags(t)
	r := start(t, inDir(dir), append(slices.Clip(flags), "--history-age=1ms")...)
	made := fixture{Forgotten: r.create(t, "early").ResourceVersion}
	r.touch(t, "/api/v1/namespaces/default/configmaps/early")
	harness.Eventually(t, func() error {
		if _, err := r.configMaps().List(t.Context(), metav1.ListOptions{ResourceVersion: made.Forgotten, ResourceVersionMatch: "Exact"}); err == nil {
			return errors.New("the history still has the first version")
		}
		return nil
	})
	harness.Must(t, r.Stop())

	r = start(t, inDir(dir), flags...)
	paths := append(r.fill(t), "/api/v1/namespaces/default/configmaps/early")
	r.createSecret(t, "s")
	made.Resume = r.expectSecret(t, "s").ResourceVersion
	r.create(t, "brief")
	r.label(t, "/api/v1/namespaces/default/configmaps/brief", `"yes"`)
	harness.Must(t, r.configMaps().Delete(t.Context(), "brief", metav1.DeleteOptions{}))
	made.Objects = r.settledCensus(t, paths)
	file, err := r.raw().Get().AbsPath(request.BackupRoute).DoRaw(t.Context())
	harness.Must(t, errors.Join(err, r.Stop()))
	made.Records = countRecords(t, dir)

	account, err := json.Marshal(made)
	harness.Must(t, errors.Join(err, os.WriteFile(filepath.Join(folder, "cluster.backup"), file, 0o644)))
	for name, content := range map[string][]byte{"account.json.gz": account, "keelson.db.gz": database(t, dir)} {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err := packer.Write(content)
		harness.Must(t, errors.Join(err, packer.Close()))
		harness.Must(t, os.WriteFile(filepath.Join(folder, name), packed.Bytes(), 0o644))
	}
}
