package disruption

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource/validation"
)

// podsByNode files Pods under the names of their nodes. The manager's lock guards it.
type podsByNode struct{ workqueue.Index[string] }

func newPodsByNode(c *shared.Cluster, pods *index.Pods) *podsByNode {
	x := &podsByNode{}
	c.OnReset(func() { x.Index = workqueue.Index[string]{} })
	pods.OnChange(func(old, pod *index.Pod) {
		if old != nil && (pod == nil || pod.Node != old.Node) {
			x.Delete(old.Node, shared.KeyOf(old))
		}
		if pod != nil && pod.Node != "" {
			x.Insert(pod.Node, shared.KeyOf(pod))
		}
	})
	return x
}

// A taintEvictor deletes the Pods of a node that has a NoExecute taint, once they no longer tolerate it.
type taintEvictor struct {
	cluster *shared.Cluster
	x       *index.Set
	queue   *shared.Queue
	pods    client.Client[*corev1.Pod]
	events  *shared.Recorder

	// The manager's lock guards the rest.
	// taintedSince is by node. waiting has the Pods whose eviction has a time, and since when that has been counting.
	taintedSince map[string]time.Time
	waiting      map[workqueue.Key]time.Time
}

func evictingTaints(node *index.Node) []corev1.Taint {
	if node == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(node.Taints), func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectNoExecute })
}

func registerTaintEviction(c *shared.Cluster, x *index.Set, onNodes *podsByNode) {
	const account = "node-controller"
	e := &taintEvictor{cluster: c, x: x, pods: shared.ControllerClient[*corev1.Pod](c, account), events: c.ControllerRecorder(account, "taint-eviction-controller")}
	e.queue = c.NewQueue("taint-eviction", e.sync)
	c.OnReset(func() { e.taintedSince, e.waiting = map[string]time.Time{}, map[workqueue.Key]time.Time{} })
	x.Nodes.OnChange(func(old, node *index.Node) {
		name, taints := cmp.Or(node, old).Name, evictingTaints(node)
		if validation.Equal(evictingTaints(old), taints) {
			return
		}
		e.taintedSince[name] = c.Registry.Now()
		if len(taints) == 0 {
			delete(e.taintedSince, name)
		} else if added := taints[0].TimeAdded; old == nil && added != nil && added.Time.Before(e.taintedSince[name]) {
			e.taintedSince[name] = added.Time // so a restart or a fork does not begin the wait anew
		}
		for key := range onNodes.Index[name] {
			e.queue.Add(key)
		}
	})
	x.Pods.OnChange(func(old, pod *index.Pod) {
		if pod == nil {
			delete(e.waiting, shared.KeyOf(old))
		}
		if each := cmp.Or(pod, old); !e.taintedSince[each.Node].IsZero() {
			e.queue.Add(shared.KeyOf(each))
		}
	})
}

// tolerated returns for how long a Pod may stay under some taints, unless that is for ever.
func tolerated(pod *corev1.Pod, taints []corev1.Taint) (limit time.Duration, limited bool) {
	seconds := int64(math.MaxInt32)
	for _, taint := range taints {
		toleration := control.Toleration(pod.Spec.Tolerations, &taint)
		if toleration == nil {
			return 0, true
		}
		if toleration.TolerationSeconds != nil {
			seconds, limited = max(0, min(seconds, *toleration.TolerationSeconds)), true
		}
	}
	return time.Duration(seconds) * time.Second, limited
}

func (e *taintEvictor) sync(ctx context.Context, key workqueue.Key) error {
	pod, err := e.pods.Get(ctx, key.Namespace, key.Name)
	if err != nil || pod.DeletionTimestamp != nil {
		return client.IgnoreLostRace(err)
	}
	ref := corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
	var due bool
	e.cluster.Current(func() {
		limit, limited := tolerated(pod, evictingTaints(e.x.Nodes.Get("", pod.Spec.NodeName)))
		since, waited := e.waiting[key]
		if !limited {
			if waited {
				e.events.Normal(ref, "TaintManagerEviction", "Cancelling deletion of Pod %s", key)
			}
			delete(e.waiting, key)
			return
		}
		if !waited {
			since = slices.MaxFunc([]time.Time{e.taintedSince[pod.Spec.NodeName], scheduledAt(pod)}, time.Time.Compare)
		}
		if due = limit == 0 || !since.Add(limit).After(e.cluster.Registry.Now()); !due && e.x.Pods.Get(key.Namespace, key.Name) != nil {
			e.waiting[key] = since
			e.queue.AddAtLocked(key, since.Add(limit))
		}
	})
	if !due {
		return nil
	}
	err = shared.Edit(ctx, e.pods.Subresource("status"), pod, func(latest *corev1.Pod) {
		setDisruptionTarget(e.cluster, latest, "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint")
	})
	if err != nil {
		return client.IgnoreLostRace(err)
	}
	e.events.Normal(ref, "TaintManagerEviction", "Marking for deletion Pod %s", key)
	return shared.Delete(ctx, e.pods, pod, metav1.DeleteOptions{})
}

func scheduledAt(pod *corev1.Pod) time.Time {
	if c := shared.PodCondition(&pod.Status, corev1.PodScheduled); c != nil && c.LastTransitionTime.After(pod.CreationTimestamp.Time) {
		return c.LastTransitionTime.Time
	}
	return pod.CreationTimestamp.Time
}
