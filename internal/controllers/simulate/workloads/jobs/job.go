// Package jobs has the controllers of Jobs and CronJobs, and that which deletes finished Jobs.
package jobs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
)

// Register adds the controllers to a cluster.
func Register(c *shared.Cluster, x *index.Set) {
	all := index.Of[*batchv1.Job](c)
	registerJobs(c, all, x.Pods)
	registerExpiry(c, all)
	registerCronJobs(c, all)
}

// A jobController runs Pods until enough have succeeded.
//
// Each Pod is counted once, whenever the server stops. It has a finalizer until it is counted, which takes
// three writes: the status lists it as uncounted, it loses the finalizer, and the status adds it to a counter.
type jobController struct {
	cluster  *shared.Cluster
	jobs     *control.Owners[*batchv1.Job]
	pods     *control.Dependents[*batchv1.Job, *index.Pod, *corev1.Pod]
	writer   control.PodWriter
	statuses client.Client[*batchv1.Job]
	// leftovers has the Pods whose finalizer may have no Job to take it off.
	leftovers *shared.Queue

	// records are by the Job's UID. The manager's lock guards them.
	records map[types.UID]*record
}

// A record follows one Job's Pods.
type record struct {
	// open has the Pods that have not ended, or are not counted yet. The others are of no more interest, however many they are.
	open map[string]*index.Pod
	// lastSuccess is when a Pod last succeeded, and failures has when each Pod has failed since then.
	lastSuccess time.Time
	failures    map[types.UID]time.Time
}

func registerJobs(c *shared.Cluster, all *index.Index[*batchv1.Job], pods *index.Pods) {
	const name = "job-controller"
	jc := &jobController{
		cluster: c, writer: control.NewPodWriter(c, name, name), statuses: shared.ControllerClient[*batchv1.Job](c, name).Subresource("status"),
	}
	jc.jobs = control.NewOwners(c, all, batchv1.SchemeGroupVersion.WithKind("Job"), func(job *batchv1.Job) *metav1.LabelSelector { return job.Spec.Selector }, jc.sync)
	jc.pods = control.NewDependents(jc.jobs, pods, jc.writer.Client)
	jc.pods.Adopted = track
	jc.leftovers = c.NewQueue("job-leftovers", jc.syncLeftover)
	c.OnReset(func() { jc.records = map[types.UID]*record{} })
	all.OnChange(jc.observeJob)
	pods.OnChange(jc.observePod)
}

func track(pod *corev1.Pod) {
	if !slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer) {
		pod.Finalizers = append(pod.Finalizers, batchv1.JobTrackingFinalizer)
	}
}

func managedElsewhere(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName
}

// condition returns the first true condition that is of one of the types, or nil.
func condition(status *batchv1.JobStatus, among ...batchv1.JobConditionType) *batchv1.JobCondition {
	for i, c := range status.Conditions {
		if c.Status == corev1.ConditionTrue && slices.Contains(among, c.Type) {
			return &status.Conditions[i]
		}
	}
	return nil
}

// finish returns the condition with which a Job has finished, or nil.
func finish(job *batchv1.Job) *batchv1.JobCondition {
	return condition(&job.Status, batchv1.JobComplete, batchv1.JobFailed)
}

// failed reports whether a Pod counts as failed. One that is deleted does at once, unless its replacement is to wait for its end.
func failed(job *batchv1.Job, pod *index.Pod) bool {
	if job.DeletionTimestamp != nil && pod.Deleted() {
		return false // it only goes with its Job
	}
	return pod.Phase == corev1.PodFailed || pod.Terminating() && !waitsForEnd(job)
}

func waitsForEnd(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.PodReplacementPolicy, "") == batchv1.Failed || job.Spec.PodFailurePolicy != nil
}

func (jc *jobController) observeJob(old, job *batchv1.Job) {
	if old == nil || job != nil && (finish(job) == nil || finish(old) != nil) {
		return
	}
	delete(jc.records, old.UID)
	for _, pod := range jc.pods.ControlledBy(old) {
		if pod.Tracked {
			jc.leftovers.Add(shared.KeyOf(pod))
		}
	}
}

func (jc *jobController) observePod(old, pod *index.Pod) {
	if r := jc.records[index.Controller(old).UID]; r != nil {
		delete(r.open, old.Name)
	}
	if pod == nil {
		return
	}
	job := jc.jobs.Of(pod.Namespace, index.Controller(pod))
	if job != nil && jc.records[job.UID] != nil {
		jc.records[job.UID].add(job, pod)
	}
	if jc.isLeftover(pod) {
		jc.leftovers.Add(shared.KeyOf(pod))
	}
}

func (r *record) add(job *batchv1.Job, pod *index.Pod) {
	if pod.Tracked || !pod.Ended() {
		r.open[pod.Name] = pod
	}
	_, known := r.failures[pod.UID]
	switch {
	case pod.Deleted() && !pod.Tracked: // it has been dealt with, or else the controller itself has deleted it
	case pod.Phase == corev1.PodSucceeded && !pod.Finished.Before(r.lastSuccess):
		r.lastSuccess = pod.Finished
		maps.DeleteFunc(r.failures, func(_ types.UID, at time.Time) bool { return !at.After(pod.Finished) })
	case failed(job, pod) && !known && pod.Finished.After(r.lastSuccess):
		r.failures[pod.UID] = pod.Finished
	}
}

// retryAt returns when the failures since the last success allow for new Pods.
func (r *record) retryAt() (at time.Time) {
	for _, failure := range r.failures {
		if failure.After(at) {
			at = failure
		}
	}
	return at.Add(backoff(len(r.failures)))
}

func backoff(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	return min(10*time.Second<<min(failures-1, 10), 10*time.Minute)
}

// recordOf returns a Job's record. The caller has the manager's lock.
func (jc *jobController) recordOf(job *batchv1.Job) *record {
	r := jc.records[job.UID]
	if r == nil {
		r = &record{open: map[string]*index.Pod{}, failures: map[types.UID]time.Time{}}
		for _, pod := range jc.pods.ControlledBy(job) {
			r.add(job, pod)
		}
		jc.records[job.UID] = r
	}
	return r
}

// isLeftover reports whether a Pod has the finalizer, and no Job that would count it. The caller has the manager's lock.
func (jc *jobController) isLeftover(pod *index.Pod) bool {
	if pod == nil || !pod.Tracked {
		return false
	}
	ref := index.Controller(pod)
	if ref.UID != "" && (ref.Kind != jc.jobs.Kind.Kind || ref.APIVersion != batchv1.SchemeGroupVersion.String()) {
		return false
	}
	job := jc.jobs.Of(pod.Namespace, ref)
	return job == nil || !managedElsewhere(job) && finish(job) != nil
}

func (jc *jobController) syncLeftover(ctx context.Context, key workqueue.Key) error {
	var pods []*index.Pod
	jc.cluster.Current(func() {
		if pod := jc.pods.Get(key.Namespace, key.Name); jc.isLeftover(pod) {
			pods = append(pods, pod)
		}
	})
	return jc.untrack(ctx, pods)
}

func (jc *jobController) untrack(ctx context.Context, pods []*index.Pod) error {
	return control.Each(len(pods), func(i int) error {
		return client.IgnoreLostRace(shared.Edit(ctx, jc.writer.Client, pods[i], func(pod *corev1.Pod) {
			pod.Finalizers = slices.DeleteFunc(pod.Finalizers, func(name string) bool { return name == batchv1.JobTrackingFinalizer })
		}))
	})
}

// registerExpiry has Jobs deleted once their ttlSecondsAfterFinished have passed.
func registerExpiry(c *shared.Cluster, all *index.Index[*batchv1.Job]) {
	writer := shared.ControllerClient[*batchv1.Job](c, "ttl-after-finished-controller")
	expires := func(job *batchv1.Job) bool {
		return job != nil && job.DeletionTimestamp == nil && job.Spec.TTLSecondsAfterFinished != nil && finish(job) != nil
	}
	var queue *shared.Queue
	queue = c.NewQueue("ttl-after-finished", func(ctx context.Context, key workqueue.Key) error {
		var job *batchv1.Job
		c.Current(func() { job = all.Get(key.Namespace, key.Name) })
		if !expires(job) || finish(job).LastTransitionTime.IsZero() {
			return nil
		}
		if at := finish(job).LastTransitionTime.Add(time.Duration(*job.Spec.TTLSecondsAfterFinished) * time.Second); at.After(c.Registry.Now()) {
			queue.AddAt(key, at)
			return nil
		}
		return shared.Delete(ctx, writer, job, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	})
	all.OnChange(func(old, job *batchv1.Job) {
		if expires(old) || expires(job) {
			queue.Add(shared.KeyOf(cmp.Or(job, old)))
		}
	})
}
