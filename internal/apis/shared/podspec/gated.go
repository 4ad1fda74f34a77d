package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// DropGated removes what is behind a gate that is off, where that takes more than clearing a field.
// What old uses stays. old is nil in a create.
func DropGated(spec, old *corev1.PodSpec) {
	if old == nil || !slices.ContainsFunc(old.Volumes, isImageVolume) {
		dropImageVolumes(spec)
	}
	if old == nil || !hasStopSignal(old) {
		dropStopSignals(spec)
	}
	if old == nil || !hasGatedRestartPolicy(old) {
		for place, c := range Containers(spec) {
			if isGatedRestartPolicy(place, c) {
				c.RestartPolicy = nil
			}
		}
	}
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

func hasGatedRestartPolicy(spec *corev1.PodSpec) bool {
	for place, c := range Containers(spec) {
		if isGatedRestartPolicy(place, c) {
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
