package etcd_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/test/harness"
)

func TestAnEtcdThatHasGoneBackIsNoticed(t *testing.T) {
	t.Parallel()
	route := newLink(t, startEtcd(t, 1)[0].address())
	r := start(t, onEtcd("http://"+route.address))
	r.create(t, "lost")
	// An empty etcd stands for one that was restored from an early snapshot.
	restored := startEtcd(t, 1)[0]
	route.setDown(true)
	route.redirect(restored.address())
	harness.Eventually(t, func() error {
		_, err := r.configMaps().Get(t.Context(), "lost", metav1.GetOptions{})
		if !apierrors.IsServiceUnavailable(err) {
			t.Fatalf("a read gave %v", err)
		}
		if !mentions(err, "has gone back", "restart this server") {
			return fmt.Errorf("a read gives %w", err)
		}
		return nil
	})
	_, err := r.configMaps().Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("new")}, metav1.CreateOptions{})
	if !apierrors.IsServiceUnavailable(err) || restored.value(t, "/registry/configmaps/default/new") != "" {
		t.Errorf("a write gave %v, and should have been refused", err)
	}
}
