package disruption

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
)

const (
	// orphanDelay is how long a node must be missing before its Pods are given up.
	orphanDelay = 40 * time.Second
	// collectDelay is how long a deleted Pod that no kubelet will end is left. kube-controller-manager looks for them every 20 seconds.
	collectDelay = 10 * time.Second
	// maxEndedPods is how many Pods that have ended are kept, in all namespaces together.
	maxEndedPods = 12_500
)

// A podCollector removes the Pods that no kubelet will, and the oldest of those that have ended.
type podCollector struct {
	cluster        *shared.Cluster
	x              *index.Set
	pods           client.Client[*corev1.Pod]
	queue, surplus *shared.Queue

	// The manager's lock guards the rest. orphanedSince has the Pods whose node is missing.
	orphanedSince map[workqueue.Key]time.Time
	ended         int32
}

func registerPodCollector(c *shared.Cluster, x *index.Set, onNodes *podsByNode) {
	pc := &podCollector{cluster: c, x: x, pods: shared.ControllerClient[*corev1.Pod](c, "pod-garbage-collector")}
	pc.queue, pc.surplus = c.NewQueue("pod-garbage-collector", pc.sync), c.NewQueue("pod-garbage-collector", pc.syncSurplus)
	c.OnReset(func() { pc.orphanedSince, pc.ended = map[workqueue.Key]time.Time{}, 0 })
	x.Nodes.OnChange(func(old, node *index.Node) {
		if old == nil || node == nil || outOfService(node) {
			for key := range onNodes.Index[cmp.Or(node, old).Name] {
				pc.observe(key, x.Pods.Get(key.Namespace, key.Name))
			}
		}
	})
	x.Pods.OnChange(func(old, pod *index.Pod) {
		pc.observe(shared.KeyOf(cmp.Or(pod, old)), pod)
		counts := func(pod *index.Pod) int32 { return control.Count(pod != nil && pod.Ended() && !pod.Deleted()) }
		if pc.ended += counts(pod) - counts(old); pc.ended > maxEndedPods {
			pc.surplus.AddAtLocked(workqueue.Key{}, c.Registry.Now().Add(collectDelay))
		}
	})
}

func outOfService(node *index.Node) bool {
	return node != nil && !node.Ready && slices.ContainsFunc(node.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

func (pc *podCollector) observe(key workqueue.Key, pod *index.Pod) {
	if pod == nil || pod.Node == "" || pc.x.Nodes.Get("", pod.Node) != nil {
		delete(pc.orphanedSince, key)
	} else if pc.orphanedSince[key].IsZero() {
		pc.orphanedSince[key] = pc.cluster.Registry.Now()
	}
	pc.queue.AddAtLocked(key, pc.dueAt(key, pod))
}

// dueAt returns when a Pod is to be removed, or zero. The caller has the manager's lock.
func (pc *podCollector) dueAt(key workqueue.Key, pod *index.Pod) time.Time {
	switch since := pc.orphanedSince[key]; {
	case pod == nil || pod.Ended() && pod.Deleted() && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0: // only finalizers keep it
	case !since.IsZero():
		return since.Add(orphanDelay)
	case pod.Deleted() && (pod.Node == "" || outOfService(pc.x.Nodes.Get("", pod.Node))):
		return pod.DeletedAt().Add(collectDelay)
	}
	return time.Time{}
}

func (pc *podCollector) sync(ctx context.Context, key workqueue.Key) error {
	var pod *index.Pod
	var due, orphaned bool
	pc.cluster.Current(func() {
		pod, orphaned = pc.x.Pods.Get(key.Namespace, key.Name), !pc.orphanedSince[key].IsZero()
		at := pc.dueAt(key, pod)
		if due = !at.IsZero() && !at.After(pc.cluster.Registry.Now()); !due {
			pc.queue.AddAtLocked(key, at)
		}
	})
	if !due {
		return nil
	}
	// A Job waits for its Pod to have failed, and goes by the reason.
	err := shared.Edit(ctx, pc.pods.Subresource("status"), pod, func(latest *corev1.Pod) {
		if shared.Ended(latest.Status.Phase) {
			return
		}
		latest.Status.Phase = corev1.PodFailed
		if pc.cluster.Registry.Level().Enabled("PodObservedGenerationTracking") {
			latest.Status.ObservedGeneration = latest.Generation
		}
		if orphaned {
			setDisruptionTarget(pc.cluster, latest, "DeletionByPodGC", "PodGC: node no longer exists")
		}
	})
	if err != nil {
		return client.IgnoreLostRace(err)
	}
	return shared.Delete(ctx, pc.pods, pod, *metav1.NewDeleteOptions(0))
}

func (pc *podCollector) syncSurplus(ctx context.Context, _ workqueue.Key) error {
	var ended []*index.Pod
	pc.cluster.Current(func() {
		for pod := range pc.x.Pods.All() {
			if pod.Ended() && !pod.Deleted() {
				ended = append(ended, pod)
			}
		}
	})
	slices.SortFunc(ended, func(a, b *index.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return control.Each(max(0, len(ended)-maxEndedPods), func(i int) error { return shared.Delete(ctx, pc.pods, ended[i], *metav1.NewDeleteOptions(0)) })
}
