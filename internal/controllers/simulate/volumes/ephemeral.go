package volumes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
)

// registerEphemeral gives each of a Pod's ephemeral volumes a claim that the Pod owns.
func registerEphemeral(c *shared.Cluster, known *index.Index[*claim]) {
	const account = "ephemeral-volume-controller"
	claims, events := shared.ControllerClient[*claim](c, account), c.ControllerRecorder(account, "ephemeral_volume")
	podKind := corev1.SchemeGroupVersion.WithKind("Pod")
	queue := c.NewQueue("ephemeral-volume", func(ctx context.Context, key workqueue.Key) error {
		pod, err := client.For[*corev1.Pod](c.Registry).Get(ctx, key.Namespace, key.Name)
		if err != nil || pod.DeletionTimestamp != nil {
			return client.IgnoreLostRace(err)
		}
		for _, v := range pod.Spec.Volumes {
			name := ClaimName(pod, &v)
			if v.Ephemeral == nil || claims.Entry(pod.Namespace, name) != nil {
				continue
			}
			template := v.Ephemeral.VolumeClaimTemplate
			_, err := claims.Create(ctx, &claim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: pod.Namespace, Name: name, Labels: template.Labels, Annotations: template.Annotations,
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pod, podKind)},
			}})
			if err != nil {
				events.Warning(shared.Reference(podKind, pod), "FailedBinding", "ephemeral volume %s: create PVC %s: %v", v.Name, name, err)
				return workqueue.Reported(err)
			}
		}
		return nil
	})
	c.WatchPods(func(_ workqueue.Key, pod *corev1.Pod) {
		if pod != nil && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Ephemeral != nil }) {
			queue.Add(shared.KeyOf(pod))
		}
	})
	// A Pod that has taken another's name has to wait for that one's claims to go.
	known.OnChange(func(old, latest *claim) {
		if owner := index.Controller(old); latest == nil && owner.Kind == podKind.Kind {
			queue.Add(workqueue.Key{Namespace: old.Namespace, Name: owner.Name})
		}
	})
}
