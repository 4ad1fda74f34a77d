package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type service = *corev1.Service

func services(config Config, connections []resource.Connection) *resource.Resource {
	names := namespaced("Service", "services", "svc")
	names.Categories = []string{"all"}
	network := newServiceNetwork(config)
	doc := corev1.ServiceSpec{}.SwaggerDoc()
	serviceType := func(s service) string { return string(s.Spec.Type) }
	return resource.Define(resource.Kind[service]{
		Names:          names,
		Storage:        resource.Storage{Collection: "services/specs"},
		CreateOnUpdate: true,
		Default:        defaultService,
		Begin:          network.begin,
		PrepareCreate:  func(_ *resource.Request, s service) { s.Status = corev1.ServiceStatus{} },
		PrepareUpdate:  prepareServiceUpdate,
		Validate: func(f validation.Field, s service) {
			validName := apivalidation.NameIsDNS1035Label
			if f.Enabled("RelaxedServiceNameValidation") {
				validName = apivalidation.NameIsDNSLabel
			}
			f.Meta(s, validation.Namespaced, validName)
			validateService(f, s, &corev1.Service{})
		},
		ValidateUpdate: validateServiceUpdate,
		Warn:           func(s, _ service) []string { return warnService(config.Level, s) },
		ChangesOnRead:  func(s service) bool { return !hasClusterIP(s) && s.Spec.InternalTrafficPolicy != nil },
		Decorate: func(s service) {
			if !hasClusterIP(s) {
				s.Spec.InternalTrafficPolicy = nil
			}
		},
		ResetFields: []string{"status"},
		Deletion:    resource.Deletion[service]{ReturnsObject: true, After: network.afterDelete},
		Fields: []resource.Field[service]{
			{Name: "spec.clusterIP", Value: func(s service) string { return s.Spec.ClusterIP }},
			{Name: "spec.type", Value: serviceType},
		},
		Columns: []resource.Column[service]{
			resource.NameColumn[service](),
			resource.Text("Type", doc["type"], serviceType),
			resource.Text("Cluster-IP", doc["clusterIP"], func(s service) string { return cmp.Or(s.Spec.ClusterIP, "<none>") }),
			resource.Text("External-IP", doc["externalIPs"], serviceExternalIPs),
			resource.Text("Port(s)", doc["ports"], servicePorts),
			resource.AgeColumn[service](),
			resource.Text("Selector", doc["selector"], func(s service) string { return labels.FormatLabels(s.Spec.Selector) }).Wide(),
		},
		Connections: connections,
		Subresources: []resource.Subresource[service]{{
			Name:        "status",
			Prepare:     func(_ *resource.Request, s, old service) { s.Spec = old.Spec },
			Validate:    validateServiceStatus,
			Warn:        warnServiceStatus,
			ResetFields: []string{"spec"},
		}},
	})
}

// hasClusterIP is true of headless Services too, whose cluster IP is "None".
func hasClusterIP(s service) bool   { return s.Spec.Type != corev1.ServiceTypeExternalName }
func isLoadBalancer(s service) bool { return s.Spec.Type == corev1.ServiceTypeLoadBalancer }
func hasNodePorts(s service) bool {
	return s.Spec.Type == corev1.ServiceTypeNodePort || isLoadBalancer(s)
}

func isHeadless(s service) bool {
	return len(s.Spec.ClusterIPs) == 1 && s.Spec.ClusterIPs[0] == corev1.ClusterIPNone
}

// getsNodePorts reports whether ports that name no node port are given one.
func getsNodePorts(s service) bool {
	return hasNodePorts(s) && (!isLoadBalancer(s) || ptr.Deref(s.Spec.AllocateLoadBalancerNodePorts, true))
}

func hasHealthCheck(s service) bool {
	return isLoadBalancer(s) && s.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func takesExternalTraffic(s service) bool {
	return hasNodePorts(s) || s.Spec.Type == corev1.ServiceTypeClusterIP && len(s.Spec.ExternalIPs) > 0
}

func portNodePorts(s service) sets.Set[int32] {
	numbers := sets.New[int32]()
	for _, port := range s.Spec.Ports {
		numbers.Insert(port.NodePort)
	}
	return numbers.Delete(0)
}

func defaultService(s service) {
	spec := &s.Spec
	spec.Type = cmp.Or(spec.Type, corev1.ServiceTypeClusterIP)
	spec.SessionAffinity = cmp.Or(spec.SessionAffinity, corev1.ServiceAffinityNone)
	switch config := spec.SessionAffinityConfig; {
	case spec.SessionAffinity == corev1.ServiceAffinityNone:
		spec.SessionAffinityConfig = nil
	case spec.SessionAffinity != corev1.ServiceAffinityClientIP:
	case config == nil || config.ClientIP == nil || config.ClientIP.TimeoutSeconds == nil:
		spec.SessionAffinityConfig = &corev1.SessionAffinityConfig{
			ClientIP: &corev1.ClientIPConfig{TimeoutSeconds: ptr.To(corev1.DefaultClientIPServiceAffinitySeconds)},
		}
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if takesExternalTraffic(s) {
		spec.ExternalTrafficPolicy = cmp.Or(spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if hasClusterIP(s) {
		spec.InternalTrafficPolicy = cmp.Or(spec.InternalTrafficPolicy, ptr.To(corev1.ServiceInternalTrafficPolicyCluster))
	}
	if !isLoadBalancer(s) {
		return
	}
	spec.AllocateLoadBalancerNodePorts = cmp.Or(spec.AllocateLoadBalancerNodePorts, ptr.To(true))
	for i, point := range s.Status.LoadBalancer.Ingress {
		if point.IP != "" && point.IPMode == nil {
			s.Status.LoadBalancer.Ingress[i].IPMode = ptr.To(corev1.LoadBalancerIPModeVIP)
		}
	}
}

// prepareServiceUpdate clears what a change of type has made meaningless, unless the same write changed it.
func prepareServiceUpdate(_ *resource.Request, s, old service) {
	spec, was := &s.Spec, &old.Spec
	lost := func(has func(service) bool) bool { return has(old) && !has(s) }
	if lost(hasClusterIP) {
		if sameClusterIPs(s, old) {
			spec.ClusterIP, spec.ClusterIPs = "", nil
		}
		clearIfKept(&spec.IPFamilies, was.IPFamilies)
		clearIfKept(&spec.IPFamilyPolicy, was.IPFamilyPolicy)
	}
	if lost(hasNodePorts) && portNodePorts(old).IsSuperset(portNodePorts(s)) {
		for i := range spec.Ports {
			spec.Ports[i].NodePort = 0
		}
	}
	if lost(hasHealthCheck) {
		clearIfKept(&spec.HealthCheckNodePort, was.HealthCheckNodePort)
	}
	if lost(isLoadBalancer) {
		clearIfKept(&spec.AllocateLoadBalancerNodePorts, was.AllocateLoadBalancerNodePorts)
		clearIfKept(&spec.LoadBalancerClass, was.LoadBalancerClass)
	}
	if lost(takesExternalTraffic) {
		clearIfKept(&spec.ExternalTrafficPolicy, was.ExternalTrafficPolicy)
	}
	s.Status = old.Status
	if !isLoadBalancer(s) {
		s.Status.LoadBalancer = corev1.LoadBalancerStatus{}
	}
}

func clearIfKept[V any](value *V, old V) {
	if validation.Equal(*value, old) {
		*value = *new(V)
	}
}

func sameClusterIPs(s, old service) bool {
	return s.Spec.ClusterIP == old.Spec.ClusterIP && slices.Equal(s.Spec.ClusterIPs, old.Spec.ClusterIPs)
}

func warnService(l level.Level, s service) []string {
	var warnings []string
	warnIf := func(applies bool, warning string) {
		if applies {
			warnings = append(warnings, warning)
		}
	}
	warnEach := func(name string, values []string, rule func(*field.Path, string) []string) {
		for i, value := range values {
			warnings = append(warnings, rule(field.NewPath("spec", name).Index(i), value)...)
		}
	}
	spec := &s.Spec
	warnIf(metav1.HasAnnotation(s.ObjectMeta, corev1.DeprecatedAnnotationTopologyAwareHints),
		"annotation "+corev1.DeprecatedAnnotationTopologyAwareHints+" is deprecated, please use "+corev1.AnnotationTopologyMode+" instead")
	if isHeadless(s) {
		warnIf(spec.LoadBalancerIP != "", "spec.loadBalancerIP is ignored for headless services")
		warnIf(len(spec.ExternalIPs) > 0, "spec.externalIPs is ignored for headless services")
		warnIf(spec.SessionAffinity != corev1.ServiceAffinityNone, "spec.SessionAffinity is ignored for headless services")
	} else {
		warnEach("clusterIPs", spec.ClusterIPs, validation.WarnIP)
	}
	warnIf(l.AtLeast(36) && len(spec.ExternalIPs) > 0, "spec.externalIPs is deprecated and may no longer be implemented in some clusters")
	warnEach("externalIPs", spec.ExternalIPs, validation.WarnIP)
	if spec.LoadBalancerIP != "" {
		warnings = append(warnings, validation.WarnIP(field.NewPath("spec", "loadBalancerIP"), spec.LoadBalancerIP)...)
	}
	warnEach("loadBalancerSourceRanges", spec.LoadBalancerSourceRanges, validation.WarnCIDR)
	warnIf(!hasClusterIP(s) && len(spec.ExternalIPs) > 0, `spec.externalIPs is ignored when spec.type is "ExternalName"`)
	warnIf(hasClusterIP(s) && spec.ExternalName != "", `spec.externalName is ignored when spec.type is not "ExternalName"`)
	return warnings
}

func warnServiceStatus(s, _ service) []string {
	var warnings []string
	for i, point := range s.Status.LoadBalancer.Ingress {
		if point.IP != "" {
			warnings = append(warnings, validation.WarnIP(field.NewPath("status", "loadBalancer", "ingress").Index(i), point.IP)...)
		}
	}
	return warnings
}

func serviceExternalIPs(s service) string {
	switch s.Spec.Type {
	case corev1.ServiceTypeExternalName:
		return s.Spec.ExternalName
	case corev1.ServiceTypeLoadBalancer:
		points := sets.New[string]()
		for _, point := range s.Status.LoadBalancer.Ingress {
			points.Insert(cmp.Or(point.IP, point.Hostname))
		}
		return cmp.Or(strings.Join(append(sets.List(points.Delete("")), s.Spec.ExternalIPs...), ","), "<pending>")
	}
	return cmp.Or(strings.Join(s.Spec.ExternalIPs, ","), "<none>")
}

func servicePorts(s service) string {
	var ports []string
	for _, port := range s.Spec.Ports {
		if port.NodePort > 0 {
			ports = append(ports, fmt.Sprintf("%d:%d/%s", port.Port, port.NodePort, port.Protocol))
		} else {
			ports = append(ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
		}
	}
	return cmp.Or(strings.Join(ports, ","), "<none>")
}
