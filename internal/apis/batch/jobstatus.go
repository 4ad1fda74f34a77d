package batch

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Most rules of a job's status apply only when one of the values that they concern has
// changed, so that a controller can go on with a status that an older server accepted.
func validateJobStatus(root validation.Field, j, old job) {
	root.StrictMetaUpdate(j, old)
	f, s := root.Child("status"), &j.Status
	workload.Count(f, "active", &s.Active)
	workload.Count(f, "succeeded", &s.Succeeded)
	workload.Count(f, "failed", &s.Failed)
	workload.Count(f, "ready", s.Ready)
	workload.Count(f, "terminating", s.Terminating)
	if pods := s.UncountedTerminatedPods; pods != nil {
		seen := map[types.UID]bool{}
		validateUIDs(f.Child("uncountedTerminatedPods", "succeeded"), pods.Succeeded, seen)
		validateUIDs(f.Child("uncountedTerminatedPods", "failed"), pods.Failed, seen)
	}
	validateJobConditions(f.Child("conditions"), j, old)
	// The other rules came with controllers that are not Kubernetes' own.
	if !f.Enabled("JobManagedBy") {
		return
	}
	validateJobTimes(f, j, old)
	validateStatusIndexes(f, j, old)
	validateFinishedJob(f, j, old)
	if s.Ready != nil && *s.Ready > s.Active && (s.Active != old.Status.Active || !ptr.Equal(s.Ready, old.Status.Ready)) {
		f.Child("ready").Invalid(*s.Ready, "cannot set more ready pods than active")
	}
	if s.Failed < old.Status.Failed {
		f.Child("failed").Invalid(s.Failed, "cannot decrease the failed counter")
	}
	// An elastic job loses its successes when it is scaled down.
	if elastic := isIndexed(&j.Spec) && ptr.Equal(j.Spec.Completions, j.Spec.Parallelism); !elastic && s.Succeeded < old.Status.Succeeded {
		f.Child("succeeded").Invalid(s.Succeeded, "cannot decrease the succeeded counter")
	}
}

func validateUIDs(f validation.Field, uids []types.UID, seen map[types.UID]bool) {
	for i, uid := range uids {
		if uid == "" {
			f.Index(i).Invalid(uid, "must not be empty")
		} else if seen[uid] {
			f.Index(i).Duplicate(uid)
		}
		seen[uid] = true
	}
}

func validateJobConditions(f validation.Field, j, old job) {
	type state struct{ now, before bool }
	of := func(condition batchv1.JobConditionType) state {
		return state{holds(j, condition), holds(old, condition)}
	}
	complete, failed := of(batchv1.JobComplete), of(batchv1.JobFailed)
	failing, succeeding := of(batchv1.JobFailureTarget), of(batchv1.JobSuccessCriteriaMet)
	changed := func(a, b state) bool { return a.now != a.before || b.now != b.before }
	refuse := func(broken bool, detail string) {
		if broken {
			f.Invalid(field.OmitValueType{}, detail)
		}
	}
	// Without the gate JobManagedBy only the rules about SuccessCriteriaMet hold.
	strict := f.Enabled("JobManagedBy")
	refuse(strict && complete.now && failed.now && changed(complete, failed), "cannot set Complete=True and Failed=true conditions")
	refuse(strict && complete.now && failing.now && changed(complete, failing), "cannot set Complete=True and FailureTarget=true conditions")
	refuse(strict && failed.now && !failing.now && (!failed.before || !ptr.Equal(j.Status.FailedIndexes, old.Status.FailedIndexes)),
		"cannot set Failed=True condition without the FailureTarget=true condition")
	refuse(strict && complete.now && !succeeding.now && changed(complete, succeeding),
		"cannot set Complete=True condition without the SuccessCriteriaMet=true condition")
	refuse(succeeding.now && failed.now, "cannot set SuccessCriteriaMet=True and Failed=true conditions")
	refuse(succeeding.now && failing.now, "cannot set SuccessCriteriaMet=True and FailureTarget=true conditions")
	refuse(j.Spec.SuccessPolicy != nil && complete.now && !succeeding.now,
		"cannot set Complete=True for Job with SuccessPolicy unless SuccessCriteriaMet=True")
	refuse(strict && failed.before && !failed.now, "cannot disable the terminal Failed=True condition")
	refuse(strict && complete.before && !complete.now, "cannot disable the terminal Complete=True condition")
	refuse(strict && failing.before && !failing.now, "cannot disable the terminal FailureTarget=True condition")
	refuse(succeeding.before && !succeeding.now, "cannot disable the SuccessCriteriaMet=True condition")
	refuse(complete.before && !succeeding.before && succeeding.now, "cannot set SuccessCriteriaMet=True for Job already has Complete=true conditions")
}

func validateJobTimes(f validation.Field, j, old job) {
	start, end := j.Status.StartTime, j.Status.CompletionTime
	newStart, newEnd := !start.Equal(old.Status.StartTime), !end.Equal(old.Status.CompletionTime)
	completion := f.Child("completionTime")
	if complete := holds(j, batchv1.JobComplete); newEnd || complete != holds(old, batchv1.JobComplete) {
		if end != nil && !complete {
			completion.Invalid(end, "cannot set completionTime when there is no Complete=True condition")
		} else if end == nil && complete {
			completion.Required("completionTime is required for Complete jobs")
		}
	}
	if (newStart || newEnd) && end.Before(start) {
		completion.Invalid(end, "must be equal to or after `startTime`")
	}
	if newEnd && end != nil && old.Status.CompletionTime != nil {
		completion.Invalid(end, "field is immutable")
	}
	switch {
	case !newStart || old.Status.StartTime == nil || ptr.Deref(j.Spec.Suspend, false) || resumes(j, old):
	case f.Level().AtLeast(36):
		f.Child("startTime").Invalid(start, "field is immutable for unsuspended job once set")
	default:
		f.Child("startTime").Required("startTime cannot be removed for unsuspended job")
	}
}

// resumes reports whether a write turns Suspended from True to False. The Job controller sets a new startTime in that write.
func resumes(j, old job) bool {
	return holds(old, batchv1.JobSuspended) && slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobSuspended && c.Status == corev1.ConditionFalse
	})
}

func validateStatusIndexes(f validation.Field, j, old job) {
	completed, failed := j.Status.CompletedIndexes, j.Status.FailedIndexes
	newCompleted, newFailed := completed != old.Status.CompletedIndexes, !ptr.Equal(failed, old.Status.FailedIndexes)
	if newCompleted && completed != "" && !isIndexed(&j.Spec) {
		f.Child("completedIndexes").Invalid(completed, "cannot set non-empty completedIndexes when non-indexed completion mode")
	}
	if newFailed && failed != nil && j.Spec.BackoffLimitPerIndex == nil {
		f.Child("failedIndexes").Invalid(*failed, "cannot set non-null failedIndexes when backoffLimitPerIndex is null")
	}
	if j.Spec.Completions == nil || !newCompleted && !newFailed {
		return
	}
	succeeded, err := parseIndexes(completed, *j.Spec.Completions)
	if err != nil && newCompleted {
		f.Child("completedIndexes").Invalid(completed, "error parsing completedIndexes: "+err.Error())
	}
	lost, err := parseIndexes(ptr.Deref(failed, ""), *j.Spec.Completions)
	if err != nil && newFailed && j.Spec.BackoffLimitPerIndex != nil {
		f.Child("failedIndexes").Invalid(failed, "error parsing failedIndexes: "+err.Error())
	}
	if index, found := succeeded.firstCommon(lost); found {
		f.Child("failedIndexes").Invalid(*failed, fmt.Sprintf("failedIndexes and completedIndexes overlap at index: %d", index))
	}
}

func validateFinishedJob(f validation.Field, j, old job) {
	finished := func(j job) bool { return holds(j, batchv1.JobComplete) || holds(j, batchv1.JobFailed) }
	if !finished(j) {
		return
	}
	s, was, justNow := &j.Status, &old.Status, !finished(old)
	if s.Active > 0 && (justNow || s.Active != was.Active) {
		f.Child("active").Invalid(s.Active, "active>0 is invalid for finished job")
	}
	neverRuns := ptr.Deref(j.Spec.Suspend, false) && ptr.Deref(j.Spec.Completions, 1) == 0
	if s.StartTime == nil && !neverRuns && (justNow || was.StartTime != nil) {
		f.Child("startTime").Required("startTime is required for finished job")
	}
	pods := s.UncountedTerminatedPods
	if pods != nil && len(pods.Failed)+len(pods.Succeeded) > 0 && (justNow || !validation.Equal(pods, was.UncountedTerminatedPods)) {
		f.Child("uncountedTerminatedPods").Invalid(validation.Internal(pods), "must be empty for finished job")
	}
	if ptr.Deref(s.Terminating, 0) > 0 && (justNow || !ptr.Equal(s.Terminating, was.Terminating)) {
		f.Child("terminating").Invalid(s.Terminating, "terminating>0 is invalid for finished job")
	}
}
