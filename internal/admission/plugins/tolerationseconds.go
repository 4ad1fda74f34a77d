package plugins

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/resource"
)

// defaultTolerationSeconds lets pods outlast a node's short failures.
func defaultTolerationSeconds(in inputs) admission.Plugin {
	seconds := [...]int64{in.NotReadySeconds, in.UnreachableSeconds}
	return admission.Plugin{Mutate: func(a *resource.Attributes) error {
		pod := writtenPod(a)
		if pod == nil {
			return nil
		}
		for i, taint := range [...]string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
			covers := func(t corev1.Toleration) bool {
				return (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
			}
			if !slices.ContainsFunc(pod.Spec.Tolerations, covers) {
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
					Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute,
					TolerationSeconds: ptr.To(seconds[i]),
				})
			}
		}
		return nil
	}}
}

// writtenPod returns the pod that is being created or updated, not through a subresource, or nil.
func writtenPod(a *resource.Attributes) *corev1.Pod {
	if pod, isPod := a.Object.(*corev1.Pod); isPod && a.Resource.Subresource == "" {
		return pod
	}
	return nil
}

// createdPod returns the pod that is being created, or nil.
func createdPod(a *resource.Attributes) *corev1.Pod {
	if a.Operation != resource.Creating {
		return nil
	}
	return writtenPod(a)
}
