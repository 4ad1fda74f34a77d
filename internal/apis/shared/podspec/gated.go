package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/level"
)

// DropGated removes what is behind a gate that is off, where that takes more than clearing a field.
// What old uses stays. old is nil in a create.
func (r Rules) DropGated(spec, old *corev1.PodSpec) {
	for _, feature := range [...]struct {
		gate   level.Gate
		usedBy func(*corev1.PodSpec) bool
		drop   func(*corev1.PodSpec)
	}{
		{"ContainerRestartRules", hasOwnRestarts, dropOwnRestarts},
		{"ContainerStopSignals", hasStopSignal, dropStopSignals},
		{"ImageVolume", hasImageVolume, dropImageVolumes},
		{"PodLevelResources", HasPodResources, dropPodResources},
		{"ProcMountType", hasProcMount, resetProcMounts},
	} {
		if !r.Level.Enabled(feature.gate) && (old == nil || !feature.usedBy(old)) {
			feature.drop(spec)
		}
	}
}

func hasImageVolume(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Volumes, isImageVolume)
}

func isImageVolume(v corev1.Volume) bool { return v.Image != nil }

// dropImageVolumes removes the volumes behind the gate ImageVolume, and their mounts.
func dropImageVolumes(spec *corev1.PodSpec) {
	var dropped set[string]
	spec.Volumes = without(spec.Volumes, func(v corev1.Volume) bool {
		if isImageVolume(v) {
			dropped.add(v.Name)
		}
		return isImageVolume(v)
	})
	for _, c := range Containers(spec) {
		c.VolumeMounts = without(c.VolumeMounts, func(m corev1.VolumeMount) bool { return dropped.has(m.Name) })
	}
}

// without is slices.DeleteFunc, except that it returns nil for an empty list.
func without[T any](list []T, unwanted func(T) bool) []T {
	list = slices.DeleteFunc(list, unwanted)
	if len(list) == 0 {
		return nil
	}
	return list
}

// isGatedRestartPolicy reports whether a container has a policy that needs the gate ContainerRestartRules.
func isGatedRestartPolicy(place Place, c *corev1.Container) bool {
	return c.RestartPolicy != nil && !(place.List == InitList && IsSidecar(c))
}

func dropOwnRestarts(spec *corev1.PodSpec) {
	for place, c := range Containers(spec) {
		c.RestartPolicyRules = nil
		if isGatedRestartPolicy(place, c) {
			c.RestartPolicy = nil
		}
	}
}

func hasOwnRestarts(spec *corev1.PodSpec) bool {
	for place, c := range Containers(spec) {
		if isGatedRestartPolicy(place, c) || len(c.RestartPolicyRules) > 0 {
			return true
		}
	}
	return false
}

func hasStopSignal(spec *corev1.PodSpec) bool {
	for _, c := range Containers(spec) {
		if c.Lifecycle != nil && c.Lifecycle.StopSignal != nil {
			return true
		}
	}
	return false
}

// dropStopSignals removes what is behind the gate ContainerStopSignals, and a lifecycle that had nothing else.
func dropStopSignals(spec *corev1.PodSpec) {
	for _, c := range Containers(spec) {
		if c.Lifecycle == nil || c.Lifecycle.StopSignal == nil {
			continue
		}
		c.Lifecycle.StopSignal = nil
		if *c.Lifecycle == (corev1.Lifecycle{}) {
			c.Lifecycle = nil
		}
	}
}

func dropPodResources(spec *corev1.PodSpec) { spec.Resources = nil }

func hasProcMount(spec *corev1.PodSpec) bool {
	for _, c := range Containers(spec) {
		if s := c.SecurityContext; s != nil && s.ProcMount != nil && *s.ProcMount != corev1.DefaultProcMount {
			return true
		}
	}
	return false
}

// resetProcMounts replaces every choice by the default, which needs no gate.
func resetProcMounts(spec *corev1.PodSpec) {
	for _, c := range Containers(spec) {
		if s := c.SecurityContext; s != nil && s.ProcMount != nil {
			s.ProcMount = ptr.To(corev1.DefaultProcMount)
		}
	}
}
