package apps

import (
	"fmt"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Reasons of the condition Progressing that later syncs go by.
const (
	reasonComplete = "NewReplicaSetAvailable"
	reasonPaused   = "DeploymentPaused"
	reasonTimedOut = "ProgressDeadlineExceeded"
)

func (r *rollout) condition(conditionType appsv1.DeploymentConditionType) *appsv1.DeploymentCondition {
	i := slices.IndexFunc(r.status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == conditionType })
	if i < 0 {
		return nil
	}
	return &r.status.Conditions[i]
}

func (r *rollout) removeCondition(conditionType appsv1.DeploymentConditionType) {
	r.status.Conditions = slices.DeleteFunc(r.status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == conditionType })
}

// setCondition leaves a condition as it is, message and all, if it has the status and the reason.
func (r *rollout) setCondition(conditionType appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) {
	if old := r.condition(conditionType); old == nil || old.Status != status || old.Reason != reason {
		r.renewCondition(conditionType, status, reason, message)
	}
}

func (r *rollout) renewCondition(conditionType appsv1.DeploymentConditionType, status corev1.ConditionStatus, reason, message string) {
	now := r.cluster.Now()
	c := appsv1.DeploymentCondition{Type: conditionType, Status: status, Reason: reason, Message: message, LastUpdateTime: now, LastTransitionTime: now}
	if old := r.condition(conditionType); old != nil && old.Status == status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	r.removeCondition(conditionType)
	r.status.Conditions = append(r.status.Conditions, c)
}

func (r *rollout) hasDeadline() bool {
	return ptr.Deref(r.d.Spec.ProgressDeadlineSeconds, math.MaxInt32) != math.MaxInt32
}

func (r *rollout) progressReason() string {
	if c := r.condition(appsv1.DeploymentProgressing); c != nil {
		return c.Reason
	}
	return ""
}

func (r *rollout) setProgress(status corev1.ConditionStatus, reason, message string) {
	if r.hasDeadline() {
		r.setCondition(appsv1.DeploymentProgressing, status, reason, message)
	}
}

// notePause keeps a pause from counting towards the deadline.
func (r *rollout) notePause() {
	switch reason := r.progressReason(); {
	case reason == reasonTimedOut:
	case r.d.Spec.Paused:
		r.setProgress(corev1.ConditionUnknown, reasonPaused, "Deployment is paused")
	case reason == reasonPaused:
		r.setProgress(corev1.ConditionUnknown, "DeploymentResumed", "Deployment is resumed")
	}
}

// count sums up the ReplicaSets.
func (r *rollout) count() {
	s := appsv1.DeploymentStatus{ObservedGeneration: r.d.Generation, Conditions: r.status.Conditions, CollisionCount: r.status.CollisionCount}
	all := r.all()
	var terminating int32
	for _, rs := range all {
		s.Replicas += rs.Status.Replicas
		s.ReadyReplicas += rs.Status.ReadyReplicas
		s.AvailableReplicas += rs.Status.AvailableReplicas
		terminating += ptr.Deref(rs.Status.TerminatingReplicas, 0)
	}
	s.UnavailableReplicas = max(0, totalSize(all)-s.AvailableReplicas)
	if r.current != nil {
		s.UpdatedReplicas = r.current.Status.Replicas
	}
	if r.cluster.Registry.Level().Enabled("DeploymentReplicaSetTerminatingReplicas") {
		s.TerminatingReplicas = &terminating
	}
	r.status = s
	if s.AvailableReplicas >= r.minAvailable() {
		r.setCondition(appsv1.DeploymentAvailable, corev1.ConditionTrue, "MinimumReplicasAvailable", "Deployment has minimum availability.")
	} else {
		r.setCondition(appsv1.DeploymentAvailable, corev1.ConditionFalse, "MinimumReplicasUnavailable", "Deployment does not have minimum availability.")
	}
}

func (r *rollout) complete() bool {
	s := &r.status
	return s.Replicas == r.replicas && s.UpdatedReplicas == r.replicas && s.AvailableReplicas == r.replicas
}

// deadline returns when the rollout times out unless it makes progress, or zero if it cannot.
func (r *rollout) deadline() time.Time {
	c := r.condition(appsv1.DeploymentProgressing)
	if c == nil || c.Reason == reasonComplete || c.Reason == reasonTimedOut || !r.hasDeadline() || r.d.Spec.Paused || r.d.DeletionTimestamp != nil {
		return time.Time{}
	}
	return c.LastUpdateTime.Add(time.Duration(*r.d.Spec.ProgressDeadlineSeconds) * time.Second)
}

func (r *rollout) noteProgress() {
	if !r.hasDeadline() {
		r.removeCondition(appsv1.DeploymentProgressing)
		return
	}
	subject := fmt.Sprintf("Deployment %q", r.d.Name)
	if r.current != nil {
		subject = fmt.Sprintf("ReplicaSet %q", r.current.Name)
	}
	was, is, deadline := &r.d.Status, &r.status, r.deadline()
	switch {
	case r.progressReason() == reasonComplete && is.Replicas == is.UpdatedReplicas:
		// What becomes of the Pods after a rollout is no part of it.
	case r.complete():
		r.setProgress(corev1.ConditionTrue, reasonComplete, subject+" has successfully progressed.")
	case is.UpdatedReplicas > was.UpdatedReplicas || is.Replicas-is.UpdatedReplicas < was.Replicas-was.UpdatedReplicas ||
		is.ReadyReplicas > was.ReadyReplicas || is.AvailableReplicas > was.AvailableReplicas:
		r.renewCondition(appsv1.DeploymentProgressing, corev1.ConditionTrue, "ReplicaSetUpdated", subject+" is progressing.")
	case !deadline.IsZero() && !deadline.After(r.cluster.Registry.Now()):
		r.setProgress(corev1.ConditionFalse, reasonTimedOut, subject+" has timed out progressing.")
	}
}

// noteFailure passes on why a ReplicaSet cannot create or delete Pods. The current one comes first.
func (r *rollout) noteFailure() {
	all := r.all()
	slices.Reverse(all)
	for _, rs := range all {
		for _, c := range rs.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure {
				r.setCondition(appsv1.DeploymentReplicaFailure, c.Status, c.Reason, c.Message)
				return
			}
		}
	}
	r.removeCondition(appsv1.DeploymentReplicaFailure)
}
