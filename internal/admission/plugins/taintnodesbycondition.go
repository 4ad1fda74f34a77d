package plugins

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/resource"
)

// taintNodesByCondition keeps pods off a new node until the node controller finds it ready.
func taintNodesByCondition(inputs) admission.Plugin {
	notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
	return admission.Plugin{Mutate: func(a *resource.Attributes) error {
		node, ok := a.Object.(*corev1.Node)
		if !ok || a.Operation != resource.Creating {
			return nil
		}
		if !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.MatchTaint(&notReady) }) {
			node.Spec.Taints = append(node.Spec.Taints, notReady)
		}
		return nil
	}}
}
