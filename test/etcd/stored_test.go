package etcd_test

import (
	"errors"
	"strings"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/backup"
	"github.com/keelson/keelson/internal/storage/migrate"
	"github.com/keelson/keelson/test/harness"
)

const (
	undecodable = "k8s\x00\xff\xff"
	foreignKey  = "/registry/wardle.example.com/flunders/default/a"
)

func TestAnUnreadableGrantIsSkippedAndARestrictionFailsClosed(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	r := start(t, onEtcd(m.url()))
	r.grantAlice(t)
	for _, key := range []string{"/registry/clusterrolebindings/broken", "/registry/rolebindings/default/broken", "/registry/flowschemas/broken", foreignKey} {
		m.put(t, key, undecodable)
	}
	r.create(t, "written")
	if errAlice, errBob := r.listAs(t, "alice"), r.listAs(t, "bob"); errAlice != nil || !apierrors.IsForbidden(errBob) {
		t.Errorf("a user with rights got %v, and one without %v", errAlice, errBob)
	}
	body, err := r.raw().Get().AbsPath("/readyz").Param("verbose", "").DoRaw(t.Context())
	if told := errors.New(string(body)); err != nil || !mentions(told, "warn: stored-objects", "clusterrolebindings/broken", "flowschemas (1)") || mentions(told, "flunders") {
		t.Errorf("/readyz gave %s, %v", body, err)
	}

	for _, restriction := range []string{"limitranges/default", "resourcequotas/default", "validatingadmissionpolicybindings", "mutatingwebhookconfigurations"} {
		key := "/registry/" + restriction + "/broken"
		m.put(t, key, undecodable)
		pod := &corev1.Pod{ObjectMeta: named("a"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}}}
		m.put(t, "/registry/serviceaccounts/default/default", `{"apiVersion":"v1","kind":"ServiceAccount","metadata":{"name":"default","namespace":"default"}}`)
		if _, err := r.CoreV1().Pods("default").Create(t.Context(), pod, metav1.CreateOptions{}); !mentions(err, key) {
			t.Errorf("beside %s, a new Pod gave %v", key, err)
		}
		if body, err := r.probe(t, "/readyz"); (err == nil) != strings.Contains(restriction, "/") {
			t.Errorf("beside %s, /readyz gave %s", key, body)
		}
		_, err := m.direct.Delete(t.Context(), key)
		harness.Must(t, err)
	}
}

func TestCheckListsWhatCannotBeReadAndWritesNothing(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	m.put(t, "/registry/configmaps/default/good", storedConfigMap("good", ""))
	m.put(t, "/registry/configmaps/default/broken", undecodable)
	m.put(t, "/registry/secrets/default/sealed", "k8s:enc:aesgcm:v1:lost:...")
	before := m.put(t, foreignKey, undecodable)
	cfg := config.APIServerDefaults()
	cfg.Etcd.Servers = []string{m.url()}
	problems := controlplane.CheckStored(t.Context(), cfg)
	if len(problems) != 2 || !mentions(errors.Join(problems...), "configmaps/default/broken", `key "lost"`) || m.revision(t) != before {
		t.Errorf("got %q after %d writes", problems, m.revision(t)-before)
	}
}

func TestEtcdJudgesAnObjectsSize(t *testing.T) {
	t.Parallel()
	for limit, want := range map[uint]string{256 << 10: "etcdserver: request is too large", 10 << 20: ""} {
		r := start(t, onEtcd(startEtcd(t, 1, func(c *embed.Config) { c.MaxRequestBytes = limit })[0].url()))
		for _, size := range []int{300 << 10, 2500 << 10} {
			template := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{GenerateName: "large-"}}
			template.Template.Spec.Containers = []corev1.Container{{Name: "a", Image: "a", Args: []string{strings.Repeat("x", size)}}}
			_, err := r.CoreV1().PodTemplates("default").Create(t.Context(), template, metav1.CreateOptions{})
			if err == nil && want != "" || err != nil && err.Error() != want {
				t.Errorf("%d bytes under a limit of %d gave %v", size, limit, err)
			}
		}
	}
}

func TestOverwriteDeletesNothingUnlessEtcdHasRoom(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := start(t, inDir(dir))
	_, err := r.configMaps().Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("large"), Data: map[string]string{"k": strings.Repeat("x", 900<<10)}}, metav1.CreateOptions{})
	harness.Must(t, err)
	harness.Must(t, r.Stop())
	for want, limit := range map[string]func(*embed.Config){
		"--max-request-bytes":   func(c *embed.Config) { c.MaxRequestBytes = 512 << 10 },
		"--quota-backend-bytes": func(c *embed.Config) { c.QuotaBackendBytes = 1 << 20 },
	} {
		m := startEtcd(t, 1, limit)[0]
		before := m.put(t, "/registry/configmaps/default/precious", "precious")
		o := moving(dir, m.url(), "")
		o.Overwrite = true
		if _, err := migrate.ToEtcd(t.Context(), o); !mentions(err, want) || m.revision(t) != before {
			t.Errorf("got %v after %d writes, want %s and none", err, m.revision(t)-before, want)
		}
	}
}

func TestBackupBesideAnExtensionServerRestoresStraightToEtcd(t *testing.T) {
	t.Parallel()
	source, target := startEtcd(t, 1)[0], startEtcd(t, 1)[0]
	keys := keysFlag(t, rule("secrets", provider("aesgcm", "one")))
	r := start(t, onEtcd(source.url()), keys)
	source.put(t, foreignKey, undecodable)
	r.createSecret(t, "s")
	taken, err := r.raw().Get().AbsPath(request.BackupRoute).DoRaw(t.Context())
	harness.Must(t, err)
	restore := func(file []byte, keys string) error {
		archive, err := backup.NewReader(strings.NewReader(string(file)))
		harness.Must(t, err)
		_, err = migrate.RestoreToEtcd(t.Context(), moving("", target.url(), keys), archive.Manifest, archive.Records())
		return err
	}
	before := target.revision(t)
	if errKeys, errCut := restore(taken, ""), restore(taken[:len(taken)-20], keys); !mentions(errKeys, `key "one"`) || errCut == nil || target.revision(t) != before {
		t.Errorf("without the key: %v; cut short: %v; after %d writes", errKeys, errCut, target.revision(t)-before)
	}
	harness.Must(t, restore(taken, keys))
	if stored := target.value(t, "/registry/secrets/default/s"); !strings.HasPrefix(stored, "k8s:enc:aesgcm:") || target.revision(t) < source.revision(t) {
		t.Errorf("etcd has %q at revision %d", stored, target.revision(t))
	}
	start(t, onEtcd(target.url()), keys).expectSecret(t, "s")
}
