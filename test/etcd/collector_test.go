package etcd_test

import (
	"fmt"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/test/harness"
)

// Each dependent is created through one replica, and its owner is deleted at once through the other.
func TestPropagationPoliciesHoldAcrossReplicas(t *testing.T) {
	t.Parallel()
	const clients, each = 8, 15
	_, pair := startPair(t, "--lifecycle-controllers=garbage-collector")
	policies := []metav1.DeletionPropagation{metav1.DeletePropagationOrphan, metav1.DeletePropagationForeground, metav1.DeletePropagationBackground}
	var crowd sync.WaitGroup
	for client := range clients {
		crowd.Go(func() {
			for n := client * each; n < (client+1)*each; n++ {
				owner := pair[n%2].create(t, fmt.Sprint("owner", n))
				child := &corev1.ConfigMap{ObjectMeta: named(fmt.Sprint("child", n))}
				child.Finalizers = []string{"example.test/hold"}
				child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
				_, err := pair[1-n%2].configMaps().Create(t.Context(), child, metav1.CreateOptions{})
				if err == nil {
					err = pair[n%2].configMaps().Delete(t.Context(), owner.Name, metav1.DeleteOptions{PropagationPolicy: &policies[n%3]})
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	crowd.Wait()
	harness.Eventually(t, func() error {
		list, err := pair[0].configMaps().List(t.Context(), metav1.ListOptions{})
		if err != nil {
			return err
		}
		deleting := map[string]bool{}
		for _, item := range list.Items {
			deleting[item.Name] = item.DeletionTimestamp != nil
		}
		for n := range clients * each {
			policy := policies[n%3]
			_, ownerStays := deleting[fmt.Sprint("owner", n)]
			childGoes := deleting[fmt.Sprint("child", n)]
			if ownerStays != (policy == metav1.DeletePropagationForeground) || childGoes == (policy == metav1.DeletePropagationOrphan) {
				return fmt.Errorf("%s deletion %d: the owner stays: %t, the dependent goes: %t", policy, n, ownerStays, childGoes)
			}
		}
		return nil
	})
}
