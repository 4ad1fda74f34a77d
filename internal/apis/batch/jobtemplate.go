package batch

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource/validation"
)

// validateTemplateUpdate fixes a job's template, except that a queue may decide
// where the pods of a suspended job go, and how large they are.
func validateTemplateUpdate(f validation.Field, template *corev1.PodTemplateSpec, old job) {
	suspended, started := ptr.Deref(old.Spec.Suspend, false), old.Status.StartTime != nil
	idle := suspended && old.Status.Active == 0 && (!started || holds(old, batchv1.JobSuspended))
	placeable := suspended && !started
	if f.Enabled("MutableSchedulingDirectivesForSuspendedJobs") {
		placeable = idle
	}
	resizable := idle && f.Enabled("MutablePodResourcesForSuspendedJobs")

	allowed := old.Spec.Template
	if placeable {
		takePlacement(&allowed, template)
	}
	if resizable {
		allowed.Spec.Containers = withResourcesOf(allowed.Spec.Containers, template.Spec.Containers)
		allowed.Spec.InitContainers = withResourcesOf(allowed.Spec.InitContainers, template.Spec.InitContainers)
	}
	switch {
	case workload.Same(template, &allowed):
	case resizable && !workload.Same(&template.Spec, &allowed.Spec):
		f.Child("spec").Invalid(validation.Internal(&template.Spec), "field is immutable")
	default:
		f.Invalid(validation.Internal(template), "field is immutable")
	}
}

// takePlacement gives a shallow copy of a template the scheduling directives of another.
func takePlacement(template, from *corev1.PodTemplateSpec) {
	template.Labels, template.Annotations = from.Labels, from.Annotations
	spec := &template.Spec
	spec.NodeSelector, spec.Tolerations = from.Spec.NodeSelector, from.Spec.Tolerations
	spec.SchedulingGates = from.Spec.SchedulingGates
	affinity := ptr.Deref(spec.Affinity, corev1.Affinity{})
	affinity.NodeAffinity = ptr.Deref(from.Spec.Affinity, corev1.Affinity{}).NodeAffinity
	spec.Affinity = &affinity
	if from.Spec.Affinity == nil && affinity == (corev1.Affinity{}) {
		spec.Affinity = nil
	}
}

// withResourcesOf returns containers with the resources of those in from that have the same name and place.
func withResourcesOf(containers, from []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i := range min(len(containers), len(from)) {
		if containers[i].Name == from[i].Name {
			containers[i].Resources = from[i].Resources
		}
	}
	return containers
}
