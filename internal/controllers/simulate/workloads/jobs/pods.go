package jobs

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
)

// manage brings the number of active Pods to what the Job wants now. It adds those that it creates to the status.
func (s *jobSync) manage(ctx context.Context) error {
	wanted := int(ptr.Deref(s.job.Spec.Parallelism, 1))
	switch {
	case s.suspended():
		wanted = 0
	case s.job.Spec.Completions != nil:
		wanted = max(0, min(wanted, s.completions()-s.succeeded()))
	case s.succeeded() > 0:
		wanted = len(s.active)
	}
	if surplus := s.surplus(wanted); len(surplus) > 0 {
		// Without their finalizers they are not counted as failed.
		if err := s.untrack(ctx, surplus); err != nil {
			return err
		}
		going := sets.New(surplus...)
		s.open = slices.DeleteFunc(s.open, going.Has)
		return s.stop(ctx, surplus)
	}
	missing := wanted - len(s.active)
	if waitsForEnd(s.job) {
		missing -= int(s.terminating)
	}
	if missing <= 0 || s.job.Spec.BackoffLimitPerIndex == nil && s.waitsUntil(s.retryAt) {
		return nil
	}
	missing = min(missing, control.Burst)
	var free []int
	if s.indexed() {
		free = s.freeIndexes(missing)
		missing = len(free)
	}
	ref := s.jobs.Reference(s.job)
	created, err := s.writer.Create(ctx, ref, missing, func(i int) *corev1.Pod {
		pod := control.NewPod(ref, &s.job.Spec.Template)
		track(pod)
		if s.indexed() {
			s.setIndex(pod, free[i])
		}
		return pod
	})
	s.status.Active += int32(created)
	return err
}

// waitsUntil reports whether a time is yet to come, and has the Job synced then.
func (s *jobSync) waitsUntil(at time.Time) bool {
	if !at.After(s.now.Time) {
		return false
	}
	s.jobs.Queue.AddAt(shared.KeyOf(s.job), at)
	return true
}

// stop deletes some of the active Pods.
func (s *jobSync) stop(ctx context.Context, pods []*index.Pod) error {
	if err := s.writer.Delete(ctx, s.jobs.Reference(s.job), pods); err != nil {
		return err
	}
	s.terminating += int32(len(pods))
	s.active = slices.DeleteFunc(s.active, sets.New(pods...).Has)
	return nil
}

// surplus returns the active Pods that are to go: those whose index is taken or invalid, and then those that have come least far.
func (s *jobSync) surplus(wanted int) (surplus []*index.Pod) {
	taken := sets.New[int]()
	isSurplus := func(pod *index.Pod) bool {
		i := s.indexOf(pod)
		defer taken.Insert(i)
		return i < 0 || taken.Has(i)
	}
	if len(s.active) <= wanted && (!s.indexed() || !slices.ContainsFunc(s.active, isSurplus)) {
		return nil
	}
	slices.SortFunc(s.active, func(a, b *index.Pod) int {
		return cmp.Or(control.CompareProgress(b, a), control.CompareRecord(b, a))
	})
	clear(taken)
	var kept int
	for _, pod := range s.active {
		if s.indexed() && isSurplus(pod) || kept == wanted {
			surplus = append(surplus, pod)
		} else {
			kept++
		}
	}
	return surplus
}

// freeIndexes returns those of the lowest indexes without a Pod whose back-off is over.
func (s *jobSync) freeIndexes(count int) (free []int) {
	taken := sets.New[int]()
	for _, pod := range s.open {
		if pod.Active() || pod.Terminating() && waitsForEnd(s.job) {
			taken.Insert(s.indexOf(pod))
		}
	}
	for i := range s.completedIndexes.gaps(s.completions()) {
		if count == 0 {
			break
		}
		if taken.Has(i) || s.failedIndexes.has(i) {
			continue
		}
		count--
		if last := s.awaitingRetry[i]; last == nil || !s.waitsUntil(last.Finished.Add(backoff(allEarlierFailures(last)+1))) {
			free = append(free, i)
		}
	}
	return free
}

func (s *jobSync) setIndex(pod *corev1.Pod, i int) {
	const key, variable, longestPrefix = batchv1.JobCompletionIndexAnnotation, "JOB_COMPLETION_INDEX", 58
	number := strconv.Itoa(i)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, number)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, key, number)
	name, suffix := s.job.Name, "-"+number+"-"
	pod.GenerateName, pod.Spec.Hostname = name[:min(len(name), longestPrefix-len(suffix))]+suffix, name+"-"+number
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for n := range containers {
			if c := &containers[n]; !slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == variable }) {
				source := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + key + "']"}}
				c.Env = append(c.Env, corev1.EnvVar{Name: variable, ValueFrom: source})
			}
		}
	}
	if s.job.Spec.BackoffLimitPerIndex == nil {
		return
	}
	var counted, ignored int
	if last := s.awaitingRetry[i]; last != nil {
		counted, ignored = earlierFailures(last)
		if s.ignores(last) {
			ignored++
		} else {
			counted++
		}
	}
	pod.Annotations[batchv1.JobIndexFailureCountAnnotation] = strconv.Itoa(counted)
	if ignored > 0 {
		pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation] = strconv.Itoa(ignored)
	}
}
