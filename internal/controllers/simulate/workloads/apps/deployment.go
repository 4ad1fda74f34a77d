package apps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource/validation"
)

const (
	revisionKey        = "deployment.kubernetes.io/revision"
	revisionHistoryKey = "deployment.kubernetes.io/revision-history"
	desiredReplicasKey = "deployment.kubernetes.io/desired-replicas"
	maxReplicasKey     = "deployment.kubernetes.io/max-replicas"
)

type deploymentController struct {
	cluster     *shared.Cluster
	deployments *control.Owners[*appsv1.Deployment]
	replicaSets *control.Dependents[*appsv1.Deployment, *appsv1.ReplicaSet, *appsv1.ReplicaSet]
	pods        *index.Pods
	statuses    client.Client[*appsv1.Deployment]
	events      *shared.Recorder
	hasher      *templateHasher
}

func registerDeployments(c *shared.Cluster, x *index.Set, hasher *templateHasher) {
	const name = "deployment-controller"
	dc := &deploymentController{
		cluster: c, pods: x.Pods, hasher: hasher, events: c.ControllerRecorder(name, name),
		statuses: shared.ControllerClient[*appsv1.Deployment](c, name).Subresource("status"),
	}
	dc.deployments = control.NewOwners(c, index.Of[*appsv1.Deployment](c), appsv1.SchemeGroupVersion.WithKind("Deployment"),
		func(d *appsv1.Deployment) *metav1.LabelSelector { return d.Spec.Selector }, dc.sync)
	dc.replicaSets = control.NewDependents(dc.deployments, x.ReplicaSets, shared.ControllerClient[*appsv1.ReplicaSet](c, name))
	x.Pods.OnChange(dc.observePod)
}

// observePod wakes a Deployment that may be waiting for an old Pod to end, which no ReplicaSet's status tells of.
func (dc *deploymentController) observePod(old, pod *index.Pod) {
	if old == nil || old.Ended() || pod != nil && !pod.Ended() && index.Controller(pod).UID == index.Controller(old).UID {
		return
	}
	rs := dc.replicaSets.Get(old.Namespace, index.Controller(old).Name)
	if d := dc.deployments.Of(old.Namespace, index.Controller(rs)); d != nil && d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		dc.deployments.Queue.Add(shared.KeyOf(d))
	}
}

// A rollout is one sync of one Deployment.
type rollout struct {
	*deploymentController
	d        *appsv1.Deployment
	replicas int32
	// current has the Deployment's template, and is nil until there is such a one. old has the others, the oldest first.
	// They are copies, which follow the writes of this sync.
	current *appsv1.ReplicaSet
	old     []*appsv1.ReplicaSet
	// status and revision are written at the end.
	status   appsv1.DeploymentStatus
	revision string
}

func (dc *deploymentController) sync(ctx context.Context, key workqueue.Key) error {
	if err := dc.replicaSets.Claim(ctx, key); err != nil {
		return err
	}
	r := &rollout{deploymentController: dc}
	dc.cluster.Current(func() {
		if r.d = dc.deployments.Get(key.Namespace, key.Name); r.d != nil {
			r.old = dc.replicaSets.List(r.d)
		}
	})
	d := r.d
	if d == nil {
		return nil
	}
	r.replicas, r.status, r.revision = ptr.Deref(d.Spec.Replicas, 1), *d.Status.DeepCopy(), d.Annotations[revisionKey]
	r.sortReplicaSets()

	began := dc.cluster.Registry.Now()
	failure := r.advance(ctx)
	// A step that fails does not get as far as to note a deadline that has passed, and must not be woken by it again and again.
	if deadline := r.deadline(); deadline.After(began) {
		dc.deployments.Queue.AddAt(key, deadline)
	}
	if r.revision == d.Annotations[revisionKey] && validation.Equal(r.status, d.Status) {
		return failure
	}
	// A write of the status may change annotations, and does not count as a new generation.
	err := shared.Edit(ctx, dc.statuses, d, func(latest *appsv1.Deployment) {
		latest.Status = *r.status.DeepCopy()
		if r.revision != "" {
			metav1.SetMetaDataAnnotation(&latest.ObjectMeta, revisionKey, r.revision)
		}
	})
	return cmp.Or(err, failure)
}

func (r *rollout) sortReplicaSets() {
	for i, rs := range r.old {
		r.old[i] = new(*rs)
	}
	slices.SortFunc(r.old, compareAge)
	for i, rs := range r.old {
		if sameTemplate(&rs.Spec.Template, &r.d.Spec.Template) {
			r.current, r.old = rs, slices.Delete(r.old, i, i+1)
			return
		}
	}
}

// compareAge falls back on revisions, since here many can be made within a second.
func compareAge(a, b *appsv1.ReplicaSet) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), compareRevision(a, b), cmp.Compare(a.Name, b.Name))
}

func compareRevision(a, b *appsv1.ReplicaSet) int {
	return cmp.Compare(numberIn(a, revisionKey), numberIn(b, revisionKey))
}

// numberIn returns the number in an annotation, or 0.
func numberIn(rs *appsv1.ReplicaSet, key string) int64 {
	n, _ := strconv.ParseInt(rs.Annotations[key], 10, 64)
	return n
}

func sameTemplate(a, b *corev1.PodTemplateSpec) bool {
	withoutHash := func(template corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
		template.Labels = maps.Clone(template.Labels)
		delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
		return &template
	}
	return validation.Equal(withoutHash(*a), withoutHash(*b))
}

// all returns the ReplicaSets, with the current one last.
func (r *rollout) all() []*appsv1.ReplicaSet {
	if r.current == nil {
		return slices.Clone(r.old)
	}
	return append(slices.Clone(r.old), r.current)
}

// advance takes the next step, and works out the status.
func (r *rollout) advance(ctx context.Context) error {
	deleted := r.d.DeletionTimestamp != nil
	if !deleted {
		r.notePause()
	}
	if err := r.refreshCurrent(ctx); err != nil {
		return err
	}
	if deleted {
		r.count()
		return nil
	}
	if r.d.Spec.Paused || r.wasScaled() {
		err := r.scaleAll(ctx)
		if err == nil && r.d.Spec.Paused {
			err = r.trimHistory(ctx)
		}
		if err == nil {
			r.count()
		}
		return err
	}
	step := r.roll
	if r.d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		step = r.recreate
	}
	if err := step(ctx); err != nil {
		return err
	}
	r.count()
	r.noteProgress()
	r.noteFailure()
	if r.complete() {
		return r.trimHistory(ctx)
	}
	return nil
}

func (r *rollout) nextRevision() int64 {
	var last int64
	for _, rs := range r.old {
		last = max(last, numberIn(rs, revisionKey))
	}
	return last + 1
}

// annotations returns those that the current ReplicaSet should have, given those that it has.
func (r *rollout) annotations(rs *appsv1.ReplicaSet) map[string]string {
	const longestHistory = 2000
	annotations := labels.Merge(rs.Annotations, nil)
	for key, value := range r.d.Annotations {
		switch key {
		case corev1.LastAppliedConfigAnnotation, revisionKey, revisionHistoryKey, desiredReplicasKey, maxReplicasKey, appsv1.DeprecatedRollbackTo:
		default:
			annotations[key] = value
		}
	}
	if next := r.nextRevision(); numberIn(rs, revisionKey) < next {
		if before := annotations[revisionKey]; before != "" {
			history := strings.TrimPrefix(annotations[revisionHistoryKey]+","+before, ",")
			for len(history) > longestHistory {
				_, history, _ = strings.Cut(history, ",")
			}
			annotations[revisionHistoryKey] = history
		}
		annotations[revisionKey] = strconv.FormatInt(next, 10)
	}
	return annotations
}

// refreshCurrent makes the current ReplicaSet the latest revision, as after an undo, and hands on what it takes from the Deployment.
func (r *rollout) refreshCurrent(ctx context.Context) error {
	rs := r.current
	if rs == nil {
		return nil
	}
	if annotations := r.annotations(rs); !maps.Equal(annotations, rs.Annotations) || rs.Spec.MinReadySeconds != r.d.Spec.MinReadySeconds {
		err := shared.Edit(ctx, r.replicaSets.Client, rs, func(latest *appsv1.ReplicaSet) {
			latest.Annotations, latest.Spec.MinReadySeconds = r.annotations(latest), r.d.Spec.MinReadySeconds
		})
		if err != nil {
			return err
		}
		rs.Annotations = annotations
	}
	r.revision = rs.Annotations[revisionKey]
	if r.condition(appsv1.DeploymentProgressing) == nil {
		r.setProgress(corev1.ConditionTrue, "FoundNewReplicaSet", fmt.Sprintf("Found new replica set %q", rs.Name))
	}
	return nil
}

func (r *rollout) createCurrent(ctx context.Context) error {
	const longestName = 253
	d := r.d
	hash := r.hasher.hash(&d.Spec.Template, d.Status.CollisionCount)
	hashLabel := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	rs := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: prefixed(d.Name, longestName-1-len(hash), hash),
			Labels: labels.Merge(d.Spec.Template.Labels, hashLabel), OwnerReferences: r.deployments.AsController(d),
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(r.allowedSize(0)), MinReadySeconds: d.Spec.MinReadySeconds, Selector: d.Spec.Selector.DeepCopy(), Template: d.Spec.Template,
		},
	}
	rs.Spec.Template.Labels, rs.Spec.Selector.MatchLabels = rs.Labels, labels.Merge(d.Spec.Selector.MatchLabels, hashLabel)
	rs.Annotations = labels.Merge(r.annotations(rs), r.sizeAnnotations())
	created, err := r.replicaSets.Client.Create(ctx, rs)
	switch {
	case apierrors.IsAlreadyExists(err):
		// Another template has the name, so the next try hashes differently. Or else it is an orphan to adopt, which has only just come.
		if other, _ := r.replicaSets.Client.Get(ctx, d.Namespace, rs.Name); other != nil && !r.couldAdopt(other) {
			r.status.CollisionCount = new(ptr.Deref(d.Status.CollisionCount, 0) + 1)
		}
		return err
	case shared.NamespaceIsGoing(err):
		return workqueue.Reported(err)
	case err != nil:
		message := fmt.Sprintf("Failed to create new replica set %q: %v", rs.Name, err)
		r.setProgress(corev1.ConditionFalse, "ReplicaSetCreateError", message)
		r.events.Warning(r.deployments.Reference(d), "ReplicaSetCreateError", "%s", message)
		return workqueue.Reported(err)
	}
	if size(created) > 0 {
		r.events.Normal(r.deployments.Reference(d), "ScalingReplicaSet", "Scaled up replica set %s from 0 to %d", created.Name, size(created))
	}
	r.current, r.revision = created, created.Annotations[revisionKey]
	r.setProgress(corev1.ConditionTrue, "NewReplicaSetCreated", fmt.Sprintf("Created new replica set %q", created.Name))
	return nil
}

func (r *rollout) couldAdopt(rs *appsv1.ReplicaSet) bool {
	return index.Controller(rs).UID == "" && rs.DeletionTimestamp == nil && index.Selector(r.d.Spec.Selector).Matches(labels.Set(rs.Labels))
}

// trimHistory deletes the oldest of the ReplicaSets that are beyond the limit, once they have no Pods.
func (r *rollout) trimHistory(ctx context.Context) error {
	history := slices.DeleteFunc(slices.Clone(r.old), func(rs *appsv1.ReplicaSet) bool { return rs.DeletionTimestamp != nil })
	slices.SortStableFunc(history, compareRevision)
	excess := max(0, len(history)-int(ptr.Deref(r.d.Spec.RevisionHistoryLimit, math.MaxInt32)))
	for _, rs := range history[:excess] {
		if size(rs) > 0 || rs.Status.Replicas > 0 || rs.Generation > rs.Status.ObservedGeneration {
			continue
		}
		if err := shared.Delete(ctx, r.replicaSets.Client, rs, metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	return nil
}
