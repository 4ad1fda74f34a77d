package shared

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ended reports whether a phase is one that a Pod never leaves.
func Ended(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

// PodCondition returns a Pod's condition of a type, or nil.
func PodCondition(status *corev1.PodStatus, conditionType corev1.PodConditionType) *corev1.PodCondition {
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == conditionType })
	if i < 0 {
		return nil
	}
	return &status.Conditions[i]
}

// PodConditionIsTrue reports whether a Pod has a condition, such as Ready.
func PodConditionIsTrue(status *corev1.PodStatus, conditionType corev1.PodConditionType) bool {
	c := PodCondition(status, conditionType)
	return c != nil && c.Status == corev1.ConditionTrue
}

// SetPodCondition adds or replaces a condition. Its time of transition is now, unless its status stays the same.
func SetPodCondition(status *corev1.PodStatus, condition corev1.PodCondition, now metav1.Time) {
	condition.LastTransitionTime = now
	old := PodCondition(status, condition.Type)
	if old == nil {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	*old = condition
}
