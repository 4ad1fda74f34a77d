package plugins

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/resource"
)

// limitPodHardAntiAffinityTopology lets a pod keep others off its node, but not off a whole zone.
func limitPodHardAntiAffinityTopology(inputs) admission.Plugin {
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		pod := writtenPod(a)
		if pod == nil || pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
			return nil
		}
		for _, term := range pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			if term.TopologyKey != corev1.LabelHostname {
				return apierrors.NewForbidden(corev1.Resource("pods"), pod.Name, fmt.Errorf(
					"affinity.PodAntiAffinity.RequiredDuringScheduling has TopologyKey %s but only key %s is allowed", term.TopologyKey, corev1.LabelHostname))
			}
		}
		return nil
	}}
}
