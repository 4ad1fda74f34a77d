package jobs

import (
	"fmt"
	"math"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
)

func (s *jobSync) newCondition(conditionType batchv1.JobConditionType, reason, message string) *batchv1.JobCondition {
	return &batchv1.JobCondition{
		Type: conditionType, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastProbeTime: s.now, LastTransitionTime: s.now,
	}
}

// judge returns the condition that says how the Job is going to finish, if that is settled while Pods may still run.
func (s *jobSync) judge() *batchv1.JobCondition {
	if settled := condition(&s.job.Status, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget); settled != nil {
		return settled
	}
	if reason, message := s.reasonToFail(); reason != "" {
		return s.newCondition(batchv1.JobFailureTarget, reason, message)
	}
	if policy := s.job.Spec.SuccessPolicy; policy != nil && len(s.completedIndexes) > 0 {
		if i := slices.IndexFunc(policy.Rules, s.meets); i >= 0 {
			return s.newCondition(batchv1.JobSuccessCriteriaMet, batchv1.JobReasonSuccessPolicy, fmt.Sprintf("Matched rules at index %d", i))
		}
	}
	return nil
}

// judgeCompletions is judge for a Job that has simply done its work. One without completions has when any Pod has succeeded.
func (s *jobSync) judgeCompletions() *batchv1.JobCondition {
	if len(s.active) > 0 || s.status.Active > 0 || s.succeeded() < int(ptr.Deref(s.job.Spec.Completions, 1)) {
		return nil
	}
	return s.newCondition(batchv1.JobSuccessCriteriaMet, batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods")
}

func (s *jobSync) meets(rule batchv1.SuccessPolicyRule) bool {
	if rule.SucceededIndexes == nil {
		return rule.SucceededCount != nil && s.completedIndexes.count() >= int(*rule.SucceededCount)
	}
	wanted := parseIndexes(*rule.SucceededIndexes, s.completions())
	return len(wanted) > 0 && wanted.common(s.completedIndexes) >= int(ptr.Deref(rule.SucceededCount, int32(wanted.count())))
}

func (s *jobSync) reasonToFail() (reason, message string) {
	spec := &s.job.Spec
	failures := s.status.Failed + int32(len(s.status.UncountedTerminatedPods.Failed))
	for _, pod := range s.failures {
		action, why := s.actionFor(pod)
		if action == batchv1.PodFailurePolicyActionFailJob {
			return batchv1.JobReasonPodFailurePolicy, why
		}
		failures += control.Count(action != batchv1.PodFailurePolicyActionIgnore)
	}
	var restarts int32
	for _, pod := range s.open {
		if !pod.Ended() && spec.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
			restarts += pod.AllRestarts
		}
	}
	if limit := ptr.Deref(spec.BackoffLimit, math.MaxInt32); failures > limit || restarts >= max(limit, 1) {
		return batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit"
	}
	if deadline := s.deadline(); !deadline.IsZero() && !deadline.After(s.now.Time) {
		return batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline"
	}
	s.jobs.Queue.AddAt(shared.KeyOf(s.job), s.deadline())
	switch lost := s.failedIndexes.count(); {
	case lost > int(ptr.Deref(spec.MaxFailedIndexes, math.MaxInt32)):
		return batchv1.JobReasonMaxFailedIndexesExceeded, "Job has exceeded the specified maximal number of failed indexes"
	case lost > 0 && lost+s.completedIndexes.count() >= s.completions():
		return batchv1.JobReasonFailedIndexes, "Job has failed indexes"
	}
	return "", ""
}

// deadline returns when the Job will have been active for too long, or zero. One that is being resumed is about to start anew.
func (s *jobSync) deadline() time.Time {
	seconds := s.job.Spec.ActiveDeadlineSeconds
	if seconds == nil || s.suspended() || condition(&s.status, batchv1.JobSuspended) != nil {
		return time.Time{}
	}
	return s.status.StartTime.Add(time.Duration(min(*seconds, math.MaxInt32)) * time.Second)
}

func (s *jobSync) ignores(pod *index.Pod) bool {
	action, _ := s.actionFor(pod)
	return action == batchv1.PodFailurePolicyActionIgnore
}

// actionFor returns what the failure policy says of a failed Pod, and why.
func (s *jobSync) actionFor(pod *index.Pod) (action batchv1.PodFailurePolicyAction, why string) {
	if s.job.Spec.PodFailurePolicy == nil || pod.Outcome == nil {
		return batchv1.PodFailurePolicyActionCount, ""
	}
	for i, rule := range s.job.Spec.PodFailurePolicy.Rules {
		if c := matchingExit(pod.Outcome, rule.OnExitCodes); c != nil {
			return rule.Action, fmt.Sprintf("Container %s for pod %s/%s failed with exit code %d matching %s rule at index %d",
				c.Name, pod.Namespace, pod.Name, c.State.Terminated.ExitCode, rule.Action, i)
		}
		for _, c := range pod.Outcome.Conditions {
			if slices.Contains(rule.OnPodConditions, batchv1.PodFailurePolicyOnPodConditionsPattern{Type: c.Type, Status: c.Status}) {
				return rule.Action, fmt.Sprintf("Pod %s/%s has condition %s matching %s rule at index %d", pod.Namespace, pod.Name, c.Type, rule.Action, i)
			}
		}
	}
	return batchv1.PodFailurePolicyActionCount, ""
}

func matchingExit(status *corev1.PodStatus, rule *batchv1.PodFailurePolicyOnExitCodesRequirement) *corev1.ContainerStatus {
	if rule == nil {
		return nil
	}
	for _, c := range slices.Concat(status.ContainerStatuses, status.InitContainerStatuses) {
		end := c.State.Terminated
		if end != nil && end.ExitCode != 0 && ptr.Deref(rule.ContainerName, c.Name) == c.Name &&
			slices.Contains(rule.Values, end.ExitCode) == (rule.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn) {
			return &c
		}
	}
	return nil
}
