package core

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
	volume.RoundUp(s.AllocatedResources)
	podspec.RoundRequirements(s.Resources)
	for _, statuses := range [...][]corev1.ContainerStatus{s.InitContainerStatuses, s.ContainerStatuses, s.EphemeralContainerStatuses} {
		for i := range statuses {
			volume.RoundUp(statuses[i].AllocatedResources)
			podspec.RoundRequirements(statuses[i].Resources)
		}
	}
}

// preparePodStatus keeps, besides the spec, what old kubelets clear because they do not know it.
func preparePodStatus(req *resource.Request, p, old pod) {
	p.Spec, p.OwnerReferences, p.DeletionTimestamp = old.Spec, old.OwnerReferences, old.DeletionTimestamp
	dropGatedContainerStatus(req.Level(), &p.Status, old)
	if req.Level().AtLeast(37) {
		if p.Status.ResourceClaimStatuses == nil {
			p.Status.ResourceClaimStatuses = old.Status.ResourceClaimStatuses
		}
		p.Status.ExtendedResourceClaimStatus = cmp.Or(p.Status.ExtendedResourceClaimStatus, old.Status.ExtendedResourceClaimStatus)
	}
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
		if old.Spec.NodeName != "" && f.Enabled("ClearingNominatedNodeNameAfterBinding") {
			f.Child("nominatedNodeName").Forbidden("may not be set on pods that are already bound to a node")
		}
	}
	if s.ObservedGeneration < 0 {
		f.Child("observedGeneration").Invalid(s.ObservedGeneration, "must be a non-negative integer")
	}
	if s.QOSClass != old.Status.QOSClass {
		f.Child("qosClass").Immutable(s.QOSClass, old.Status.QOSClass)
	}
	validateContainerTransitions(f, p, old)
	validateClaimStatuses(f.Child("resourceClaimStatuses"), p)
	if s.ExtendedResourceClaimStatus != nil {
		validateExtendedClaimStatus(f.Child("extendedResourceClaimStatus"), s.ExtendedResourceClaimStatus, &p.Spec)
	}
	validatePodAddresses(f, s, &old.Status)
	validateContainerUsers(f, p)
	validateResourceHealth(f, p)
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
		switch name := status.ResourceClaimName; {
		case name == nil:
		case f.Level().AtLeast(36):
			f.Child("resourceClaimName").DNSSubdomain(*name)
		default:
			f.Child("name").DNSSubdomain(*name)
		}
	}
}

func validateExtendedClaimStatus(f validation.Field, status *corev1.PodExtendedResourceClaimStatus, spec *corev1.PodSpec) {
	list := f.Child("requestMappings")
	if len(status.RequestMappings) == 0 {
		list.Required("at least one request mapping is required")
	}
	requests := map[string]corev1.ResourceList{}
	for c := range podspec.Lasting(spec) {
		requests[c.Name] = c.Resources.Requests
	}
	seen := map[[2]string]bool{}
	for i, mapping := range status.RequestMappings {
		container, resource := list.Index(i).Child("containerName"), list.Index(i).Child("resourceName")
		requested, found := requests[mapping.ContainerName]
		if !found {
			container.Invalid(mapping.ContainerName, "must match the name of an entry in spec.initContainers.name or spec.containers.name")
		} else if _, found := requested[corev1.ResourceName(mapping.ResourceName)]; !found {
			resource.Invalid(mapping.ResourceName, "must match the extended resource name of an entry in "+
				"spec.initContainers.resources.requests or spec.containers.resources.requests")
		}
		f.Child("requestName").DNSLabel(mapping.RequestName) // kube-apiserver names no entry of the list
		key := [2]string{mapping.ContainerName, mapping.ResourceName}
		if seen[key] {
			container.Duplicate(mapping.ContainerName)
			resource.Duplicate(mapping.ResourceName)
		}
		seen[key] = true
	}
	if name := f.Child("resourceClaimName"); name.Present(status.ResourceClaimName) {
		name.DNSSubdomain(status.ResourceClaimName)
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
		f.Index(i).LegacyIP(address, old...)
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
