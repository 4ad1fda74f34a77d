package jobs

import (
	"cmp"
	"context"
	"maps"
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
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A jobSync is one sync of one Job that has not finished.
type jobSync struct {
	*jobController
	job *batchv1.Job
	now metav1.Time
	// open and retryAt are from the Job's record. active has the open Pods that are to go on.
	open, active []*index.Pod
	terminating  int32
	retryAt      time.Time

	// status is being worked out, and stored is what was last written.
	status, stored batchv1.JobStatus
	// successes and failures are the Pods that have ended, and that the status does not count or list yet.
	successes, failures []*index.Pod
	// The rest is for an Indexed Job. Under backoffLimitPerIndex, an index's last failed Pod stays tracked
	// until its replacement exists, since it holds the index's count of failures.
	completedIndexes, failedIndexes indexes
	awaitingRetry                   map[int]*index.Pod
}

func (jc *jobController) sync(ctx context.Context, key workqueue.Key) error {
	var job *batchv1.Job
	runs := func() bool {
		job = jc.jobs.Get(key.Namespace, key.Name)
		return job != nil && !managedElsewhere(job) && finish(job) == nil
	}
	var running bool
	jc.cluster.Current(func() { running = runs() })
	if !running {
		return nil
	}
	if err := jc.pods.Claim(ctx, key); err != nil {
		return err
	}
	s := &jobSync{jobController: jc, now: jc.cluster.Now()}
	jc.cluster.Current(func() {
		if runs() {
			r := jc.recordOf(job)
			s.job, s.open, s.retryAt = job, slices.AppendSeq(make([]*index.Pod, 0, len(r.open)), maps.Values(r.open)), r.retryAt()
		}
	})
	if s.job == nil {
		return nil
	}
	return s.run(ctx)
}

func (s *jobSync) run(ctx context.Context) error {
	s.status, s.stored = *s.job.Status.DeepCopy(), s.job.Status
	s.status.UncountedTerminatedPods = cmp.Or(s.status.UncountedTerminatedPods, &batchv1.UncountedTerminatedPods{})
	if s.status.StartTime == nil && !s.suspended() {
		s.status.StartTime = &s.now
	}
	s.sortPods()
	var failure error
	var noteSuspension func()
	verdict := s.judge()
	if verdict != nil {
		if err := s.stop(ctx, s.active); err != nil {
			return err
		}
	} else {
		lives := s.job.DeletionTimestamp == nil
		if lives {
			failure = s.manage(ctx)
		}
		if verdict = s.judgeCompletions(); verdict == nil && lives {
			noteSuspension = s.setSuspended()
		}
	}
	s.status.Active, s.status.Terminating = s.status.Active+int32(len(s.active)), &s.terminating
	s.status.Ready = new(int32(0))
	for _, pod := range s.active {
		*s.status.Ready += control.Count(pod.Ready)
	}
	if err := s.account(ctx, verdict); err != nil {
		return err
	}
	if noteSuspension != nil {
		noteSuspension()
	}
	return failure
}

func (s *jobSync) suspended() bool { return ptr.Deref(s.job.Spec.Suspend, false) }

func (s *jobSync) indexed() bool {
	return ptr.Deref(s.job.Spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func (s *jobSync) completions() int { return int(ptr.Deref(s.job.Spec.Completions, 0)) }

// indexOf returns a Pod's completion index, or -1 if it has none that the Job has.
func (s *jobSync) indexOf(pod *index.Pod) int {
	i, err := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
	if err != nil || i < 0 || i >= s.completions() {
		return -1
	}
	return i
}

func (s *jobSync) sortPods() {
	uncounted := s.status.UncountedTerminatedPods
	listed := sets.New(uncounted.Succeeded...).Insert(uncounted.Failed...)
	s.status.Active = 0
	for _, pod := range s.open {
		s.terminating += control.Count(pod.Terminating())
		switch {
		case pod.Active():
			s.active = append(s.active, pod)
		case !pod.Tracked || listed.Has(pod.UID) || s.indexed() && s.indexOf(pod) < 0:
		case pod.Phase == corev1.PodSucceeded:
			s.successes = append(s.successes, pod)
		case failed(s.job, pod):
			s.failures = append(s.failures, pod)
		}
	}
	slices.SortFunc(s.failures, func(a, b *index.Pod) int { return cmp.Or(a.Finished.Compare(b.Finished), cmp.Compare(a.Name, b.Name)) })
	if !s.indexed() {
		return
	}
	s.completedIndexes = parseIndexes(s.status.CompletedIndexes, s.completions())
	s.failedIndexes = parseIndexes(ptr.Deref(s.status.FailedIndexes, ""), s.completions())
	for _, pod := range s.successes {
		if !s.failedIndexes.has(s.indexOf(pod)) {
			s.completedIndexes = s.completedIndexes.with(s.indexOf(pod))
		}
	}
	if s.job.Spec.BackoffLimitPerIndex != nil {
		s.sortFailuresByIndex()
	}
}

func (s *jobSync) sortFailuresByIndex() {
	s.awaitingRetry = map[int]*index.Pod{}
	for _, pod := range s.failures {
		i := s.indexOf(pod)
		action, _ := s.actionFor(pod)
		counted, ignored := earlierFailures(pod)
		switch {
		case s.completedIndexes.has(i) || s.failedIndexes.has(i):
		case action == batchv1.PodFailurePolicyActionFailIndex || action != batchv1.PodFailurePolicyActionIgnore && counted >= int(*s.job.Spec.BackoffLimitPerIndex):
			s.failedIndexes = s.failedIndexes.with(i)
			delete(s.awaitingRetry, i)
		case s.awaitingRetry[i] == nil || counted+ignored >= allEarlierFailures(s.awaitingRetry[i]):
			s.awaitingRetry[i] = pod
		}
	}
	for _, pod := range s.active {
		delete(s.awaitingRetry, s.indexOf(pod))
	}
}

// earlierFailures returns how often a Pod's index had failed before it was made.
func earlierFailures(pod *index.Pod) (counted, ignored int) {
	counted, _ = strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation])
	ignored, _ = strconv.Atoi(pod.Annotations[batchv1.JobIndexIgnoredFailureCountAnnotation])
	return max(counted, 0), max(ignored, 0)
}

func allEarlierFailures(pod *index.Pod) int {
	counted, ignored := earlierFailures(pod)
	return counted + ignored
}

func (s *jobSync) succeeded() int {
	if s.indexed() {
		return s.completedIndexes.count()
	}
	return int(s.status.Succeeded) + len(s.status.UncountedTerminatedPods.Succeeded) + len(s.successes)
}

// setSuspended brings the condition Suspended in line with the spec. If that changes it, it returns what records the Event.
func (s *jobSync) setSuspended() (record func()) {
	c, reason := s.newCondition(batchv1.JobSuspended, "JobSuspended", "Job suspended"), "Suspended"
	if !s.suspended() {
		c.Status, c.Reason, c.Message, reason = corev1.ConditionFalse, "JobResumed", "Job resumed", "Resumed"
	}
	switch i := slices.IndexFunc(s.status.Conditions, func(other batchv1.JobCondition) bool { return other.Type == c.Type }); {
	case i < 0 && s.suspended():
		s.status.Conditions = append(s.status.Conditions, *c)
	case i >= 0 && s.status.Conditions[i].Status != c.Status:
		s.status.Conditions[i] = *c
	default:
		return nil
	}
	if !s.suspended() {
		s.status.StartTime = &s.now
	} else if s.cluster.Registry.Level().Enabled("MutableSchedulingDirectivesForSuspendedJobs") {
		s.status.StartTime = nil
	}
	return func() { s.writer.Events.Normal(s.jobs.Reference(s.job), reason, "%s", c.Message) }
}

// account counts the Pods that have ended, and writes the status. verdict, if there is one, says how the Job is going to finish.
func (s *jobSync) account(ctx context.Context, verdict *batchv1.JobCondition) error {
	released, all := s.listUncounted(verdict)
	if verdict != nil && condition(&s.status, verdict.Type) == nil {
		s.status.Conditions = append(s.status.Conditions, *verdict)
	}
	if len(released) > 0 {
		if err := s.writeStatus(ctx); err != nil {
			return err
		}
		if err := s.untrack(ctx, released); err != nil {
			return err
		}
	}
	uncounted := s.status.UncountedTerminatedPods
	s.status.Succeeded += int32(len(uncounted.Succeeded))
	s.status.Failed += int32(len(uncounted.Failed))
	s.status.UncountedTerminatedPods = &batchv1.UncountedTerminatedPods{}

	var end *batchv1.JobCondition
	if verdict != nil && all && s.terminating == 0 {
		s.status.StartTime = cmp.Or(s.status.StartTime, &s.now)
		end = s.newCondition(batchv1.JobFailed, verdict.Reason, verdict.Message)
		if verdict.Type == batchv1.JobSuccessCriteriaMet {
			end.Type, s.status.CompletionTime = batchv1.JobComplete, &s.now
		}
		s.status.Conditions = append(s.status.Conditions, *end)
	}
	if err := s.writeStatus(ctx); err != nil {
		return err
	}
	ref := s.jobs.Reference(s.job)
	switch {
	case end == nil:
		shared.Coalesce(ctx, len(s.open))
	case end.Type == batchv1.JobComplete:
		s.writer.Events.Normal(ref, "Completed", "Job completed")
	default:
		s.writer.Events.Warning(ref, end.Reason, "%s", end.Message)
	}
	return nil
}

// listUncounted notes in the status what is to be counted, and returns the Pods that may then lose their finalizers.
// If they are more than a status should list, it leaves some to the next sync.
func (s *jobSync) listUncounted(verdict *batchv1.JobCondition) (released []*index.Pod, all bool) {
	const most = 5000
	all = true
	uncounted := s.status.UncountedTerminatedPods
	listed := sets.New(uncounted.Succeeded...).Insert(uncounted.Failed...)
	for _, pod := range s.open {
		ended := pod.Phase == corev1.PodSucceeded || failed(s.job, pod) && s.awaitingRetry[s.indexOf(pod)] != pod
		if !pod.Tracked || !ended && !listed.Has(pod.UID) && verdict == nil && s.job.DeletionTimestamp == nil {
			continue
		}
		if len(uncounted.Succeeded)+len(uncounted.Failed) >= most && !listed.Has(pod.UID) {
			all = false
			continue
		}
		released = append(released, pod)
		switch {
		case listed.Has(pod.UID) || s.indexed() && (s.indexOf(pod) < 0 || pod.Phase == corev1.PodSucceeded):
		case pod.Phase == corev1.PodSucceeded:
			uncounted.Succeeded = append(uncounted.Succeeded, pod.UID)
		case !failed(s.job, pod) && (verdict == nil || verdict.Type != batchv1.JobFailureTarget):
		case !s.ignores(pod):
			uncounted.Failed = append(uncounted.Failed, pod.UID)
		}
	}
	if s.indexed() {
		s.status.Succeeded, s.status.CompletedIndexes = int32(s.completedIndexes.count()), s.completedIndexes.String()
	}
	if s.job.Spec.BackoffLimitPerIndex != nil {
		s.status.FailedIndexes = new(s.failedIndexes.String())
	}
	return released, all
}

func (s *jobSync) writeStatus(ctx context.Context) error {
	if validation.Equal(s.status, s.stored) {
		return nil
	}
	s.stored = *s.status.DeepCopy()
	return shared.Edit(ctx, s.statuses, s.job, func(latest *batchv1.Job) { latest.Status = *s.status.DeepCopy() })
}
