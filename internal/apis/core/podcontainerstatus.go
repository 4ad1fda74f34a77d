package core

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A statusList is one of the three lists of containers' statuses.
type statusList struct {
	name     string
	statuses *[]corev1.ContainerStatus
}

func statusLists(s *corev1.PodStatus) [3]statusList {
	return [...]statusList{
		{"containerStatuses", &s.ContainerStatuses},
		{"initContainerStatuses", &s.InitContainerStatuses},
		{"ephemeralContainerStatuses", &s.EphemeralContainerStatuses},
	}
}

// dropGatedContainerStatus removes the parts of containers' statuses that an old status does not keep alive:
// only the old spec can. s may share memory with old.
func dropGatedContainerStatus(l level.Level, s *corev1.PodStatus, old pod) {
	keepsHealth := l.Enabled("ResourceHealthStatus")
	keepsResources := l.EnabledFor("InPlacePodVerticalScaling", old)
	keepsUser := l.EnabledFor("SupplementalGroupsPolicy", old)
	isGated := func(c corev1.ContainerStatus) bool {
		return !keepsHealth && c.AllocatedResourcesStatus != nil ||
			!keepsResources && (c.Resources != nil || c.AllocatedResources != nil) || !keepsUser && c.User != nil
	}
	for _, list := range statusLists(s) {
		if !slices.ContainsFunc(*list.statuses, isGated) {
			continue
		}
		statuses := slices.Clone(*list.statuses)
		for i := range statuses {
			if !keepsHealth {
				statuses[i].AllocatedResourcesStatus = nil
			}
			if !keepsResources {
				statuses[i].Resources, statuses[i].AllocatedResources = nil, nil
			}
			if !keepsUser {
				statuses[i].User = nil
			}
		}
		*list.statuses = statuses
	}
}

func containerNamed(containers []corev1.Container, name string) *corev1.Container {
	for i := range containers {
		if containers[i].Name == name {
			return &containers[i]
		}
	}
	return nil
}

// validateContainerTransitions keeps terminated the containers that nothing would start again.
func validateContainerTransitions(f validation.Field, p, old pod) {
	spec := &p.Spec
	allRestart := f.Enabled("RestartAllContainersOnContainerExits") && podspec.RestartsAllContainers(spec)
	byPodPolicy := func(exitCode int32) bool {
		return podspec.RestartsAfter(exitCode, &corev1.Container{}, spec.RestartPolicy)
	}
	mainRestarts := func(name string, exitCode int32) bool {
		if !f.Enabled("ContainerRestartRules") {
			return byPodPolicy(exitCode)
		}
		c := containerNamed(spec.Containers, name)
		return allRestart || c != nil && podspec.RestartsAfter(exitCode, c, spec.RestartPolicy)
	}
	initRestarts := func(name string, exitCode int32) bool {
		c := containerNamed(spec.InitContainers, name)
		return allRestart || byPodPolicy(exitCode) || c != nil && podspec.IsSidecar(c)
	}
	staysTerminated(f.Child("containerStatuses"), p.Status.ContainerStatuses, old.Status.ContainerStatuses, mainRestarts)
	staysTerminated(f.Child("initContainerStatuses"), p.Status.InitContainerStatuses, old.Status.InitContainerStatuses, initRestarts)
	staysTerminated(f.Child("ephemeralContainerStatuses"), p.Status.EphemeralContainerStatuses, old.Status.EphemeralContainerStatuses,
		func(string, int32) bool { return false })
}

func staysTerminated(list validation.Field, statuses, old []corev1.ContainerStatus, restarts func(name string, exitCode int32) bool) {
	for i := range old {
		before := &old[i]
		if before.State.Terminated == nil || restarts(before.Name, before.State.Terminated.ExitCode) {
			continue
		}
		for j := range statuses {
			if statuses[j].Name == before.Name && statuses[j].State.Terminated == nil {
				list.Index(i).Child("state").Forbidden("may not be transitioned to non-terminated state")
			}
		}
	}
}

func validateContainerUsers(f validation.Field, p pod) {
	for _, list := range statusLists(&p.Status) {
		for i := range *list.statuses {
			if user := (*list.statuses)[i].User; user != nil && user.Linux != nil {
				validateLinuxUser(f.Child(list.name).Index(i).Child("user", "linux"), user.Linux, p.Spec.OS)
			}
		}
	}
}

func validateLinuxUser(f validation.Field, user *corev1.LinuxContainerUser, os *corev1.PodOS) {
	if os != nil && os.Name == corev1.Windows {
		f.Forbidden("cannot be set for a windows pod")
		return
	}
	if !f.Level().AtLeast(37) {
		f.Child("uid").Problems(user.UID, utilvalidation.IsValidUserID(user.UID))
	} else if user.UID < 0 || user.UID > math.MaxUint32 {
		f.Child("uid").Invalid(user.UID, "must be between 0 and 4294967295, inclusive")
	}
	f.Child("gid").Problems(user.GID, utilvalidation.IsValidGroupID(user.GID))
	for i, group := range user.SupplementalGroups {
		f.Child("supplementalGroups").Index(i).Problems(group, utilvalidation.IsValidGroupID(group))
	}
}

// validateResourceHealth checks what the containers report about their devices.
func validateResourceHealth(f validation.Field, p pod) {
	check := func(list string, statuses []corev1.ContainerStatus, containers []corev1.Container) {
		for i := range statuses {
			for j, allocated := range statuses[i].AllocatedResourcesStatus {
				at := f.Child(list).Index(i).Child("allocatedResourcesStatus").Index(j)
				if c := containerNamed(containers, statuses[i].Name); c != nil {
					validateAllocatedName(at.Child("name"), allocated.Name, c, p.Status.ExtendedResourceClaimStatus)
				}
				validateDeviceHealth(at.Child("resources"), allocated.Resources)
			}
		}
	}
	check("containerStatuses", p.Status.ContainerStatuses, p.Spec.Containers)
	check("initContainerStatuses", p.Status.InitContainerStatuses, p.Spec.InitContainers)
	for i := range p.Status.EphemeralContainerStatuses {
		if len(p.Status.EphemeralContainerStatuses[i].AllocatedResourcesStatus) > 0 {
			f.Child("ephemeralContainerStatuses").Index(i).Child("allocatedResourcesStatus").Forbidden("must not be specified in container status")
		}
	}
}

// validateAllocatedName requires the name of a resource or of a claim that the container has.
func validateAllocatedName(f validation.Field, name corev1.ResourceName, c *corev1.Container, extended *corev1.PodExtendedResourceClaimStatus) {
	reference, isClaim := strings.CutPrefix(string(name), "claim:")
	if !isClaim {
		if _, requested := c.Resources.Requests[name]; !requested {
			f.Invalid(name, "must match one of the container's resource requests")
		}
		return
	}
	for _, claim := range c.Resources.Claims {
		if claim.Request == "" && reference == claim.Name || claim.Request != "" && reference == claim.Name+"/"+claim.Request {
			return
		}
	}
	if extended != nil && f.Level().AtLeast(37) {
		for _, mapping := range extended.RequestMappings {
			if mapping.ContainerName == c.Name && reference == extended.ResourceClaimName+"/"+mapping.RequestName {
				return
			}
		}
	}
	f.Invalid(name, "must match one of the container's resource claims in a format "+
		"'claim:<claimName>/<request>' or 'claim:<claimName>' if request is empty")
}

func validateDeviceHealth(list validation.Field, devices []corev1.ResourceHealth) {
	seen := make(map[corev1.ResourceID]bool, len(devices))
	for i, device := range devices {
		f := list.Index(i)
		validation.OneOf(f.Child("health"), device.Health,
			corev1.ResourceHealthStatusHealthy, corev1.ResourceHealthStatusUnhealthy, corev1.ResourceHealthStatusUnknown)
		if device.Message != nil {
			f.Child("message").MaxLength(*device.Message, corev1.ResourceHealthMessageMaxLength)
		}
		if seen[device.ResourceID] {
			f.Child("resourceID").Duplicate(device.ResourceID)
		}
		seen[device.ResourceID] = true
	}
}
