package etcd_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/test/harness"
)

// snapshot returns another etcd that has had the same writes, at the same revisions.
func (m *member) snapshot(t *testing.T) *member {
	t.Helper()
	twin, last := startEtcd(t, 1)[0], m.put(t, "snapshot", "")
	for response := range m.direct.Watch(t.Context(), "", clientv3.WithPrefix(), clientv3.WithRev(1)) {
		for _, event := range response.Events {
			if twin.put(t, string(event.Kv.Key), string(event.Kv.Value)) == last {
				return twin
			}
		}
	}
	t.Fatal("etcd's watch ended early")
	return nil
}

func storedConfigMap(name, value string) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q,"namespace":"default"},"data":{"k":%q}}`, name, value)
}

func (r replica) grantAlice(t *testing.T) {
	t.Helper()
	_, err := r.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: named("alice"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "alice"}},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
}

func (r replica) listAs(t *testing.T, token string) error {
	_, err := r.as(token).CoreV1().ConfigMaps("default").List(t.Context(), metav1.ListOptions{})
	return err
}

func TestARestoredEtcdIsReadAgain(t *testing.T) {
	t.Parallel()
	const folder = "/registry/configmaps/default/"
	// What others write to the restored etcd before the server gets to see it. It has lost three revisions.
	for name, written := range map[string][]string{
		"nothing":                      {},
		"as many revisions":            {folder + "new", folder + "new", folder + "new"},
		"more revisions":               {folder + "new", folder + "new", folder + "new", folder + "new"},
		"revisions outside the prefix": {"other", "other", "other", "other"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, ctx := startEtcd(t, 1)[0], t.Context()
			route := newLink(t, m.address())
			r := start(t, onEtcd("http://"+route.address))
			r.create(t, "kept")
			restored := m.snapshot(t)
			r.create(t, "lost")
			r.grantAlice(t)
			watcher, err := r.configMaps().Watch(ctx, metav1.ListOptions{ResourceVersion: r.create(t, "lost-too").ResourceVersion})
			harness.Must(t, err)
			defer watcher.Stop()
			harness.Must(t, r.listAs(t, "alice"))

			route.setDown(true)
			for _, key := range written {
				restored.put(t, key, storedConfigMap("new", "made"))
			}
			route.redirect(restored.address())
			want := "kept"
			if slices.Contains(written, folder+"new") {
				want = "kept new"
			}
			harness.Eventually(t, func() error {
				list, err := r.configMaps().List(ctx, metav1.ListOptions{})
				if err == nil && namesOf(list) != want {
					t.Fatalf("the server has %s, and etcd %s", namesOf(list), want)
				}
				return err
			})
			if event := <-watcher.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
				t.Errorf("the watch gave %s %v", event.Type, event.Object)
			}
			if err := r.listAs(t, "alice"); !apierrors.IsForbidden(err) {
				t.Errorf("a grant that was lost gave %v", err)
			}
			r.grantAlice(t)
			harness.Must(t, r.listAs(t, "alice"))
			r.create(t, "lost")
		})
	}
}

// The last event is the same in both etcds here, so only a refused write can tell them apart.
func TestAWriteThatFindsAnUnknownStateHasEtcdReadAgain(t *testing.T) {
	t.Parallel()
	const folder = "/registry/configmaps/default/"
	m := startEtcd(t, 1)[0]
	route := newLink(t, m.address())
	r := start(t, onEtcd("http://"+route.address))
	m.put(t, folder+"a", storedConfigMap("a", "kept"))
	var restored *member
	harness.Eventually(t, func() error {
		restored = m.snapshot(t)
		m.put(t, folder+"a", storedConfigMap("a", "lost"))
		restored.put(t, "other", "")
		if m.put(t, folder+"b", storedConfigMap("b", "")) != restored.put(t, folder+"b", storedConfigMap("b", "")) {
			m.put(t, folder+"a", storedConfigMap("a", "kept"))
			return errors.New("the server has written meanwhile")
		}
		return nil
	})
	r.object(t, "/api/v1/namespaces/default/configmaps/b")
	route.setDown(true)
	route.redirect(restored.address())
	r.awaitReady(t)
	r.label(t, "/api/v1/namespaces/default/configmaps/a", `"yes"`)
	if stored := restored.value(t, folder+"a"); !strings.Contains(stored, "kept") || !strings.Contains(stored, "touched") {
		t.Errorf("after a patch, etcd has %q", stored)
	}
}
