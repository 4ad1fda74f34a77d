package etcd_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/backup"
	"github.com/keelson/keelson/test/harness"
)

// flag: etcd-servers-overrides
func TestResourcesInAnotherEtcd(t *testing.T) {
	t.Parallel()
	main, other, ctx := startEtcd(t, 1)[0], startEtcd(t, 1)[0], t.Context()
	route := newLink(t, other.address())
	main.put(t, "/registry/configmaps/default/left-behind", storedConfigMap("left-behind", ""))
	flags := []string{fmt.Sprintf("--etcd-servers-overrides=/events#http://%s,/configmaps#http://%[1]s,/nosuch#http://%[1]s", route.address), "--lifecycle-controllers=all"}
	r := start(t, onEtcd(main.url()), flags...)

	// The other etcd's revisions are far below the first's.
	first := r.create(t, "first")
	watcher, err := r.configMaps().Watch(ctx, metav1.ListOptions{ResourceVersion: first.ResourceVersion, FieldSelector: "metadata.name=owned"})
	harness.Must(t, err)
	defer watcher.Stop()
	_, err = r.CoreV1().Events("default").Create(ctx, &corev1.Event{ObjectMeta: named("e")}, metav1.CreateOptions{})
	harness.Must(t, err)
	r.createSecret(t, "s")
	for key, holder := range map[string]*member{"configmaps/default/first": other, "events/default/e": other, "secrets/default/s": main} {
		for _, m := range []*member{main, other} {
			if stored := m.value(t, "/registry/"+key) != ""; stored != (m == holder) {
				t.Errorf("%s is in the first etcd: %t, want %t", key, stored == (m == main), holder == main)
			}
		}
	}
	list, err := r.configMaps().List(ctx, metav1.ListOptions{})
	if err != nil || number(list.ResourceVersion) > other.revision(t) || strings.Contains(namesOf(list), "left-behind") {
		t.Errorf("a list gave %v, %v", list, err)
	}

	// The garbage collector follows both.
	owner, err := r.secrets().Get(ctx, "s", metav1.GetOptions{})
	harness.Must(t, err)
	owned := &corev1.ConfigMap{ObjectMeta: named("owned")}
	owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: "s", UID: owner.UID + "-gone"}}
	_, err = r.configMaps().Create(ctx, owned, metav1.CreateOptions{})
	harness.Must(t, err)
	expectEvent(t, watcher, watch.Added, "owned")
	expectEvent(t, watcher, watch.Deleted, "owned")

	stream, err := r.raw().Get().AbsPath(request.BackupRoute).Stream(ctx)
	harness.Must(t, err)
	defer stream.Close()
	archive, err := backup.NewReader(stream)
	harness.Must(t, err)
	saved := map[string]bool{}
	for record, err := range archive.Records() {
		harness.Must(t, err)
		saved[record.Collection+"/"+record.Entry.Key] = true
	}
	if !saved["configmaps/default/first"] || !saved["secrets/default/s"] {
		t.Errorf("a backup has %v", saved)
	}

	route.setDown(true)
	r.createSecret(t, "without-the-other")
	if body, err := r.probe(t, "/readyz"); err == nil || !strings.Contains(body, "[+]etcd ok") || !strings.Contains(body, "[-]etcd-override-0 failed") {
		t.Errorf("/readyz gave %s, %v", body, err)
	}
}

func TestAFormerNamespacesPastIsHiddenInAnotherEtcdToo(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	r := start(t, onEtcd(startEtcd(t, 1)[0].url()), "--etcd-servers-overrides=/configmaps#"+startEtcd(t, 1)[0].url(), "--lifecycle-controllers=all")
	namespaces, tenant := r.CoreV1().Namespaces(), &corev1.Namespace{ObjectMeta: named("tenant")}
	_, err := namespaces.Create(ctx, tenant, metav1.CreateOptions{})
	harness.Must(t, err)
	former, err := r.CoreV1().ConfigMaps("tenant").Create(ctx, &corev1.ConfigMap{ObjectMeta: named("private")}, metav1.CreateOptions{})
	harness.Must(t, err)
	harness.Must(t, namespaces.Delete(ctx, "tenant", metav1.DeleteOptions{}))
	harness.Eventually(t, func() error { _, err := namespaces.Create(ctx, tenant, metav1.CreateOptions{}); return err })
	const binding = `{"metadata":{"name":"alice"},"roleRef":{"kind":"ClusterRole","name":"cluster-admin"},"subjects":[{"kind":"User","name":"alice"}]}`
	harness.Must(t, r.raw().Post().AbsPath("/apis/rbac.authorization.k8s.io/v1/namespaces/tenant/rolebindings").SetHeader("Content-Type", "application/json").Body([]byte(binding)).Do(ctx).Error())

	past := metav1.ListOptions{ResourceVersion: former.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact}
	_, errAdmin := r.CoreV1().ConfigMaps("tenant").List(ctx, past)
	_, errAlice := r.as("alice").CoreV1().ConfigMaps("tenant").List(ctx, past)
	if errAdmin != nil || !apierrors.IsResourceExpired(errAlice) {
		t.Errorf("the administrator and the new tenant got %v", errors.Join(errAdmin, errAlice))
	}
}
