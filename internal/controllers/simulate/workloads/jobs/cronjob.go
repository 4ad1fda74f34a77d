package jobs

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource/validation"
)

type cronController struct {
	cluster  *shared.Cluster
	cronJobs *index.Index[*batchv1.CronJob]
	jobs     *index.Index[*batchv1.Job]
	queue    *shared.Queue
	writer   client.Client[*batchv1.Job]
	statuses client.Client[*batchv1.CronJob]
	events   *shared.Recorder
}

func registerCronJobs(c *shared.Cluster, all *index.Index[*batchv1.Job]) {
	const name = "cronjob-controller"
	cc := &cronController{
		cluster: c, cronJobs: index.Of[*batchv1.CronJob](c), jobs: all, events: c.ControllerRecorder(name, name),
		writer: shared.ControllerClient[*batchv1.Job](c, name), statuses: shared.ControllerClient[*batchv1.CronJob](c, name).Subresource("status"),
	}
	cc.queue = c.NewQueue("cronjob", cc.sync)
	cc.cronJobs.OnChange(cc.observeCronJob)
	all.OnChange(func(old, job *batchv1.Job) {
		for _, each := range [...]*batchv1.Job{old, job} {
			if ref := index.Controller(each); ref.Kind == "CronJob" {
				cc.queue.Add(workqueue.Key{Namespace: each.Namespace, Name: ref.Name})
			}
		}
	})
}

func (cc *cronController) observeCronJob(old, cj *batchv1.CronJob) {
	if old == nil || cj == nil || old.Spec.Schedule == cj.Spec.Schedule && ptr.Equal(old.Spec.TimeZone, cj.Spec.TimeZone) {
		cc.queue.Add(shared.KeyOf(cmp.Or(cj, old)))
		return
	}
	// A new schedule does not look back for runs that it would have had, until something else changes.
	if s, err := scheduleOf(cj); err == nil {
		cc.queue.AddAtLocked(shared.KeyOf(cj), s.next(cc.cluster.Registry.Now()))
	}
}

// A cronSync is one sync of one CronJob.
type cronSync struct {
	*cronController
	cj     *batchv1.CronJob
	ref    corev1.ObjectReference
	status batchv1.CronJobStatus
}

func (cc *cronController) sync(ctx context.Context, key workqueue.Key) error {
	s := &cronSync{cronController: cc}
	var owned []*batchv1.Job
	cc.cluster.Current(func() {
		if s.cj = cc.cronJobs.Get(key.Namespace, key.Name); s.cj != nil {
			owned = cc.jobs.List(s.cj)
		}
	})
	if s.cj == nil {
		return nil
	}
	s.ref, s.status = shared.Reference(batchv1.SchemeGroupVersion.WithKind("CronJob"), s.cj), *s.cj.Status.DeepCopy()
	slices.SortFunc(owned, func(a, b *batchv1.Job) int {
		started := func(job *batchv1.Job) time.Time { return ptr.Deref(job.Status.StartTime, job.CreationTimestamp).Time }
		return cmp.Or(started(a).Compare(started(b)), cmp.Compare(a.Name, b.Name))
	})
	s.noteJobs(owned)
	failure := s.startDue(ctx)
	if !validation.Equal(s.status, s.cj.Status) {
		if err := shared.Edit(ctx, cc.statuses, s.cj, func(latest *batchv1.CronJob) { latest.Status = *s.status.DeepCopy() }); err != nil {
			return err
		}
	}
	return cmp.Or(failure,
		s.trimHistory(ctx, owned, batchv1.JobComplete, s.cj.Spec.SuccessfulJobsHistoryLimit),
		s.trimHistory(ctx, owned, batchv1.JobFailed, s.cj.Spec.FailedJobsHistoryLimit))
}

// deactivate takes a Job off the list of active ones, and reports whether it was there.
func (s *cronSync) deactivate(uid types.UID) bool {
	before := len(s.status.Active)
	s.status.Active = slices.DeleteFunc(s.status.Active, func(ref corev1.ObjectReference) bool { return ref.UID == uid })
	return len(s.status.Active) < before
}

func (s *cronSync) isActive(job *batchv1.Job) bool {
	return slices.ContainsFunc(s.status.Active, func(ref corev1.ObjectReference) bool { return ref.UID == job.UID })
}

func (s *cronSync) noteJobs(owned []*batchv1.Job) {
	for _, job := range owned {
		end := finish(job)
		if end == nil && !s.isActive(job) && job.DeletionTimestamp == nil {
			s.events.Warning(s.ref, "UnexpectedJob", "Saw a job that the controller did not create or forgot: %s", job.Name)
		}
		if end != nil && s.deactivate(job.UID) {
			s.events.Normal(s.ref, "SawCompletedJob", "Saw completed job: %s, condition: %s", job.Name, end.Type)
		}
		if at := job.Status.CompletionTime; at != nil && end != nil && end.Type == batchv1.JobComplete && !at.Before(cmp.Or(s.status.LastSuccessfulTime, at)) {
			s.status.LastSuccessfulTime = at
		}
	}
	for _, ref := range slices.Clone(s.status.Active) {
		if s.job(ref.Name) == nil {
			s.events.Normal(s.ref, "MissingJob", "Active job went missing: %s", ref.Name)
			s.deactivate(ref.UID)
		}
	}
}

func (s *cronSync) job(name string) (job *batchv1.Job) {
	s.cluster.Current(func() { job = s.jobs.Get(s.cj.Namespace, name) })
	return job
}

func (s *cronSync) trimHistory(ctx context.Context, owned []*batchv1.Job, end batchv1.JobConditionType, limit *int32) error {
	history := slices.DeleteFunc(slices.Clone(owned), func(job *batchv1.Job) bool { return condition(&job.Status, end) == nil })
	for _, job := range history[:max(0, len(history)-int(ptr.Deref(limit, math.MaxInt32)))] {
		if err := s.deleteJob(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

func (s *cronSync) deleteJob(ctx context.Context, job *batchv1.Job) error {
	if job == nil || job.DeletionTimestamp != nil {
		return nil
	}
	if err := shared.Delete(ctx, s.writer, job, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}); err != nil {
		s.events.Warning(s.ref, "FailedDelete", "Deleted job: %v", err)
		return workqueue.Reported(err)
	}
	s.events.Normal(s.ref, "SuccessfulDelete", "Deleted job %s", job.Name)
	return nil
}

// startDue starts the latest run that has fallen due, and none before it.
func (s *cronSync) startDue(ctx context.Context) error {
	const tooManyMissed = 100
	cj, now := s.cj, s.cluster.Registry.Now()
	if cj.DeletionTimestamp != nil || ptr.Deref(cj.Spec.Suspend, false) {
		return nil
	}
	times, err := scheduleOf(cj)
	if err != nil {
		s.events.Warning(s.ref, "UnparseableSchedule", "unparseable schedule: %q : %v", cj.Spec.Schedule, err)
		return nil
	}
	s.queue.AddAt(shared.KeyOf(cj), times.next(now))
	since := times.origin
	if seconds := cj.Spec.StartingDeadlineSeconds; seconds != nil && float64(*seconds) < now.Sub(since).Seconds() {
		since = now.Add(-time.Duration(*seconds) * time.Second)
	}
	due := times.latest(since, now)
	if due.IsZero() {
		return nil
	}
	if first := times.next(since); due.Sub(first)/times.next(first).Sub(first) >= tooManyMissed {
		s.events.Warning(s.ref, "TooManyMissedTimes", "too many missed start times. Set or decrease .spec.startingDeadlineSeconds or check clock skew")
	}
	name := cj.Name + "-" + strconv.FormatInt(due.Unix()/60, 10)
	if slices.ContainsFunc(s.status.Active, func(ref corev1.ObjectReference) bool { return ref.Name == name }) {
		return nil
	}
	if cj.Spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(s.status.Active) > 0 {
		s.events.Normal(s.ref, "JobAlreadyActive", "Not starting job because prior execution is running and concurrency policy is Forbid")
		return nil
	}
	for cj.Spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent && len(s.status.Active) > 0 {
		if err := s.deleteJob(ctx, s.job(s.status.Active[0].Name)); err != nil {
			return err
		}
		s.deactivate(s.status.Active[0].UID)
	}
	return s.start(ctx, name, due)
}

func (s *cronSync) start(ctx context.Context, name string, due time.Time) error {
	template := &s.cj.Spec.JobTemplate
	job, err := s.writer.Create(ctx, &batchv1.Job{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: s.cj.Namespace, Name: name, Labels: template.Labels,
		Annotations:     labels.Merge(template.Annotations, labels.Set{batchv1.CronJobScheduledTimestampAnnotation: due.Format(time.RFC3339)}),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(s.cj, s.ref.GroupVersionKind())},
	}})
	switch {
	case apierrors.IsAlreadyExists(err):
		// If it is this CronJob's, the server stopped before it had written the status.
		if job = s.job(name); index.Controller(job).UID != s.cj.UID {
			return nil
		}
	case shared.NamespaceIsGoing(err):
		return nil
	case err != nil:
		s.events.Warning(s.ref, "FailedCreate", "Error creating job: %v", err)
		return workqueue.Reported(err)
	default:
		s.events.Normal(s.ref, "SuccessfulCreate", "Created job %s", name)
	}
	s.status.Active = append(s.status.Active, shared.Reference(batchv1.SchemeGroupVersion.WithKind("Job"), job))
	s.status.LastScheduleTime = &metav1.Time{Time: due}
	return nil
}
