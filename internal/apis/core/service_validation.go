package core

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/core/allocator"
	"github.com/keelson/keelson/internal/resource/validation"
)

const onlyForLoadBalancers = "may only be used when `type` is 'LoadBalancer'"

// validateService takes an empty Service as old in a create.
func validateService(f validation.Field, s, old service) {
	hints, hinted := s.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]
	if mode, set := s.Annotations[corev1.AnnotationTopologyMode]; set && hinted && mode != hints {
		f.Child("metadata", "annotations").Key(corev1.AnnotationTopologyMode).Invalid(mode,
			"must match annotations["+corev1.DeprecatedAnnotationTopologyAwareHints+"] when both are specified")
	}
	spec := f.Child("spec")
	if len(s.Spec.Ports) == 0 && hasClusterIP(s) && !isHeadless(s) {
		spec.Child("ports").Required("")
	}
	if hasNodePorts(s) && isHeadless(s) {
		spec.Child("clusterIPs").Index(0).Invalid(corev1.ClusterIPNone, "may not be set to 'None' for "+string(s.Spec.Type)+" services")
	}
	if !hasClusterIP(s) {
		validateExternalName(spec, &s.Spec)
	}
	validateServicePorts(spec.Child("ports"), s.Spec.Ports)
	spec.Child("selector").Labels(s.Spec.Selector)
	validateSessionAffinity(spec, &s.Spec)
	validateClusterIPs(spec, s, old.Spec.ClusterIPs)
	for i, ip := range s.Spec.ExternalIPs {
		if at := spec.Child("externalIPs").Index(i); at.LegacyIP(ip, old.Spec.ExternalIPs...) {
			at.RoutableIP(ip)
		}
	}
	validation.OneOf(spec.Child("type"), s.Spec.Type, "ClusterIP", "ExternalName", "LoadBalancer", "NodePort")
	validatePortNumbers(spec.Child("ports"), s)
	validateLoadBalancer(spec, s, old)
	validateTrafficPolicies(spec, s)
}

func validateExternalName(f validation.Field, spec *corev1.ServiceSpec) {
	forbid := func(name string, set bool) {
		if set {
			f.Child(name).Forbidden("may not be set for ExternalName services")
		}
	}
	forbid("clusterIPs", len(spec.ClusterIPs) > 0)
	forbid("ipFamilies", len(spec.IPFamilies) > 0)
	forbid("ipFamilyPolicy", spec.IPFamilyPolicy != nil)
	if name := strings.TrimSuffix(spec.ExternalName, "."); f.Child("externalName").Present(name) {
		f.Child("externalName").DNSSubdomain(name)
	}
}

func validateServicePorts(f validation.Field, ports []corev1.ServicePort) {
	names := sets.New[string]()
	for i, port := range ports {
		at := f.Index(i)
		validateNetworkPortName(at.Child("name"), port.Name, len(ports))
		if port.Name != "" && names.Has(port.Name) {
			at.Child("name").Duplicate(port.Name)
		}
		names.Insert(port.Name)
		at.Child("port").Port(port.Port)
		at.Child("protocol").TransportProtocol(port.Protocol)
		if target := port.TargetPort; target.Type == intstr.Int {
			at.Child("targetPort").Port(target.IntVal)
		} else {
			at.Child("targetPort").PortName(target.StrVal)
		}
		if port.AppProtocol != nil {
			at.Child("appProtocol").QualifiedName(*port.AppProtocol)
		}
	}
}

// validateNetworkPortName lets a port go without a name only if it is alone.
func validateNetworkPortName(f validation.Field, name string, ports int) {
	if name != "" {
		f.DNSLabel(name)
	} else if ports > 1 {
		f.Required("")
	}
}

func validatePortNumbers(f validation.Field, s service) {
	seen := sets.New[corev1.ServicePort]()
	once := func(at validation.Field, key corev1.ServicePort, shown any) {
		if seen.Has(key) {
			at.Duplicate(shown)
		}
		seen.Insert(key)
	}
	for i, port := range s.Spec.Ports {
		if port.NodePort != 0 && s.Spec.Type == corev1.ServiceTypeClusterIP {
			f.Index(i).Child("nodePort").Forbidden("may not be used when `type` is 'ClusterIP'")
		}
	}
	for i, port := range s.Spec.Ports {
		if port.NodePort != 0 {
			once(f.Index(i).Child("nodePort"), corev1.ServicePort{Protocol: port.Protocol, NodePort: port.NodePort}, port.NodePort)
		}
	}
	for i, port := range s.Spec.Ports {
		key := corev1.ServicePort{Protocol: port.Protocol, Port: port.Port}
		once(f.Index(i), key, validation.Internal(key))
	}
}

func validateSessionAffinity(f validation.Field, spec *corev1.ServiceSpec) {
	validation.OneOf(f.Child("sessionAffinity"), spec.SessionAffinity, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	if spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		return
	}
	// Defaulting has filled in the timeout.
	if seconds := *spec.SessionAffinityConfig.ClientIP.TimeoutSeconds; seconds <= 0 || seconds > 86400 {
		f.Child("sessionAffinityConfig", "clientIP", "timeoutSeconds").Invalid(seconds, "must be greater than 0 and less than 86400")
	}
}

// validateClusterIPs checks that the addresses, their families and the policy agree.
// The stored addresses, which an update may keep, are not looked at again.
func validateClusterIPs(f validation.Field, s service, stored []string) {
	if !hasClusterIP(s) {
		return
	}
	spec, list := &s.Spec, f.Child("clusterIPs")
	switch ips := spec.ClusterIPs; {
	case spec.ClusterIP == "" && len(ips) > 0:
		list.Invalid(ips, "must be empty when `clusterIP` is not specified")
	case spec.ClusterIP != "" && len(ips) == 0:
		list.Required("")
	case spec.ClusterIP != "" && ips[0] != spec.ClusterIP:
		list.Invalid(ips, "first value must match `clusterIP`")
	}
	for i, family := range spec.IPFamilies {
		validation.OneOf(f.Child("ipFamilies").Index(i), family, corev1.IPv4Protocol, corev1.IPv6Protocol)
		if slices.Index(spec.IPFamilies, family) < i {
			f.Child("ipFamilies").Index(i).Duplicate(family)
		}
	}
	if spec.IPFamilyPolicy != nil {
		validation.OneOf(f.Child("ipFamilyPolicy"), *spec.IPFamilyPolicy, "PreferDualStack", "RequireDualStack", "SingleStack")
	}

	wellFormed := true
	for i, ip := range spec.ClusterIPs {
		if i > 0 || ip != corev1.ClusterIPNone {
			wellFormed = list.Index(i).LegacyIP(ip, stored...) && wellFormed
		} else if len(spec.ClusterIPs) > 1 {
			list.Invalid(spec.ClusterIPs, "'None' must be the first and only value")
			wellFormed = false
		}
	}
	if len(spec.ClusterIPs) > 2 {
		list.Invalid(spec.ClusterIPs, "may only hold up to 2 values")
	}
	if !wellFormed || isHeadless(s) {
		return
	}
	if dual, _ := netutils.IsDualStackIPStrings(spec.ClusterIPs); len(spec.ClusterIPs) > 1 && !dual {
		list.Invalid(spec.ClusterIPs, "may specify no more than one IP for each IP family")
	}
	for i, address := range allocator.ClusterIPs(s) {
		if i >= len(spec.IPFamilies) {
			break
		}
		if family := spec.IPFamilies[i]; family == otherFamily(allocator.Family(address)) {
			list.Index(i).Invalid(spec.ClusterIPs[i], fmt.Sprintf("expected an %s value as indicated by `ipFamilies[%d]`", family, i))
		}
	}
}

func validateLoadBalancer(f validation.Field, s, old service) {
	ranges, at := s.Spec.LoadBalancerSourceRanges, f.Child("LoadBalancerSourceRanges")
	place, stored := at.Index, old.Spec.LoadBalancerSourceRanges
	annotation, annotated := s.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]
	if len(ranges) == 0 && annotated {
		at = f.Root().Child("metadata", "annotations").Key(corev1.AnnotationLoadBalancerSourceRangesKey)
		place = func(int) validation.Field { return at }
		if strings.TrimSpace(annotation) != "" {
			ranges = strings.Split(annotation, ",")
		}
		stored = nil
		if annotation == old.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey] {
			stored = ranges
		}
	}
	if (len(ranges) > 0 || annotated) && !isLoadBalancer(s) {
		at.Forbidden(onlyForLoadBalancers)
	}
	for i, cidr := range ranges {
		isStored := func(other string) bool { return strings.TrimSpace(other) == strings.TrimSpace(cidr) }
		if !slices.ContainsFunc(stored, isStored) {
			place(i).LegacyCIDR(strings.TrimSpace(cidr))
		}
	}
	if s.Spec.AllocateLoadBalancerNodePorts != nil && !isLoadBalancer(s) {
		f.Child("allocateLoadBalancerNodePorts").Forbidden(onlyForLoadBalancers)
	}
	validateLoadBalancerClass(f.Child("loadBalancerClass"), s)
}

func validateLoadBalancerClass(f validation.Field, s service) {
	switch {
	case s.Spec.LoadBalancerClass == nil:
	case isLoadBalancer(s):
		f.QualifiedName(*s.Spec.LoadBalancerClass)
	default:
		f.Forbidden(onlyForLoadBalancers)
	}
}

func validateTrafficPolicies(f validation.Field, s service) {
	spec := &s.Spec
	external := f.Child("externalTrafficPolicy")
	if takesExternalTraffic(s) {
		validation.OneOf(external, spec.ExternalTrafficPolicy, "Cluster", "Local")
	} else if spec.ExternalTrafficPolicy != "" {
		external.Invalid(spec.ExternalTrafficPolicy, "may only be set for externally-accessible services")
	}
	switch port, at := spec.HealthCheckNodePort, f.Child("healthCheckNodePort"); {
	case hasHealthCheck(s) && port == 0:
		at.Required("")
	case hasHealthCheck(s):
		at.Port(port)
	case port != 0:
		at.Invalid(port, "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'")
	}
	if spec.InternalTrafficPolicy != nil {
		validation.OneOf(f.Child("internalTrafficPolicy"), *spec.InternalTrafficPolicy, "Cluster", "Local")
	}
	if spec.TrafficDistribution != nil {
		supported := []string{"PreferClose"}
		if f.Enabled("PreferSameTrafficDistribution") {
			supported = append(supported, "PreferSameZone", "PreferSameNode")
		}
		validation.OneOf(f.Child("trafficDistribution"), *spec.TrafficDistribution, supported...)
	}
}

func validateServiceUpdate(f validation.Field, s, old service) {
	f.StrictMetaUpdate(s, old)
	spec := f.Child("spec")
	if hasClusterIP(s) && hasClusterIP(old) {
		if !isHeadless(s) || !isHeadless(old) {
			validateStackChange(spec, s, "clusterIPs", s.Spec.ClusterIPs, old.Spec.ClusterIPs)
		}
		// Only a Service that holds addresses is bound to their families.
		if !isHeadless(s) && !isHeadless(old) {
			validateStackChange(spec, s, "ipFamilies", s.Spec.IPFamilies, old.Spec.IPFamilies)
		}
	}
	if isLoadBalancer(s) && isLoadBalancer(old) && !ptr.Equal(s.Spec.LoadBalancerClass, old.Spec.LoadBalancerClass) {
		spec.Child("loadBalancerClass").Invalid(s.Spec.LoadBalancerClass, "may not change once set")
	}
	validateLoadBalancerClass(spec.Child("loadBalancerClass"), s)
	if hasHealthCheck(s) && hasHealthCheck(old) && s.Spec.HealthCheckNodePort != old.Spec.HealthCheckNodePort {
		spec.Child("healthCheckNodePort").Forbidden("field is immutable")
	}
	validateService(f, s, old)
}

// validateStackChange lets the second entry of clusterIPs or ipFamilies come and go, and nothing else change.
func validateStackChange[S ~string](spec validation.Field, s service, name string, values, old []S) {
	f := spec.Child(name)
	what := map[string]string{"clusterIPs": "clusterIP", "ipFamilies": "ipFamily"}[name]
	if len(values) == 0 && len(old) > 0 {
		f.Index(0).Invalid(values, "primary "+what+" can not be unset")
		return
	}
	kept := len(old)
	if len(values) != len(old) {
		kept = min(kept, 1)
	}
	for i := range kept {
		if values[i] != old[i] {
			f.Index(i).Invalid(values, "may not change once set")
		}
	}
	if len(values) == 1 && len(old) > 1 && !isSingleStack(s) {
		spec.Child("ipFamilyPolicy").Invalid(s.Spec.IPFamilyPolicy, "must be set to 'SingleStack' when releasing the secondary "+what)
	}
}

func validateServiceStatus(f validation.Field, s, old service) {
	f.StrictMetaUpdate(s, old)
	list := f.Child("status", "loadBalancer", "ingress")
	if len(s.Status.LoadBalancer.Ingress) > 0 && !isLoadBalancer(s) {
		list.Forbidden("may only be used when `spec.type` is 'LoadBalancer'")
		return
	}
	var stored []string
	for _, point := range old.Status.LoadBalancer.Ingress {
		stored = append(stored, point.IP)
	}
	for i, point := range s.Status.LoadBalancer.Ingress {
		at := list.Index(i)
		if point.IP != "" {
			at.Child("ip").LegacyIP(point.IP, stored...)
		}
		mode := at.Child("ipMode")
		switch {
		case point.IPMode == nil && point.IP != "":
			mode.Required("must be specified when `ip` is set")
		case point.IPMode == nil:
		case point.IP == "":
			mode.Forbidden("may not be specified when `ip` is not set")
		default:
			validation.OneOf(mode, *point.IPMode, corev1.LoadBalancerIPModeProxy, corev1.LoadBalancerIPModeVIP)
		}
		if point.Hostname != "" {
			at.Child("hostname").DNSSubdomain(point.Hostname)
			at.Child("hostname").NotIP(point.Hostname)
		}
	}
}
