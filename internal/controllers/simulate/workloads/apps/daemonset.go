package apps

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource/validation"
)

// templateGenerationKey is the label by which DaemonSets told their revisions apart before there were hashes.
const templateGenerationKey = "pod-template-generation"

type daemonSetController struct {
	cluster  *shared.Cluster
	sets     *control.Owners[*appsv1.DaemonSet]
	pods     *control.Dependents[*appsv1.DaemonSet, *index.Pod, *corev1.Pod]
	nodes    *index.Index[*index.Node]
	history  *history[*appsv1.DaemonSet]
	writer   control.PodWriter
	statuses client.Client[*appsv1.DaemonSet]
	hasher   *templateHasher

	// layouts are by the set's UID. The manager's lock guards the map.
	layouts map[types.UID]*layout
}

func registerDaemonSets(c *shared.Cluster, x *index.Set, revisions *index.Index[*revision], hasher *templateHasher) {
	const account = "daemon-set-controller"
	dc := &daemonSetController{
		cluster: c, nodes: x.Nodes, hasher: hasher, writer: control.NewPodWriter(c, account, "daemonset-controller"),
		statuses: shared.ControllerClient[*appsv1.DaemonSet](c, account).Subresource("status"),
	}
	dc.sets = control.NewOwners(c, index.Of[*appsv1.DaemonSet](c), appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
		func(ds *appsv1.DaemonSet) *metav1.LabelSelector { return ds.Spec.Selector }, dc.sync)
	dc.pods = control.NewDependents(dc.sets, x.Pods, dc.writer.Client)
	dc.history = newHistory(c, dc.sets, revisions, account)
	c.OnReset(func() { dc.layouts = map[types.UID]*layout{} })
	dc.sets.OnChange(func(old, ds *appsv1.DaemonSet) {
		if ds == nil {
			delete(dc.layouts, old.UID)
		}
	})
	x.Pods.OnChange(dc.observePod)
	x.Nodes.OnChange(dc.observeNode)
}

// A daemonSync is one sync of one DaemonSet.
type daemonSync struct {
	*daemonSetController
	ds   *appsv1.DaemonSet
	now  time.Time
	hash string

	// The rest is what the sync decides: the nodes that get a Pod, the Pods that go, and when to look again.
	creates []string
	deletes []*index.Pod
	wake    time.Time
}

func (dc *daemonSetController) sync(ctx context.Context, key workqueue.Key) error {
	if err := errors.Join(dc.pods.Claim(ctx, key), dc.history.Claim(ctx, key)); err != nil {
		return err
	}
	s := &daemonSync{daemonSetController: dc, now: dc.cluster.Registry.Now()}
	var revisions []*revision
	var data []byte
	var err error
	dc.cluster.Current(func() {
		if s.ds = dc.sets.Get(key.Namespace, key.Name); s.ds != nil {
			revisions, data, err = dc.history.read(s.ds, &s.ds.Spec.Template)
		}
	})
	ds := s.ds
	if ds == nil || ds.DeletionTimestamp != nil || err != nil {
		return err
	}
	current, err := s.recordRevision(ctx, revisions, data)
	if err != nil {
		return err
	}
	s.hash = current.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
	s.withLayout(s.plan)
	ref := dc.sets.Reference(ds)
	_, failure := dc.writer.Create(ctx, ref, len(s.creates), func(i int) *corev1.Pod { return s.newPod(s.creates[i]) })
	failure = cmp.Or(failure, dc.writer.Delete(ctx, ref, s.deletes[:min(len(s.deletes), control.Burst)]))

	status, hashes := ds.Status, sets.New[string]()
	s.withLayout(func(l *layout) { status = s.count(l, hashes) })
	dc.sets.Queue.AddAt(key, s.wake)
	if !validation.Equal(status, ds.Status) {
		if err := shared.Edit(ctx, dc.statuses, ds, func(latest *appsv1.DaemonSet) { latest.Status = *status.DeepCopy() }); err != nil {
			return err
		}
		shared.Coalesce(ctx, len(s.creates)+int(status.NumberUnavailable))
	}
	revisions = slices.DeleteFunc(revisions, func(r *revision) bool { return r.Name == current.Name })
	return cmp.Or(failure, dc.history.trim(ctx, revisions, ds.Spec.RevisionHistoryLimit, func(r *revision) bool {
		return hashes.Has(r.Labels[appsv1.DefaultDaemonSetUniqueLabelKey])
	}))
}

func (s *daemonSync) recordRevision(ctx context.Context, revisions []*revision, data []byte) (*revision, error) {
	ds := s.ds
	current, err := s.history.record(ctx, ds, revisions, data, func() metav1.ObjectMeta {
		hash := s.hasher.hash(&ds.Spec.Template, ds.Status.CollisionCount)
		return metav1.ObjectMeta{Name: ds.Name + "-" + hash, Labels: labels.Merge(ds.Spec.Template.Labels, labels.Set{appsv1.DefaultDaemonSetUniqueLabelKey: hash})}
	})
	if errors.Is(err, errCollision) {
		collisions := ptr.Deref(ds.Status.CollisionCount, 0) + 1
		return nil, cmp.Or(shared.Edit(ctx, s.statuses, ds, func(latest *appsv1.DaemonSet) { latest.Status.CollisionCount = &collisions }), err)
	}
	return current, err
}

func (s *daemonSync) newPod(node string) *corev1.Pod {
	pod := control.NewPod(s.sets.Reference(s.ds), &s.ds.Spec.Template)
	pod.Labels = labels.Merge(pod.Labels, labels.Set{appsv1.DefaultDaemonSetUniqueLabelKey: s.hash})
	if generation, found := s.ds.Annotations[appsv1.DeprecatedTemplateGeneration]; found {
		pod.Labels[templateGenerationKey] = generation
	}
	spec := &pod.Spec
	spec.Tolerations = daemonTolerations(spec)
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}
	return pod
}

// daemonTolerations returns a Pod's tolerations, and those by which a daemon stays on a node that is in trouble.
func daemonTolerations(spec *corev1.PodSpec) []corev1.Toleration {
	tolerations := slices.Clone(spec.Tolerations)
	add := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			added := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			if i := slices.IndexFunc(tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&added) }); i >= 0 {
				tolerations[i] = added
			} else {
				tolerations = append(tolerations, added)
			}
		}
	}
	add(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	add(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		add(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return tolerations
}

func (s *daemonSync) updated(pod *index.Pod) bool {
	generation, found := s.ds.Annotations[appsv1.DeprecatedTemplateGeneration]
	return pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] == s.hash || found && pod.Labels[templateGenerationKey] == generation
}

func (s *daemonSync) available(pod *index.Pod) bool {
	available, at := pod.Available(s.ds.Spec.MinReadySeconds, s.now)
	s.wake = control.Earliest(s.wake, at)
	return available
}

// count returns the status, in which each node stands for its oldest Pod. It notes the hashes that Pods have.
func (s *daemonSync) count(l *layout, hashes sets.Set[string]) appsv1.DaemonSetStatus {
	status := appsv1.DaemonSetStatus{ObservedGeneration: s.ds.Generation, CollisionCount: s.ds.Status.CollisionCount, Conditions: s.ds.Status.Conditions}
	for _, p := range l.places {
		for _, pod := range p.pods {
			hashes.Insert(pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey])
		}
		status.DesiredNumberScheduled += control.Count(p.wanted)
		switch {
		case len(p.pods) == 0 || !p.exists:
		case !p.wanted:
			status.NumberMisscheduled++
		default:
			status.CurrentNumberScheduled++
			status.NumberReady += control.Count(p.pods[0].Ready)
			status.NumberAvailable += control.Count(s.available(p.pods[0]))
			status.UpdatedNumberScheduled += control.Count(s.updated(p.pods[0]))
		}
	}
	status.NumberUnavailable = status.DesiredNumberScheduled - status.NumberAvailable
	return status
}
