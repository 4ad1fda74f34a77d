package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// resetPod undoes every change to p, for a subresource that then takes the one part that is its own.
func (r podRules) resetPod(p, old pod) {
	p.Spec, p.Status = old.Spec, old.Status
	dropGatedContainerStatus(r.Level, &p.Status, old)
	metav1.ResetObjectMetaForStatus(p, old)
}

func isMirrorPod(p pod) bool {
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

func (r podRules) ephemeralContainers() resource.Subresource[pod] {
	return resource.Subresource[pod]{
		Name: "ephemeralcontainers",
		Prepare: func(_ *resource.Request, p, old pod) {
			r.DropGated(&p.Spec, &old.Spec)
			containers := p.Spec.EphemeralContainers
			r.resetPod(p, old)
			p.Spec.EphemeralContainers = containers
		},
		Generation:  podSpecChanged,
		Validate:    r.validateEphemeralContainers,
		ResetFields: []string{"status"},
	}
}

func (r podRules) validateEphemeralContainers(f validation.Field, p, old pod) {
	if isMirrorPod(old) {
		f.Child("").Forbidden("static pods do not support ephemeral containers")
		return
	}
	f.StrictMetaUpdate(p, old)
	r.Pod(f, p, old)
	validatePodAnnotationUpdate(f, p, old)
	current := map[string]*corev1.EphemeralContainer{}
	for i := range p.Spec.EphemeralContainers {
		current[p.Spec.EphemeralContainers[i].Name] = &p.Spec.EphemeralContainers[i]
	}
	list := f.Child("spec", "ephemeralContainers")
	for _, before := range old.Spec.EphemeralContainers {
		if now := current[before.Name]; now == nil {
			list.Forbidden(fmt.Sprintf("existing ephemeral containers %q may not be removed\n", before.Name))
		} else if !workload.Same(now, &before) {
			list.Forbidden(fmt.Sprintf("existing ephemeral containers %q may not be changed\n%v",
				before.Name, diff.Diff(validation.Internal(before), validation.Internal(now))))
		}
	}
}

func (r podRules) resize() resource.Subresource[pod] {
	return resource.Subresource[pod]{
		Name:        "resize",
		Prepare:     r.prepareResize,
		Generation:  podSpecChanged,
		Validate:    r.validateResize,
		ResetFields: []string{"status"},
	}
}

func (r podRules) prepareResize(_ *resource.Request, p, old pod) {
	r.DropGated(&p.Spec, &old.Spec)
	main, init := resized(p.Spec.Containers, old.Spec.Containers), resized(p.Spec.InitContainers, old.Spec.InitContainers)
	own := p.Spec.Resources
	r.resetPod(p, old)
	p.Spec.Containers, p.Spec.InitContainers = main, init
	if r.Level.Enabled("InPlacePodLevelResourcesVerticalScaling") {
		p.Spec.Resources = own
		r.CompletePodResources(p)
	}
}

// resized returns the old containers with the resources of the new, or the new if they are others, for validation to refuse.
func resized(containers, old []corev1.Container) []corev1.Container {
	if !slices.EqualFunc(containers, old, func(a, b corev1.Container) bool { return a.Name == b.Name }) {
		return containers
	}
	result := slices.Clone(old)
	for i := range result {
		result[i].Resources, result[i].ResizePolicy = containers[i].Resources, containers[i].ResizePolicy
	}
	return result
}

func (r podRules) validateResize(f validation.Field, p, old pod) {
	if sort := r.unresizable(old); sort != "" {
		f.Child("").Forbidden(sort + " cannot be resized")
		return
	}
	f.StrictMetaUpdate(p, old)
	r.Pod(f, p, old)
	spec := f.Child("spec")
	if r.QOSClass(&p.Spec) != cmp.Or(old.Status.QOSClass, r.QOSClass(&old.Spec)) {
		spec.Invalid(p.Status.QOSClass, "Pod QOS Class may not change as a result of resizing")
	}
	// A kubelet that can resize reports the resources of running containers.
	running := slices.IndexFunc(old.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Running != nil })
	if running >= 0 && old.Status.ContainerStatuses[running].Resources == nil {
		spec.Forbidden("Pod running on node without support for resize")
	}
	validatePodLevelResize(spec, p.Spec.Resources, old.Spec.Resources)
	before := f.Count()
	sameContainers(spec, podspec.MainList, p.Spec.Containers, old.Spec.Containers)
	sameContainers(spec, podspec.InitList, p.Spec.InitContainers, old.Spec.InitContainers)
	if f.Count() > before {
		return
	}
	for i := range p.Spec.InitContainers {
		c, was := &p.Spec.InitContainers[i], &old.Spec.InitContainers[i]
		switch {
		case podspec.IsSidecar(c):
			if !resizesCompute(spec.Child(podspec.InitList).Index(i), c, was) {
				spec.Forbidden("only cpu and memory resources for sidecar containers are mutable")
			}
		case workload.Same(c, was):
		case !f.Enabled("InPlacePodVerticalScalingInitContainers"):
			spec.Forbidden("resources for non-sidecar init containers are immutable")
		case restartsToResize(c, was):
			spec.Forbidden("non-sidecar init containers with a resize policy of RestartContainer cannot be resized")
		case !resizesCompute(spec.Child(podspec.InitList).Index(i), c, was):
			spec.Forbidden("only cpu and memory resources for init containers are mutable")
		}
	}
	for i := range p.Spec.Containers {
		if !resizesCompute(spec.Child(podspec.MainList).Index(i), &p.Spec.Containers[i], &old.Spec.Containers[i]) {
			spec.Forbidden("only cpu and memory resources are mutable")
		}
	}
}

// restartsToResize reports whether a resource has changed for which the container must be restarted.
func restartsToResize(c, old *corev1.Container) bool {
	return slices.ContainsFunc(old.ResizePolicy, func(policy corev1.ContainerResizePolicy) bool {
		name := policy.ResourceName
		same := c.Resources.Requests[name].Equal(old.Resources.Requests[name]) && c.Resources.Limits[name].Equal(old.Resources.Limits[name])
		return policy.RestartPolicy == corev1.RestartContainer && !same
	})
}

func validatePodLevelResize(spec validation.Field, own, old *corev1.ResourceRequirements) {
	f := spec.Child("resources")
	if own == nil {
		if old != nil {
			f.Forbidden("pod-level resources cannot be removed")
		}
		return
	}
	old = cmp.Or(old, &corev1.ResourceRequirements{})
	if removesResource(own.Requests, old.Requests) {
		f.Child("requests").Forbidden("pod-level resource requests cannot be removed")
	}
	if removesResource(own.Limits, old.Limits) {
		f.Child("limits").Forbidden("pod-level resource limits cannot be removed")
	}
	if !sameButCompute(own.Requests, old.Requests) || !sameButCompute(own.Limits, old.Limits) {
		spec.Forbidden("only cpu and memory resources are mutable at pod-level")
	}
}

// unresizable names the sort of pod that p is, if that sort cannot be resized.
func (r podRules) unresizable(p pod) string {
	switch {
	case podspec.HasPodResources(&p.Spec) && !r.Level.Enabled("InPlacePodLevelResourcesVerticalScaling"):
		return "pods with pod-level resources"
	case isMirrorPod(p):
		return "static pods"
	case p.Spec.OS != nil && p.Spec.OS.Name == corev1.Windows:
		return "windows pods"
	}
	return ""
}

func sameContainers(spec validation.Field, list string, containers, old []corev1.Container) {
	if len(containers) != len(old) {
		spec.Child(list).Forbidden(list + " may not be added or removed on resize")
		return
	}
	for i := range containers {
		if containers[i].Name != old[i].Name {
			spec.Child(list).Index(i).Child("name").Forbidden(list + " may not be renamed or reordered on resize")
		}
	}
}

// resizesCompute refuses the removal of a resource, and reports whether only CPU and memory have changed.
func resizesCompute(f validation.Field, c, old *corev1.Container) bool {
	same := func(name string, list, old corev1.ResourceList) bool {
		if removesResource(list, old) {
			f.Child("resources", name).Forbidden("resource " + name + " cannot be removed")
		}
		// Where a container had no list, kube-apiserver does not look at the new one.
		return old == nil || sameButCompute(list, old)
	}
	requests := same("requests", c.Resources.Requests, old.Resources.Requests)
	limits := same("limits", c.Resources.Limits, old.Resources.Limits)
	return requests && limits && len(old.Resources.Claims) == 0 && slices.Equal(c.ResizePolicy, old.ResizePolicy)
}

func removesResource(list, old corev1.ResourceList) bool {
	for name := range old {
		if _, kept := list[name]; !kept {
			return true
		}
	}
	return false
}

func sameButCompute(list, old corev1.ResourceList) bool {
	return validation.Equal(withoutCompute(list), withoutCompute(old))
}

func withoutCompute(list corev1.ResourceList) corev1.ResourceList {
	list = maps.Clone(list)
	delete(list, corev1.ResourceCPU)
	delete(list, corev1.ResourceMemory)
	return list
}
