package etcd_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/test/harness"
)

// flag: etcd-healthcheck-timeout etcd-readycheck-timeout
func TestCheckTimeouts(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	// No etcd answers within a nanosecond.
	for _, c := range []struct {
		health, ready string
		passes        map[string]bool
	}{
		{"1ns", "1m", map[string]bool{"/healthz": false, "/livez": false, "/readyz/etcd-readiness": true}},
		{"1m", "1ns", map[string]bool{"/healthz": true, "/livez": true, "/readyz/etcd-readiness": false}},
	} {
		r := start(t, onEtcd(m.url()), "--etcd-healthcheck-timeout="+c.health, "--etcd-readycheck-timeout="+c.ready)
		for path, passes := range c.passes {
			if body, err := r.probe(t, path); (err == nil) != passes {
				t.Errorf("with %s for health and %s for readiness, %s gave %s, %v", c.health, c.ready, path, body, err)
			}
		}
	}
}

// gate: DisableAllocatorDualWrite
func TestAClusterIPIsRecordedOnlyAsAnIPAddress(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	service, err := start(t, onEtcd(m.url())).CoreV1().Services("default").Create(t.Context(),
		&corev1.Service{ObjectMeta: named("a"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}, metav1.CreateOptions{})
	harness.Must(t, err)
	if m.value(t, "/registry/ipaddresses/"+service.Spec.ClusterIP) == "" {
		t.Errorf("%s has no IPAddress", service.Spec.ClusterIP)
	}
	if bitmap := m.value(t, "/registry/ranges/serviceips"); bitmap != "" {
		t.Errorf("there is a bitmap too: %q", bitmap)
	}
}
