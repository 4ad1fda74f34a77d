package etcd_test

import (
	"fmt"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/test/harness"
)

func TestAServerThatStopsGivesUpTheSimulation(t *testing.T) {
	t.Parallel()
	store := onEtcd(startEtcd(t, 1)[0].url())
	leader, onlooker := start(t, store, "--simulate=workloads"), start(t, store)
	leases := onlooker.CoordinationV1().Leases(metav1.NamespaceSystem)
	var lease *coordinationv1.Lease
	harness.Eventually(t, func() (err error) {
		if lease, err = leases.Get(t.Context(), "keelson-simulation", metav1.GetOptions{}); err == nil && lease.Spec.HolderIdentity == nil {
			return fmt.Errorf("nobody holds %v", lease)
		}
		return err
	})
	harness.Must(t, leader.Stop())
	lease, err := leases.Get(t.Context(), lease.Name, metav1.GetOptions{})
	harness.Must(t, err)
	if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); holder != "" {
		t.Errorf("the Lease is still held by %s", holder)
	}
}
