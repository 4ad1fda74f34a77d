package apps

import (
	"cmp"
	"context"
	"errors"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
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

type statefulSetController struct {
	cluster    *shared.Cluster
	sets       *control.Owners[*appsv1.StatefulSet]
	pods       *control.Dependents[*appsv1.StatefulSet, *index.Pod, *corev1.Pod]
	history    *history[*appsv1.StatefulSet]
	claimIndex *index.Index[*corev1.PersistentVolumeClaim]
	claims     client.Client[*corev1.PersistentVolumeClaim]
	statuses   client.Client[*appsv1.StatefulSet]
	events     *shared.Recorder
}

func registerStatefulSets(c *shared.Cluster, x *index.Set, revisions *index.Index[*revision]) {
	const name = "statefulset-controller"
	sc := &statefulSetController{
		cluster: c, claimIndex: x.Claims, events: c.ControllerRecorder(name, name),
		claims:   shared.ControllerClient[*corev1.PersistentVolumeClaim](c, name),
		statuses: shared.ControllerClient[*appsv1.StatefulSet](c, name).Subresource("status"),
	}
	sc.sets = control.NewOwners(c, index.Of[*appsv1.StatefulSet](c), appsv1.SchemeGroupVersion.WithKind("StatefulSet"),
		func(set *appsv1.StatefulSet) *metav1.LabelSelector { return set.Spec.Selector }, sc.sync)
	sc.pods = control.NewDependents(sc.sets, x.Pods, shared.ControllerClient[*corev1.Pod](c, name))
	sc.pods.Eligible = func(set *appsv1.StatefulSet, pod *index.Pod) bool { return ordinalOf(set, pod) >= 0 }
	sc.history = newHistory(c, sc.sets, revisions, name)
	x.Claims.OnChange(sc.observeClaim)
}

// ordinalOf returns the number in a Pod's name, or -1 if that is not the name of one of a set's Pods.
func ordinalOf(set *appsv1.StatefulSet, pod *index.Pod) int {
	parent, number := cutLast(pod.Name)
	ordinal, err := strconv.ParseUint(number, 10, 31)
	if err != nil || parent != set.Name || len(number) > 1 && number[0] == '0' {
		return -1
	}
	return int(ordinal)
}

func cutLast(name string) (before, after string) {
	i := strings.LastIndexByte(name, '-')
	return name[:max(i, 0)], name[i+1:]
}

// A statefulSync is one sync of one StatefulSet.
type statefulSync struct {
	*statefulSetController
	set *appsv1.StatefulSet
	now time.Time
	// The set wants the ordinals from first, up to but not including end.
	first, end int
	// members are the Pods that have those, and condemned the others. Both are in the order of their ordinals.
	members, condemned []member
	// current is the revision that the set is leaving, and update the one that it is going to. At rest they are the same.
	current, update *revision
}

type member struct {
	ordinal int
	// Pod is nil if it is yet to be created.
	*index.Pod
}

func (sc *statefulSetController) sync(ctx context.Context, key workqueue.Key) error {
	if err := errors.Join(sc.pods.Claim(ctx, key), sc.history.Claim(ctx, key)); err != nil {
		return err
	}
	s := &statefulSync{statefulSetController: sc, now: sc.cluster.Registry.Now()}
	var pods []*index.Pod
	var revisions []*revision
	var data []byte
	var err error
	sc.cluster.Current(func() {
		if s.set = sc.sets.Get(key.Namespace, key.Name); s.set != nil {
			pods = sc.pods.List(s.set)
			revisions, data, err = sc.history.read(s.set, &s.set.Spec.Template)
		}
	})
	if s.set == nil || err != nil {
		return err
	}
	s.sortPods(pods)
	if s.set.DeletionTimestamp != nil {
		// The garbage collector may be taking its revisions, which must not be made again.
		s.current, s.update = &revision{}, &revision{}
		s.current.Name, s.update.Name = s.set.Status.CurrentRevision, s.set.Status.UpdateRevision
		return s.writeStatus(ctx)
	}
	if err := s.findRevisions(ctx, revisions, data); err != nil {
		return err
	}
	failure := s.advance(ctx)
	if err := s.writeStatus(ctx); err != nil {
		return err
	}
	// Revisions that are in use do not count towards the limit.
	revisions = slices.DeleteFunc(revisions, func(r *revision) bool {
		return r.Name == s.current.Name || r.Name == s.update.Name || slices.ContainsFunc(pods, func(pod *index.Pod) bool { return isAt(pod, r) })
	})
	return cmp.Or(failure, sc.history.trim(ctx, revisions, s.set.Spec.RevisionHistoryLimit, func(*revision) bool { return false }))
}

func isAt(pod *index.Pod, r *revision) bool {
	return pod.Labels[appsv1.StatefulSetRevisionLabel] == r.Name
}

func (s *statefulSync) sortPods(pods []*index.Pod) {
	if s.set.Spec.Ordinals != nil {
		s.first = int(s.set.Spec.Ordinals.Start)
	}
	s.end = s.first + int(ptr.Deref(s.set.Spec.Replicas, 1))
	// However large the set is to be, this sync creates no more than a burst.
	s.members = make([]member, min(s.end-s.first, len(pods)+control.Burst))
	for i := range s.members {
		s.members[i].ordinal = s.first + i
	}
	for _, pod := range pods {
		switch ordinal := ordinalOf(s.set, pod); {
		case ordinal < 0:
		case !s.wants(ordinal):
			s.condemned = append(s.condemned, member{ordinal, pod})
		case ordinal-s.first < len(s.members):
			s.members[ordinal-s.first].Pod = pod
		}
	}
	slices.SortFunc(s.condemned, func(a, b member) int { return cmp.Compare(a.ordinal, b.ordinal) })
}

func (s *statefulSync) wants(ordinal int) bool { return s.first <= ordinal && ordinal < s.end }

func (s *statefulSync) findRevisions(ctx context.Context, revisions []*revision, data []byte) (err error) {
	const longestPrefix = 223
	set, collisions := s.set, ptr.Deref(s.set.Status.CollisionCount, 0)
	s.update, err = s.history.record(ctx, set, revisions, data, func() metav1.ObjectMeta {
		sum := fnv.New32()
		sum.Write(strconv.AppendInt(slices.Clip(data), int64(collisions), 10))
		hash := encodeHash(sum.Sum32())
		return metav1.ObjectMeta{
			Name: prefixed(set.Name, longestPrefix, hash), Labels: labels.Merge(set.Spec.Template.Labels, labels.Set{"controller.kubernetes.io/hash": hash}),
		}
	})
	if errors.Is(err, errCollision) {
		return cmp.Or(shared.Edit(ctx, s.statuses, set, func(latest *appsv1.StatefulSet) { latest.Status.CollisionCount = new(collisions + 1) }), err)
	}
	s.current = s.update
	if i := slices.IndexFunc(revisions, func(r *revision) bool { return r.Name == set.Status.CurrentRevision }); i >= 0 {
		s.current = revisions[i]
	}
	return err
}

func (s *statefulSync) available(pod *index.Pod) bool {
	available, _ := pod.Available(s.set.Spec.MinReadySeconds, s.now)
	return available && pod.Phase == corev1.PodRunning
}

func (s *statefulSync) healthy(m member) bool {
	return m.Pod != nil && !m.Deleted() && s.available(m.Pod)
}

// advance makes the Pods that are missing, then deletes those that are condemned, and then replaces those that are outdated.
func (s *statefulSync) advance(ctx context.Context) error {
	if s.set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		return s.advanceInParallel(ctx)
	}
	for _, m := range s.members {
		// Only a Pod that holds up no other has its claims and labels looked after.
		if m.Pod != nil && !m.Ended() && m.Phase != corev1.PodPending && !s.healthy(m) {
			return nil
		}
		if s.needsTending(m) {
			if err := s.tend(ctx, m); err != nil {
				return err
			}
		}
		if !s.healthy(m) {
			return nil
		}
	}
	if len(s.condemned) == 0 {
		return s.replaceOutdated(ctx)
	}
	if err := s.handOverClaims(ctx); err != nil {
		return err
	}
	// The last goes first. If it is unhealthy, then only if all the others are healthy.
	last := s.condemned[len(s.condemned)-1]
	if last.Deleted() || !s.healthy(last) && slices.IndexFunc(s.condemned, func(m member) bool { return !s.healthy(m) }) < len(s.condemned)-1 {
		return nil
	}
	return s.deletePod(ctx, last)
}

func (s *statefulSync) advanceInParallel(ctx context.Context) error {
	var needy []member
	for _, m := range s.members {
		if s.needsTending(m) {
			needy = append(needy, m)
		}
	}
	if err := control.SlowStart(len(needy), func(i int) error { return s.tend(ctx, needy[i]) }); err != nil {
		return err
	}
	if err := s.handOverClaims(ctx); err != nil {
		return err
	}
	if err := control.Each(len(s.condemned), func(i int) error { return s.deletePod(ctx, s.condemned[i]) }); err != nil {
		return err
	}
	return s.replaceOutdated(ctx)
}

func (s *statefulSync) partition() int {
	if rolling := s.set.Spec.UpdateStrategy.RollingUpdate; rolling != nil {
		return int(ptr.Deref(rolling.Partition, 0))
	}
	return 0
}

// replaceOutdated deletes Pods of other revisions, from the last down to the partition.
func (s *statefulSync) replaceOutdated(ctx context.Context) error {
	strategy := s.set.Spec.UpdateStrategy
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return nil
	}
	outdated := func(m member) bool { return m.Pod != nil && !m.Deleted() && !m.Ended() && !isAt(m.Pod, s.update) }
	candidates := slices.Backward(s.members[min(s.partition(), len(s.members)):])
	if !s.cluster.Registry.Level().Enabled("MaxUnavailableStatefulSet") {
		for _, m := range candidates {
			if outdated(m) {
				return s.deletePod(ctx, m)
			}
			if !s.healthy(m) {
				break
			}
		}
		return nil
	}
	spare := int32(1)
	if strategy.RollingUpdate != nil {
		spare = max(1, scaled(strategy.RollingUpdate.MaxUnavailable, int32(s.end-s.first), false))
	}
	for _, m := range s.members {
		spare -= control.Count(!s.healthy(m))
	}
	for _, m := range candidates {
		if spare > 0 && outdated(m) {
			if err := s.deletePod(ctx, m); err != nil {
				return err
			}
			spare--
		}
	}
	return nil
}

func (s *statefulSync) writeStatus(ctx context.Context) error {
	set := s.set
	status := appsv1.StatefulSetStatus{
		ObservedGeneration: set.Generation, CurrentRevision: s.current.Name, UpdateRevision: s.update.Name,
		CollisionCount: new(ptr.Deref(set.Status.CollisionCount, 0)), Conditions: set.Status.Conditions,
	}
	s.cluster.Current(func() {
		for _, pod := range s.pods.ControlledBy(set) {
			_, at := pod.Available(set.Spec.MinReadySeconds, s.now)
			s.sets.Queue.AddAtLocked(shared.KeyOf(set), at)
			status.Replicas++
			status.ReadyReplicas += control.Count(pod.Ready && pod.Phase == corev1.PodRunning)
			status.AvailableReplicas += control.Count(s.available(pod))
			status.CurrentReplicas += control.Count(!pod.Deleted() && isAt(pod, s.current))
			status.UpdatedReplicas += control.Count(!pod.Deleted() && isAt(pod, s.update))
		}
	})
	wanted, rolls := int32(s.end-s.first), set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType
	if rolls && status.Replicas == wanted && status.UpdatedReplicas == wanted && status.ReadyReplicas == wanted {
		status.CurrentRevision, status.CurrentReplicas = status.UpdateRevision, status.UpdatedReplicas
	}
	if validation.Equal(status, set.Status) {
		return nil
	}
	err := shared.Edit(ctx, s.statuses, set, func(latest *appsv1.StatefulSet) { latest.Status = *status.DeepCopy() })
	if set.Spec.PodManagementPolicy == appsv1.ParallelPodManagement {
		shared.Coalesce(ctx, int(status.Replicas))
	}
	return err
}
