package etcd_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/migrate"
	"github.com/keelson/keelson/test/harness"
)

const (
	statefulSets = "/apis/apps/v1/namespaces/default/statefulsets"
	slicesPath   = "/apis/resource.k8s.io/v1/resourceslices"
	driversPath  = "/apis/storage.k8s.io/v1/csidrivers"
	rulesPath    = "/apis/resource.k8s.io/v1/devicetaintrules"

	statefulSet = `{"metadata":{"name":"a"},"spec":{"selector":{"matchLabels":{"a":"a"}},
		"template":{"metadata":{"labels":{"a":"a"}},"spec":{"containers":[{"name":"a","image":"a"}]}}}}`
	resourceSlice = `{"metadata":{"name":"a"},"spec":{"driver":"a.test","allNodes":true,"pool":{"name":"p","resourceSliceCount":1}}}`
	newerDriver   = `{"metadata":{"name":"a"},"spec":{"tokenRequests":[{"audience":"a"}],"serviceAccountTokenInSecrets":true}}`
	taintRule     = `{"metadata":{"name":"a"},"spec":{"taint":{"key":"k","effect":"NoSchedule"}}}`
)

func at(release string) string { return "--kubernetes-version=" + release }

func (r replica) post(t *testing.T, path, object string) {
	t.Helper()
	harness.Must(t, r.raw().Post().AbsPath(path).Body([]byte(object)).Do(t.Context()).Error())
}

func (r replica) remove(t *testing.T, path string) {
	t.Helper()
	harness.Must(t, r.raw().Delete().AbsPath(path).Do(t.Context()).Error())
}

// expectText requires that the response to a GET has a text.
func (r replica) expectText(t *testing.T, url, text string) {
	t.Helper()
	if body, err := r.raw().Get().RequestURI(url).DoRaw(t.Context()); !strings.Contains(string(body), text) {
		t.Errorf("%s lacks %s (%v): %.1000s", url, text, err, body)
	}
}

func TestADataDirectoryGoesUpInPlace(t *testing.T) {
	t.Parallel()
	dir, keys := inDir(t.TempDir()), keysFlag(t, rule("*.*", provider("aesgcm", "one")))
	r := start(t, dir, keys)
	r.post(t, statefulSets, statefulSet)
	r.post(t, slicesPath, resourceSlice)
	_, version := r.object(t, statefulSets+"/a")
	before := r.create(t, "before").ResourceVersion
	r.create(t, "after")
	harness.Must(t, r.Stop())

	// The second start names no release.
	for _, flags := range [][]string{{keys, at("1.37")}, {keys}} {
		r = start(t, dir, flags...)
		r.expectText(t, "/version", `"minor": "37"`)
		r.expectText(t, statefulSets, `"maxUnavailable":1`)
		r.expectText(t, statefulSets+"/a", `"resourceVersion":"`+version+`"`)
		r.expectText(t, slicesPath+"?fieldSelector=spec.pool.name%3Dp", `"name":"a"`)
		watcher, err := r.configMaps().Watch(t.Context(), metav1.ListOptions{ResourceVersion: before})
		harness.Must(t, err)
		expectEvent(t, watcher, watch.Added, "after")
		watcher.Stop()
		harness.Eventually(t, func() error {
			role, err := r.RbacV1().ClusterRoles().Get(t.Context(), "system:kube-scheduler", metav1.GetOptions{})
			if err == nil && !strings.Contains(role.String(), "resourceclaims/binding") {
				return errors.New("the scheduler's role lacks the new release's rule")
			}
			return err
		})
		harness.Must(t, r.Stop())
	}
}

func TestADataDirectoryGoesDownOnlyIfNothingIsLost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := start(t, inDir(dir), at("1.37"))
	before := r.create(t, "kept").ResourceVersion
	r.post(t, driversPath, newerDriver)
	r.post(t, rulesPath, taintRule)
	harness.Must(t, r.Stop())

	file := database(t, dir)
	_, err := harness.TryStart(t.Context(), t, append(inDir(dir), at("1.34"))...)
	if !mentions(err, "Kubernetes 1.37, and 1.34 would lose", `the field serviceAccountTokenInSecrets of CSIDriver ("a")`, `the kind DeviceTaintRule ("a")`) {
		t.Errorf("going down gave %v", err)
	}
	if !bytes.Equal(database(t, dir), file) {
		t.Error("the refusal changed the database")
	}

	r = start(t, inDir(dir))
	r.remove(t, driversPath+"/a")
	r.remove(t, rulesPath+"/a")
	harness.Must(t, r.Stop())
	for _, flags := range [][]string{{at("1.34")}, nil} {
		r = start(t, inDir(dir), flags...)
		r.expectText(t, "/version", `"minor": "34"`)
		r.expectText(t, "/api/v1/namespaces/default/configmaps", `"name":"kept"`)
		r.expectRelist(t, before)
		harness.Eventually(t, func() error {
			body, err := r.probe(t, "/apis/apiregistration.k8s.io/v1/apiservices")
			if strings.Contains(body, "storagemigration") {
				return errors.New("the later release's APIService is still there")
			}
			return err
		})
		harness.Must(t, r.Stop())
	}
}

func TestTheReleasedFormatOpensAtEveryLevel(t *testing.T) {
	t.Parallel()
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join("testdata", "format1", name))
		harness.Must(t, err)
		return content
	}
	var want fixture
	harness.Must(t, json.Unmarshal(unpack(t, read("account.json.gz")), &want))
	for _, release := range level.Releases() {
		for _, dir := range []string{filepath.Dir(harness.File(t, bolt.FileName, unpack(t, read("keelson.db.gz")))), restore(t, read("cluster.backup"))} {
			r := start(t, inDir(dir), append(fixtureFlags(t), at(release.String()))...)
			r.expectText(t, "/version", fmt.Sprintf(`"minor": "%d"`, release))
			for path := range want.Objects {
				r.object(t, path)
			}
			harness.Must(t, r.Stop())
			// Back at the release that wrote them, the objects are exactly as they were.
			start(t, inDir(dir), append(fixtureFlags(t), at("1.34"))...).expectSamples(t, want.Objects)
		}
	}
}

func TestABackupAndAMigrationKeepTheLevel(t *testing.T) {
	t.Parallel()
	r := start(t, nil, at("1.35"))
	r.post(t, driversPath, newerDriver)
	file, err := r.raw().Get().AbsPath(request.BackupRoute).DoRaw(t.Context())
	harness.Must(t, err)
	if !bytes.HasPrefix(file, []byte("keelson backup 2\n")) {
		t.Errorf("a keelson that knows only 1.34 would take the backup, which begins %.20q", file)
	}
	dir, m := restore(t, file), startEtcd(t, 1)[0]
	r = start(t, inDir(dir))
	r.expectText(t, "/version", `"minor": "35"`)
	harness.Must(t, r.Stop())

	out := moving(dir, m.url(), "")
	out.LowerVersions = true
	_, err = migrate.ToEtcd(t.Context(), out)
	harness.Must(t, err)
	back := t.TempDir()
	if _, err := migrate.ToEmbedded(t.Context(), moving(back, m.url(), "")); !mentions(err, "serviceAccountTokenInSecrets", "--kubernetes-version") {
		t.Errorf("a migration at 1.34 gave %v", err)
	}
	cfg := config.APIServerDefaults()
	cfg.DataDir, cfg.Etcd.Servers, cfg.Level.Release = back, []string{m.url()}, 35
	in := controlplane.Migration(cfg)
	in.Progress = silent
	_, err = migrate.ToEmbedded(t.Context(), in)
	harness.Must(t, err)
	start(t, inDir(back)).expectText(t, driversPath+"/a", `"serviceAccountTokenInSecrets":true`)
}

func TestReplicasOneLevelApartShareEtcd(t *testing.T) {
	t.Parallel()
	const policy = `{"metadata":{"name":"a"},"spec":{"reinvocationPolicy":"Never","mutations":[{"patchType":"JSONPatch","jsonPatch":{"expression":"[JSONPatch{op: 'remove', path: '/a'}]"}}],
		"matchConstraints":{"resourceRules":[{"apiGroups":["a"],"apiVersions":["v1"],"resources":["a"],"operations":["CREATE"]}]}}}`
	for _, c := range []struct{ older, newer, path, object, was, is string }{
		{"1.34", "1.35", slicesPath, resourceSlice, "resource.k8s.io/v1beta2", "resource.k8s.io/v1"},
		{"1.35", "1.36", "/apis/storage.k8s.io/v1/volumeattributesclasses", `{"metadata":{"name":"a"},"driverName":"a","parameters":{"a":"a"}}`, "storage.k8s.io/v1beta1", "storage.k8s.io/v1"},
		{"1.36", "1.37", "/apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicies", policy, "admissionregistration.k8s.io/v1beta1", "admissionregistration.k8s.io/v1"},
	} {
		m := startEtcd(t, 1)[0]
		older, newer := start(t, onEtcd(m.url()), at(c.older)), start(t, onEtcd(m.url()), at(c.newer))
		expectStoredAs := func(want string) {
			t.Helper()
			kind, _, err := codec.OpenEnvelope([]byte(m.value(t, "/registry/"+path.Base(c.path)+"/a")))
			if err != nil || kind.APIVersion != want {
				t.Errorf("between %s and %s, etcd has %s (%v), want %s", c.older, c.newer, kind.APIVersion, err, want)
			}
		}
		older.post(t, c.path, c.object)
		expectStoredAs(c.was)
		newer.label(t, c.path+"/a", `"newer"`)
		expectStoredAs(c.is)
		older.expectText(t, c.path+"/a", `"newer"`)
		older.label(t, c.path+"/a", `"older"`)
		expectStoredAs(c.was)
		newer.expectText(t, c.path+"/a", `"older"`)

		// A replica of the older release that restarts must not take the newer one's groups from it.
		harness.Must(t, older.Stop())
		older = start(t, onEtcd(m.url()), at(c.older))
		for _, r := range []replica{older, newer} {
			r.awaitReady(t)
			_, _, err := r.Discovery().ServerGroupsAndResources()
			harness.Must(t, err)
		}
		if c.newer == "1.37" {
			newer.expectText(t, "/apis", "storagemigration.k8s.io/v1")
		}
	}
}

// switched: AllowUnsafeMalformedObjectDeletion
func TestAnUnreadableObjectCanBeDeleted(t *testing.T) {
	t.Parallel()
	const key = "/registry/configmaps/default/broken"
	m := startEtcd(t, 1)[0]
	r := start(t, onEtcd(m.url()), at("1.37"))
	r.create(t, "sound")
	m.put(t, key, "k8s\x00 not protobuf")
	unsafe := metav1.DeleteOptions{IgnoreStoreReadErrorWithClusterBreakingPotential: new(true)}
	dry := unsafe
	dry.DryRun = []string{metav1.DryRunAll}
	if err := r.configMaps().Delete(t.Context(), "sound", unsafe); !apierrors.IsConflict(err) {
		t.Errorf("an object that can be read gave %v", err)
	}
	if err := r.configMaps().DeleteCollection(t.Context(), unsafe, metav1.ListOptions{}); !apierrors.IsInvalid(err) {
		t.Errorf("a collection gave %v", err)
	}
	r.post(t, "/apis/rbac.authorization.k8s.io/v1/clusterroles", `{"metadata":{"name":"a"},"rules":[{"apiGroups":[""],"resources":["configmaps"],"verbs":["delete"]}]}`)
	r.post(t, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", `{"metadata":{"name":"a"},"roleRef":{"kind":"ClusterRole","name":"a"},"subjects":[{"kind":"User","name":"alice"}]}`)
	alice := kubernetes.NewForConfigOrDie(r.Config("alice")).CoreV1().ConfigMaps("default")
	if err := alice.Delete(t.Context(), "broken", unsafe); !mentions(err, `not permitted to do "unsafe-delete-ignore-read-errors"`) {
		t.Errorf("a user without the verb got %v", err)
	}
	harness.Must(t, r.configMaps().Delete(t.Context(), "broken", dry))
	if _, err := r.configMaps().List(t.Context(), metav1.ListOptions{}); err == nil {
		t.Error("after a dry run, the list works")
	}
	harness.Must(t, r.configMaps().Delete(t.Context(), "broken", unsafe))
	if list, err := r.configMaps().List(t.Context(), metav1.ListOptions{}); err != nil || len(list.Items) != 1 || m.value(t, key) != "" {
		t.Errorf("after the delete, the list gives %v", err)
	}
}
