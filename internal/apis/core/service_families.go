package core

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/core/allocator"
	"github.com/keelson/keelson/internal/resource/validation"
)

// keepAllocated fills in what an update left out, so that a client need not repeat what it was given.
func keepAllocated(s, old service) {
	spec, was := &s.Spec, &old.Spec
	if hasClusterIP(s) && hasClusterIP(old) {
		spec.ClusterIP = cmp.Or(spec.ClusterIP, was.ClusterIP)
		if len(spec.ClusterIPs) == 0 {
			spec.ClusterIPs = slices.Clone(was.ClusterIPs)
		}
	}
	if getsNodePorts(s) && getsNodePorts(old) {
		named, byName := portNodePorts(s), map[string]int32{}
		for _, port := range was.Ports {
			byName[port.Name] = port.NodePort
		}
		for i, port := range spec.Ports {
			if port.NodePort == 0 && !named.Has(byName[port.Name]) {
				spec.Ports[i].NodePort = byName[port.Name]
			}
		}
	}
	if hasHealthCheck(s) && hasHealthCheck(old) {
		spec.HealthCheckNodePort = cmp.Or(spec.HealthCheckNodePort, was.HealthCheckNodePort)
	}
}

// listClusterIP makes clusterIPs follow clusterIP, for clients that know only the latter.
func listClusterIP(s, old service) {
	switch spec := &s.Spec; {
	case len(spec.ClusterIPs) > 0:
	case old == nil && spec.ClusterIP != "":
		spec.ClusterIPs = []string{spec.ClusterIP}
	case old != nil && spec.ClusterIP == old.Spec.ClusterIP:
		spec.ClusterIPs = slices.Clone(old.Spec.ClusterIPs)
	}
	if old == nil || s.Spec.ClusterIP == old.Spec.ClusterIP || !slices.Equal(s.Spec.ClusterIPs, old.Spec.ClusterIPs) {
		return
	}
	s.Spec.ClusterIPs = nil
	if s.Spec.ClusterIP != "" {
		s.Spec.ClusterIPs = []string{s.Spec.ClusterIP}
	}
}

func isSingleStack(s service) bool {
	return ptr.Deref(s.Spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicySingleStack
}

// takesAnyFamily reports whether the Service is only a name for endpoints that others manage.
func takesAnyFamily(s service) bool {
	return s.Spec.ClusterIP == corev1.ClusterIPNone && len(s.Spec.Selector) == 0
}

func otherFamily(family corev1.IPFamily) corev1.IPFamily {
	if family == corev1.IPv4Protocol {
		return corev1.IPv6Protocol
	}
	return corev1.IPv4Protocol
}

// defaultIPFamilies completes the Service's policy and families. Each step assumes that those before it passed.
func (n *serviceNetwork) defaultIPFamilies(f validation.Field, s, old service) {
	if !hasClusterIP(s) || keepsPreference(s, old) {
		return
	}
	spec := &s.Spec
	switch {
	case spec.IPFamilyPolicy != nil:
	case old != nil && old.Spec.IPFamilyPolicy != nil:
		spec.IPFamilyPolicy = old.Spec.IPFamilyPolicy
	case takesAnyFamily(s):
		spec.IPFamilyPolicy = ptr.To(corev1.IPFamilyPolicyRequireDualStack)
	default:
		spec.IPFamilyPolicy = ptr.To(corev1.IPFamilyPolicySingleStack)
	}
	var stored []string
	if old != nil {
		stored = old.Spec.ClusterIPs
	}
	validateClusterIPs(f, s, stored)
	if f.Count() > 0 {
		return
	}
	applyFamilyPolicy(f.Child("ipFamilyPolicy"), s, old)
	for i, address := range allocator.ClusterIPs(s) {
		switch family := allocator.Family(address); {
		case i < len(spec.IPFamilies):
		case slices.Contains(n.families, family):
			spec.IPFamilies = append(spec.IPFamilies, family)
		default:
			f.Child("clusterIPs").Index(i).Invalid(spec.ClusterIPs, string(family)+" is not configured on this cluster")
		}
	}
	if f.Count() > 0 {
		return
	}
	if !takesAnyFamily(s) {
		n.requireFamilies(f, spec)
	}
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{n.families[0]}
	}
	if len(spec.IPFamilies) == 1 && !isSingleStack(s) && (len(n.families) == 2 || takesAnyFamily(s)) {
		spec.IPFamilies = append(spec.IPFamilies, otherFamily(spec.IPFamilies[0]))
	}
}

// keepsPreference reports whether a Service that prefers two families is to stay as it is,
// though the cluster may have gained or lost one.
func keepsPreference(s, old service) bool {
	prefers := func(s service) bool {
		return ptr.Deref(s.Spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicyPreferDualStack
	}
	return old != nil && prefers(s) && prefers(old) && s.Spec.Type == old.Spec.Type &&
		sameClusterIPs(s, old) && slices.Equal(s.Spec.IPFamilies, old.Spec.IPFamilies)
}

// applyFamilyPolicy drops the second family when the policy alone asks for that, and otherwise requires that they agree.
func applyFamilyPolicy(policy validation.Field, s, old service) {
	spec := &s.Spec
	refuseIf := func(applies bool, detail string) {
		if applies {
			policy.Invalid(spec.IPFamilyPolicy, detail)
		}
	}
	if !isSingleStack(s) {
		if old != nil {
			refuseIf(len(spec.ClusterIPs) == 1 && len(old.Spec.ClusterIPs) > 1, "must be 'SingleStack' to release the secondary cluster IP")
			refuseIf(len(spec.IPFamilies) == 1 && len(old.Spec.IPFamilies) > 1, "must be 'SingleStack' to release the secondary IP family")
		}
		return
	}
	if old != nil && len(spec.ClusterIPs) > 1 && sameClusterIPs(s, old) {
		spec.ClusterIPs = spec.ClusterIPs[:1]
	}
	if old != nil && len(spec.IPFamilies) > 1 && slices.Equal(spec.IPFamilies, old.Spec.IPFamilies) {
		spec.IPFamilies = spec.IPFamilies[:1]
	}
	const dual = "must be 'RequireDualStack' or 'PreferDualStack' when multiple "
	refuseIf(len(spec.ClusterIPs) == 2, dual+"cluster IPs are specified")
	refuseIf(len(spec.IPFamilies) == 2, dual+"IP families are specified")
}

func (n *serviceNetwork) requireFamilies(f validation.Field, spec *corev1.ServiceSpec) {
	if *spec.IPFamilyPolicy == corev1.IPFamilyPolicyRequireDualStack && len(n.families) < 2 {
		f.Child("ipFamilyPolicy").Invalid(spec.IPFamilyPolicy, "this cluster is not configured for dual-stack services")
	}
	for i, family := range spec.IPFamilies {
		if !slices.Contains(n.families, family) {
			f.Child("ipFamilies").Index(i).Invalid(family, "not configured on this cluster")
		}
	}
}
