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
func resetPod(p, old pod) {
	p.Spec, p.Status = old.Spec, old.Status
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
			podspec.DropGated(&p.Spec, &old.Spec)
			containers := p.Spec.EphemeralContainers
			resetPod(p, old)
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
		Name: "resize",
		Prepare: func(_ *resource.Request, p, old pod) {
			main, init := resized(p.Spec.Containers, old.Spec.Containers), resized(p.Spec.InitContainers, old.Spec.InitContainers)
			resetPod(p, old)
			p.Spec.Containers, p.Spec.InitContainers = main, init
		},
		Generation:  podSpecChanged,
		Validate:    r.validateResize,
		ResetFields: []string{"status"},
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
	if sort := unresizable(old); sort != "" {
		f.Child("").Forbidden(sort + " cannot be resized")
		return
	}
	f.StrictMetaUpdate(p, old)
	r.Pod(f, p, old)
	spec := f.Child("spec")
	if podspec.QOSClass(&p.Spec) != cmp.Or(old.Status.QOSClass, podspec.QOSClass(&old.Spec)) {
		spec.Invalid(p.Status.QOSClass, "Pod QOS Class may not change as a result of resizing")
	}
	// A kubelet that can resize reports the resources of running containers.
	running := slices.IndexFunc(old.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Running != nil })
	if running >= 0 && old.Status.ContainerStatuses[running].Resources == nil {
		spec.Forbidden("Pod running on node without support for resize")
	}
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
		case !workload.Same(c, was):
			spec.Forbidden("resources for non-sidecar init containers are immutable")
		}
	}
	for i := range p.Spec.Containers {
		if !resizesCompute(spec.Child(podspec.MainList).Index(i), &p.Spec.Containers[i], &old.Spec.Containers[i]) {
			spec.Forbidden("only cpu and memory resources are mutable")
		}
	}
}

// unresizable names the sort of pod that p is, if that sort cannot be resized.
func unresizable(p pod) string {
	switch own := p.Spec.Resources; {
	case own != nil && len(own.Requests)+len(own.Limits) > 0:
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
		for resource := range old {
			if _, kept := list[resource]; !kept {
				f.Child("resources", name).Forbidden("resource " + name + " cannot be removed")
				break
			}
		}
		// Where a container had no list, kube-apiserver does not look at the new one.
		return old == nil || validation.Equal(withoutCompute(list), withoutCompute(old))
	}
	requests := same("requests", c.Resources.Requests, old.Resources.Requests)
	limits := same("limits", c.Resources.Limits, old.Resources.Limits)
	return requests && limits && len(old.Resources.Claims) == 0 && slices.Equal(c.ResizePolicy, old.ResizePolicy)
}

func withoutCompute(list corev1.ResourceList) corev1.ResourceList {
	list = maps.Clone(list)
	delete(list, corev1.ResourceCPU)
	delete(list, corev1.ResourceMemory)
	return list
}
