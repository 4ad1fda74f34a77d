package disruption

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// setDisruptionTarget says in a Pod's status that it is about to go, and why. Or, with no reason, that it is not after all.
func setDisruptionTarget(c *shared.Cluster, pod *corev1.Pod, reason, message string) {
	condition := corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: reason, Message: message}
	if reason == "" {
		condition.Status = corev1.ConditionFalse
	}
	if c.Registry.Level().Enabled("PodObservedGenerationTracking") {
		condition.ObservedGeneration = pod.Generation
	}
	shared.SetPodCondition(&pod.Status, condition, c.Now())
}

// registerStaleConditions takes back the condition DisruptionTarget of a Pod whose deletion has not followed.
func registerStaleConditions(c *shared.Cluster, pods *index.Pods) {
	statuses := shared.ControllerClient[*corev1.Pod](c, "disruption-controller").Subresource("status")
	marked := func(pod *index.Pod) bool { return pod != nil && pod.Active() && !pod.Disrupted.IsZero() }
	var queue *shared.Queue
	queue = c.NewQueue("stale-disruption", func(ctx context.Context, key workqueue.Key) error {
		var pod *index.Pod
		c.Current(func() { pod = pods.Get(key.Namespace, key.Name) })
		if !marked(pod) {
			return nil
		}
		if at := pod.Disrupted.Add(evictionTimeout); at.After(c.Registry.Now()) {
			queue.AddAt(key, at)
			return nil
		}
		_, err := shared.Update(ctx, statuses, pod, func(latest *corev1.Pod) { setDisruptionTarget(c, latest, "", "") })
		return err
	})
	pods.OnChange(func(old, pod *index.Pod) {
		if marked(old) || marked(pod) {
			queue.Add(shared.KeyOf(cmp.Or(pod, old)))
		}
	})
}
