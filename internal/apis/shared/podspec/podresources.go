package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/keelson/keelson/internal/resource/validation"
)

// HasPodResources reports whether a spec has any request or limit that its containers share.
func HasPodResources(spec *corev1.PodSpec) bool {
	return spec.Resources != nil && len(spec.Resources.Requests)+len(spec.Resources.Limits) > 0
}

// defaultPodResources completes pod-level resources from those of the containers, as a pod is decoded.
func defaultPodResources(pod *corev1.Pod) {
	limitHugePages(pod)
	if len(pod.Spec.Resources.Limits) > 0 {
		completePodRequests(pod)
	}
}

// CompletePodResources completes the pod-level resources of a pod that is created or resized. It takes the place of
// their defaults where the gate is on, and so sees the containers as admission has left them.
func (r Rules) CompletePodResources(pod *corev1.Pod) {
	if HasPodResources(&pod.Spec) && r.Level.Enabled("PodLevelResourcesFixDefaulting") {
		limitHugePages(pod)
		completePodRequests(pod)
		completePodLimits(pod)
	}
}

func limitHugePages(pod *corev1.Pod) {
	own := pod.Spec.Resources
	for name, total := range resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{}) {
		if _, requested := own.Requests[name]; isHugePages(name) && !requested {
			Offer(&own.Limits, name, total)
		}
	}
}

func completePodRequests(pod *corev1.Pod) {
	own := pod.Spec.Resources
	for name, total := range resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if isCompute(name) {
			Offer(&own.Requests, name, total)
		}
	}
	requestLimits(own, isPodLevel)
}

// completePodLimits limits each requested resource that no container has without a limit.
func completePodLimits(pod *corev1.Pod) {
	own := pod.Spec.Resources
	for name, limit := range resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{}) {
		request, requested := own.Requests[name]
		if !requested || !isPodLevel(name) || !allContainersLimit(&pod.Spec, name) {
			continue
		}
		if request.Cmp(limit) > 0 {
			limit = request
		}
		Offer(&own.Limits, name, limit)
	}
}

func allContainersLimit(spec *corev1.PodSpec, name corev1.ResourceName) bool {
	for c := range Lasting(spec) {
		if _, limited := c.Resources.Limits[name]; !limited {
			return false
		}
	}
	return true
}

// podResources validates the resources that the containers share.
func (v *validator) podResources(spec validation.Field) {
	own := v.spec.Resources
	if own == nil || !spec.Enabled("PodLevelResources") {
		return
	}
	f := spec.Child("resources")
	if v.spec.OS != nil && v.spec.OS.Name == corev1.Windows {
		f.Forbidden("may not be set for a windows pod")
		return
	}
	if own.Claims != nil {
		f.Child("claims").Forbidden("claims may not be set for Resources at pod-level")
	}
	v.requirements(f, own, podResourceName)

	pod := &corev1.Pod{Spec: *v.spec}
	for name, total := range resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if request, found := own.Requests[name]; found && total.Cmp(request) > 0 {
			f.Child("requests").Key(string(name)).
				Invalid(request.String(), "must be greater than or equal to aggregate container requests of "+total.String())
		}
	}
	for name, total := range resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{}) {
		if limit, found := own.Limits[name]; found && isHugePages(name) && total.Cmp(limit) > 0 {
			f.Child("limits").Key(string(name)).
				Invalid(limit.String(), "must be greater than or equal to aggregate container limits of "+total.String())
		}
	}
	for i := range v.spec.Containers {
		for name, amount := range v.spec.Containers[i].Resources.Limits {
			if limit, found := own.Limits[name]; found && amount.Cmp(limit) > 0 {
				f.Child("containers").Index(i).Key(string(name)).Child("limits").
					Invalid(amount.String(), "must be less than or equal to pod limits of "+limit.String())
			}
		}
	}
}

// QOSClass computes a pod's quality of service from its CPU and memory.
func (r Rules) QOSClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	var requests, limits [2]resource.Quantity
	limited := true
	count := func(own *corev1.ResourceRequirements) {
		for i, name := range [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if request := own.Requests[name]; request.Sign() > 0 {
				requests[i].Add(request)
			}
			if limit := own.Limits[name]; limit.Sign() > 0 {
				limits[i].Add(limit)
			} else {
				limited = false
			}
		}
	}
	if r.podResourcesDecideQOS(spec) {
		count(spec.Resources)
	} else {
		for c := range Lasting(spec) {
			count(&c.Resources)
		}
	}
	switch {
	case requests[0].IsZero() && requests[1].IsZero() && limits[0].IsZero() && limits[1].IsZero():
		return corev1.PodQOSBestEffort
	case limited && requests[0].Equal(limits[0]) && requests[1].Equal(limits[1]):
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

func (r Rules) podResourcesDecideQOS(spec *corev1.PodSpec) bool {
	if spec.Resources == nil || !r.Level.Enabled("PodLevelResources") {
		return false
	}
	return HasPodResources(spec) || !r.Level.Enabled("PodLevelResourcesFixKubeletQOSClass")
}
