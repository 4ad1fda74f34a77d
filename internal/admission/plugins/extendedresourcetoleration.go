package plugins

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/resource"
)

// extendedResourceToleration lets a pod onto the nodes that are tainted with the name of a device that it requests.
func extendedResourceToleration(inputs) admission.Plugin {
	return admission.Plugin{Mutate: func(a *resource.Attributes) error {
		pod := writtenPod(a)
		if pod == nil {
			return nil
		}
		requested := sets.New[string]()
		for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
			for i := range containers {
				for name := range containers[i].Resources.Requests {
					if podspec.IsExtended(name) {
						requested.Insert(string(name))
					}
				}
			}
		}
		for _, name := range sets.List(requested) {
			wanted := corev1.Toleration{Key: name, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
			if i := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&wanted) }); i >= 0 {
				pod.Spec.Tolerations[i] = wanted
			} else {
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, wanted)
			}
		}
		return nil
	}}
}
