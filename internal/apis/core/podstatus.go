package core

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func podStatus() resource.Subresource[pod] {
	return resource.Subresource[pod]{
		Name:        "status",
		Prepare:     preparePodStatus,
		Validate:    validatePodStatus,
		Warn:        warnPodStatus,
		ResetFields: []string{"spec", "metadata.deletionTimestamp", "metadata.ownerReferences"},
	}
}

func defaultPodStatus(s *corev1.PodStatus) {
	// Where the two disagree podIP wins, since old kubelets set nothing else.
	if s.PodIP != "" && (len(s.PodIPs) == 0 || s.PodIPs[0].IP != s.PodIP) {
		s.PodIPs = []corev1.PodIP{{IP: s.PodIP}}
	} else if len(s.PodIPs) > 0 {
		s.PodIP = s.PodIPs[0].IP
	}
	for _, statuses := range [...][]corev1.ContainerStatus{s.InitContainerStatuses, s.ContainerStatuses, s.EphemeralContainerStatuses} {
		for i := range statuses {
			volume.RoundUp(statuses[i].AllocatedResources)
			podspec.RoundRequirements(statuses[i].Resources)
		}
	}
}

// preparePodStatus keeps, besides the spec, what old kubelets clear because they do not know it.
func preparePodStatus(_ *resource.Request, p, old pod) {
	p.Spec, p.OwnerReferences, p.DeletionTimestamp = old.Spec, old.OwnerReferences, old.DeletionTimestamp
	if p.Status.QOSClass == "" {
		p.Status.QOSClass = old.Status.QOSClass
	}
	if p.Status.ObservedGeneration == 0 {
		p.Status.ObservedGeneration = old.Status.ObservedGeneration
	}
	// A type may repeat, and its conditions then pair off in order.
	observed := make(map[corev1.PodConditionType][]int64, len(old.Status.Conditions))
	for _, condition := range old.Status.Conditions {
		observed[condition.Type] = append(observed[condition.Type], condition.ObservedGeneration)
	}
	for i := range p.Status.Conditions {
		condition := &p.Status.Conditions[i]
		if earlier := observed[condition.Type]; len(earlier) > 0 {
			observed[condition.Type] = earlier[1:]
			if condition.ObservedGeneration == 0 {
				condition.ObservedGeneration = earlier[0]
			}
		}
	}
}

func validatePodStatus(root validation.Field, p, old pod) {
	root.StrictMetaUpdate(p, old)
	validatePodAnnotationUpdate(root, p, old)
	f, s := root.Child("status"), &p.Status
	for i, condition := range s.Conditions {
		switch condition.Type {
		case corev1.PodScheduled, corev1.PodReady, corev1.PodInitialized, corev1.ContainersReady:
		default:
			f.Child("conditions").Index(i).Child("Type").QualifiedName(string(condition.Type))
		}
		if condition.ObservedGeneration < 0 {
			f.Child("conditions").Index(i).Child("observedGeneration").Invalid(condition.ObservedGeneration, "must be a non-negative integer")
		}
	}
	if s.NominatedNodeName != old.Status.NominatedNodeName && s.NominatedNodeName != "" {
		f.Child("nominatedNodeName").DNSSubdomain(s.NominatedNodeName)
	}
	if s.ObservedGeneration < 0 {
		f.Child("observedGeneration").Invalid(s.ObservedGeneration, "must be a non-negative integer")
	}
	if s.QOSClass != old.Status.QOSClass {
		f.Child("qosClass").Immutable(s.QOSClass, old.Status.QOSClass)
	}
	validateContainerStatuses(f, p, old)
	validateClaimStatuses(f.Child("resourceClaimStatuses"), p)
	validatePodAddresses(f, s, &old.Status)
}

func validateContainerStatuses(f validation.Field, p, old pod) {
	restarts := func(s *corev1.ContainerStatus) bool {
		policy := p.Spec.RestartPolicy
		return policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && s.State.Terminated.ExitCode != 0
	}
	initRestarts := func(s *corev1.ContainerStatus) bool {
		return restarts(s) || slices.ContainsFunc(p.Spec.InitContainers,
			func(c corev1.Container) bool { return c.Name == s.Name && podspec.IsSidecar(&c) })
	}
	for _, list := range [...]struct {
		name        string
		now, before []corev1.ContainerStatus
		restarts    func(terminated *corev1.ContainerStatus) bool
	}{
		{"containerStatuses", p.Status.ContainerStatuses, old.Status.ContainerStatuses, restarts},
		{"initContainerStatuses", p.Status.InitContainerStatuses, old.Status.InitContainerStatuses, initRestarts},
		{"ephemeralContainerStatuses", p.Status.EphemeralContainerStatuses, old.Status.EphemeralContainerStatuses,
			func(*corev1.ContainerStatus) bool { return false }},
	} {
		for i := range list.before {
			before := &list.before[i]
			if before.State.Terminated == nil || list.restarts(before) {
				continue
			}
			for j := range list.now {
				if list.now[j].Name == before.Name && list.now[j].State.Terminated == nil {
					f.Child(list.name).Index(i).Child("state").Forbidden("may not be transitioned to non-terminated state")
				}
			}
		}
		for i := range list.now {
			if user := list.now[i].User; user != nil && user.Linux != nil {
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
	f.Child("uid").Problems(user.UID, utilvalidation.IsValidUserID(user.UID))
	f.Child("gid").Problems(user.GID, utilvalidation.IsValidGroupID(user.GID))
	for i, group := range user.SupplementalGroups {
		f.Child("supplementalGroups").Index(i).Problems(group, utilvalidation.IsValidGroupID(group))
	}
}

func validateClaimStatuses(list validation.Field, p pod) {
	seen := map[string]bool{}
	for i, status := range p.Status.ResourceClaimStatuses {
		f := list.Index(i)
		if !slices.ContainsFunc(p.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.Name == status.Name }) {
			f.Child("name").Invalid(status.Name, "must match the name of an entry in `spec.resourceClaims`")
		}
		if seen[status.Name] {
			f.Child("name").Duplicate(status.Name)
		}
		seen[status.Name] = true
		if status.ResourceClaimName != nil {
			f.Child("name").DNSSubdomain(*status.ResourceClaimName)
		}
	}
}

func podAddresses(s *corev1.PodStatus) (own, host []string) {
	for _, address := range s.PodIPs {
		own = append(own, address.IP)
	}
	for _, address := range s.HostIPs {
		host = append(host, address.IP)
	}
	return own, host
}

func validatePodAddresses(f validation.Field, s, old *corev1.PodStatus) {
	own, host := podAddresses(s)
	oldOwn, oldHost := podAddresses(old)
	validateOnePerFamily(f.Child("podIPs"), own, oldOwn, s.PodIPs)
	if len(host) > 0 && s.HostIP != host[0] {
		f.Child("hostIPs").Index(0).Child("ip").Invalid(host[0], "must be equal to `hostIP`")
	}
	validateOnePerFamily(f.Child("hostIPs"), host, oldHost, s.HostIPs)
}

// validateOnePerFamily requires valid addresses, no two of one family. Errors about them all quote shown.
func validateOnePerFamily[T any](f validation.Field, addresses, old []string, shown []T) {
	for i, address := range addresses {
		f.Add(utilvalidation.IsValidIPForLegacyField(f.Path().Index(i), address, false, old)...)
	}
	if len(addresses) < 2 {
		return
	}
	dual, err := netutils.IsDualStackIPStrings(addresses)
	if err != nil {
		f.Add(field.InternalError(f.Path(), fmt.Errorf("failed to check for dual stack with error:%w", err)))
	}
	if !dual || len(addresses) > 2 {
		f.Invalid(validation.Internal(shown), "may specify no more than one IP for each IP family")
	}
}

func warnPodStatus(p, _ pod) []string {
	var warnings []string
	own, host := podAddresses(&p.Status)
	for i, address := range own {
		warnings = append(warnings, validation.WarnIP(field.NewPath("status", "podIPs").Index(i).Child("ip"), address)...)
	}
	for i, address := range host {
		warnings = append(warnings, validation.WarnIP(field.NewPath("status", "hostIPs").Index(i).Child("ip"), address)...)
	}
	return warnings
}
