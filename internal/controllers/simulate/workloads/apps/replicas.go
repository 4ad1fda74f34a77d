package apps

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A replicaController keeps a number of like Pods. O is a ReplicaSet or a ReplicationController.
type replicaController[O index.Object] struct {
	cluster *shared.Cluster
	owners  *control.Owners[O]
	pods    *control.Dependents[O, *index.Pod, *corev1.Pod]
	writer  control.PodWriter
	kind    replicaKind[O]

	// tallies are by the owner's UID. The manager's lock guards them.
	tallies map[types.UID]*tally
}

// A replicaKind is what differs between the two kinds.
type replicaKind[O index.Object] struct {
	kind               schema.GroupVersionKind
	account, component string
	// view returns an object's spec and status in the terms of a ReplicaSet.
	view        func(O) (appsv1.ReplicaSetSpec, appsv1.ReplicaSetStatus)
	writeStatus func(context.Context, O, appsv1.ReplicaSetStatus) error
	// relatives returns the owners whose Pods should be spread over the nodes together with its own. The caller has the manager's lock.
	relatives func(O) []O
}

// A tally has the running counts of one owner's Pods, so that a Pod's write costs the same among any number of them.
type tally struct {
	templateLabels  map[string]string
	minReadySeconds int32

	active, fullyLabeled, ready, terminating int32
	// maturing has the ready Pods that are not known to be available yet.
	maturing map[*index.Pod]struct{}
}

func (t *tally) add(pod *index.Pod, sign int32) {
	t.terminating += sign * control.Count(pod.Terminating())
	if !pod.Active() {
		return
	}
	t.active += sign
	t.fullyLabeled += sign * control.Count(labels.ValidatedSetSelector(t.templateLabels).Matches(labels.Set(pod.Labels)))
	t.ready += sign * control.Count(pod.Ready)
	if sign < 0 {
		delete(t.maturing, pod)
	} else if pod.Ready && t.minReadySeconds > 0 {
		t.maturing[pod] = struct{}{}
	}
}

// available returns how many Pods are, and when the next will be.
func (t *tally) available(now time.Time) (count int32, next time.Time) {
	for pod := range t.maturing {
		available, at := pod.Available(t.minReadySeconds, now)
		if available {
			delete(t.maturing, pod)
		}
		next = control.Earliest(next, at)
	}
	return t.ready - int32(len(t.maturing)), next
}

func registerReplicaController[O index.Object](c *shared.Cluster, owners *index.Index[O], pods *index.Pods, kind replicaKind[O]) {
	r := &replicaController[O]{cluster: c, kind: kind, writer: control.NewPodWriter(c, kind.account, kind.component)}
	r.owners = control.NewOwners(c, owners, kind.kind, func(owner O) *metav1.LabelSelector {
		spec, _ := kind.view(owner)
		return spec.Selector
	}, r.sync)
	r.pods = control.NewDependents(r.owners, pods, r.writer.Client)
	c.OnReset(func() { r.tallies = map[types.UID]*tally{} })
	owners.OnChange(func(old, owner O) {
		var none O
		if owner == none {
			delete(r.tallies, old.GetUID())
		}
	})
	pods.OnChange(func(old, pod *index.Pod) {
		r.count(old, -1)
		r.count(pod, +1)
	})
}

func (r *replicaController[O]) count(pod *index.Pod, sign int32) {
	var none O
	ref := index.Controller(pod)
	if t := r.tallies[ref.UID]; t != nil && r.owners.Of(pod.Namespace, ref) != none {
		t.add(pod, sign)
	}
}

// tallyOf returns an owner's tally, which it counts anew if what it counts has changed. The caller has the manager's lock.
func (r *replicaController[O]) tallyOf(owner O, spec *appsv1.ReplicaSetSpec) *tally {
	t := r.tallies[owner.GetUID()]
	if t == nil || t.minReadySeconds != spec.MinReadySeconds || !maps.Equal(t.templateLabels, spec.Template.Labels) {
		t = &tally{templateLabels: spec.Template.Labels, minReadySeconds: spec.MinReadySeconds, maturing: map[*index.Pod]struct{}{}}
		for _, pod := range r.pods.ControlledBy(owner) {
			t.add(pod, +1)
		}
		r.tallies[owner.GetUID()] = t
	}
	return t
}

func (r *replicaController[O]) sync(ctx context.Context, key workqueue.Key) error {
	if err := r.pods.Claim(ctx, key); err != nil {
		return err
	}
	var owner, none O
	var spec appsv1.ReplicaSetSpec
	var old appsv1.ReplicaSetStatus
	var missing int
	var surplus []*index.Pod
	r.cluster.Current(func() {
		if owner = r.owners.Get(key.Namespace, key.Name); owner == none {
			return
		}
		spec, old = r.kind.view(owner)
		if owner.GetDeletionTimestamp() == nil {
			missing = int(ptr.Deref(spec.Replicas, 1) - r.tallyOf(owner, &spec).active)
		}
		if missing < 0 {
			surplus = r.leastValuable(owner, min(-missing, control.Burst))
		}
	})
	if owner == none {
		return nil
	}
	ref := r.owners.Reference(owner)
	var failure error
	reason := "FailedCreate"
	if missing > 0 {
		_, failure = r.writer.Create(ctx, ref, missing, func(int) *corev1.Pod { return control.NewPod(ref, &spec.Template) })
	} else if missing < 0 {
		reason, failure = "FailedDelete", r.writer.Delete(ctx, ref, surplus)
	}

	status := appsv1.ReplicaSetStatus{ObservedGeneration: owner.GetGeneration(), Conditions: r.withFailure(old.Conditions, reason, failure)}
	if !r.fillCounts(owner, &spec, &status) || validation.Equal(old, status) {
		return failure
	}
	if err := r.kind.writeStatus(ctx, owner, status); err != nil {
		return err
	}
	if max(missing, -missing) <= control.Burst {
		shared.Coalesce(ctx, int(status.Replicas))
	}
	return failure
}

// fillCounts puts the present counts in a status, unless the owner has gone.
func (r *replicaController[O]) fillCounts(owner O, spec *appsv1.ReplicaSetSpec, status *appsv1.ReplicaSetStatus) (exists bool) {
	r.cluster.Current(func() {
		var none O
		if exists = r.owners.Of(owner.GetNamespace(), metav1.OwnerReference{Name: owner.GetName(), UID: owner.GetUID()}) != none; !exists {
			return
		}
		t := r.tallyOf(owner, spec)
		available, next := t.available(r.cluster.Registry.Now())
		r.owners.Queue.AddAtLocked(shared.KeyOf(owner), next)
		status.Replicas, status.FullyLabeledReplicas, status.ReadyReplicas, status.AvailableReplicas = t.active, t.fullyLabeled, t.ready, available
		if r.kind.kind.Group == appsv1.GroupName && r.cluster.Registry.Level().Enabled("DeploymentReplicaSetTerminatingReplicas") {
			status.TerminatingReplicas = new(t.terminating)
		}
	})
	return exists
}

// withFailure returns conditions that tell of the first of a series of failures, until there is none.
func (r *replicaController[O]) withFailure(conditions []appsv1.ReplicaSetCondition, reason string, failure error) []appsv1.ReplicaSetCondition {
	isFailure := func(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure }
	switch {
	case failure == nil:
		return slices.DeleteFunc(slices.Clone(conditions), isFailure)
	case slices.ContainsFunc(conditions, isFailure):
		return conditions
	}
	return append(slices.Clip(conditions), appsv1.ReplicaSetCondition{
		Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: reason, Message: failure.Error(), LastTransitionTime: r.cluster.Now(),
	})
}

// leastValuable returns the Pods that are the first to go when an owner has too many. The caller has the manager's lock.
func (r *replicaController[O]) leastValuable(owner O, count int) []*index.Pod {
	crowd := map[string]int32{}
	for _, relative := range r.kind.relatives(owner) {
		for _, pod := range r.pods.ControlledBy(relative) {
			crowd[pod.Node] += control.Count(pod.Active())
		}
	}
	pods := slices.DeleteFunc(r.pods.List(owner), func(pod *index.Pod) bool { return !pod.Active() })
	if count == len(pods) {
		return pods
	}
	slices.SortFunc(pods, func(a, b *index.Pod) int {
		return cmp.Or(control.CompareProgress(a, b), cmp.Compare(deletionCost(a), deletionCost(b)),
			cmp.Compare(crowd[b.Node], crowd[a.Node]), control.CompareRecord(a, b))
	})
	return pods[:count]
}

func deletionCost(pod *index.Pod) int {
	text, found := pod.Annotations[corev1.PodDeletionCost]
	if !found {
		return 0
	}
	cost, _ := strconv.Atoi(text) // validation has let only numbers through
	return cost
}
