package networking

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type ingress = *networkingv1.Ingress

// ClassAnnotation is how an Ingress named its class before it had a field for that.
const ClassAnnotation = "kubernetes.io/ingress.class"

func ingresses() *resource.Resource {
	return resource.Define(resource.Kind[ingress]{
		Names:         names("Ingress", "ingresses", true, "ing"),
		Storage:       resource.Storage{Collection: "ingress"},
		PrepareCreate: func(_ *resource.Request, i ingress) { i.Status = networkingv1.IngressStatus{} },
		PrepareUpdate: func(_ *resource.Request, i, old ingress) { i.Status = old.Status },
		Generation:    func(i, old ingress) bool { return !validation.Equal(i.Spec, old.Spec) },
		Validate:      validateIngress,
		ValidateUpdate: func(f validation.Field, i, old ingress) {
			f.StrictMetaUpdate(i, old)
			f.Meta(i, validation.Namespaced, validation.SubdomainName)
			leniencyFor(f, old).validateSpec(f.Child("spec"), &i.Spec)
		},
		Warn:        warnIngress,
		ResetFields: []string{"status"},
		Columns: []resource.Column[ingress]{
			resource.NameColumn[ingress](),
			resource.Text("Class", "The name of the IngressClass resource that should be used for additional configuration",
				func(i ingress) string { return ptr.Deref(i.Spec.IngressClassName, "<none>") }),
			resource.Text("Hosts", "Hosts that incoming requests are matched against before the ingress rule", ingressHosts),
			resource.Text("Address", "Address is a list containing ingress points for the load-balancer", ingressAddresses),
			resource.Text("Ports", "Ports of TLS configurations that open", ingressPorts),
			resource.AgeColumn[ingress](),
		},
		Subresources: []resource.Subresource[ingress]{{
			Name:        "status",
			Prepare:     func(_ *resource.Request, i, old ingress) { i.Spec = old.Spec },
			Validate:    validateIngressStatus,
			Warn:        warnIngressStatus,
			ResetFields: []string{"spec"},
		}},
	})
}

func validateIngress(f validation.Field, i ingress) {
	f.Meta(i, validation.Namespaced, validation.SubdomainName)
	ingressLeniency{}.validateSpec(f.Child("spec"), &i.Spec)
	if class, annotated := i.Annotations[ClassAnnotation]; annotated && class != ptr.Deref(i.Spec.IngressClassName, class) {
		f.Child("annotations", ClassAnnotation).Invalid(class, "must match `ingressClassName` when both are specified")
	}
}

// ingressLeniency holds the rules that a stored Ingress broke, and that its updates may break too.
type ingressLeniency struct {
	secretNames, wildcardRules, serviceNames bool
}

func leniencyFor(f validation.Field, old ingress) ingressLeniency {
	return ingressLeniency{
		serviceNames: hasRelaxedServiceName(old),
		secretNames: slices.ContainsFunc(old.Spec.TLS, func(tls networkingv1.IngressTLS) bool {
			return tls.SecretName != "" && len(utilvalidation.IsDNS1123Subdomain(tls.SecretName)) > 0
		}),
		wildcardRules: slices.ContainsFunc(old.Spec.Rules, func(rule networkingv1.IngressRule) bool {
			return isWildcard(rule.Host) && !f.Passes(func(f validation.Field) { ingressLeniency{}.validateHTTP(f, rule.HTTP) })
		}),
	}
}

// hasRelaxedServiceName reports whether a rule names a Service whose name needs the gate RelaxedServiceNameValidation.
func hasRelaxedServiceName(i ingress) bool {
	isRelaxed := func(path networkingv1.HTTPIngressPath) bool {
		service := path.Backend.Service
		return service != nil && len(utilvalidation.IsDNS1035Label(service.Name)) > 0 && len(utilvalidation.IsDNS1123Label(service.Name)) == 0
	}
	return slices.ContainsFunc(i.Spec.Rules, func(rule networkingv1.IngressRule) bool {
		return rule.HTTP != nil && slices.ContainsFunc(rule.HTTP.Paths, isRelaxed)
	})
}

func (lenient ingressLeniency) validateSpec(f validation.Field, spec *networkingv1.IngressSpec) {
	if spec.DefaultBackend != nil {
		lenient.validateBackend(f.Child("defaultBackend"), *spec.DefaultBackend)
	} else if len(spec.Rules) == 0 {
		f.Invalid(spec.Rules, "either `defaultBackend` or `rules` must be specified")
	}
	for i, rule := range spec.Rules {
		at := f.Child("rules").Index(i)
		if rule.Host != "" {
			at.Child("host").NotIP(rule.Host)
			validateHost(at.Child("host"), rule.Host)
		}
		if !lenient.wildcardRules || !isWildcard(rule.Host) {
			lenient.validateHTTP(at.Child("http"), rule.HTTP)
		}
	}
	for i, tls := range spec.TLS {
		at := f.Child("tls").Index(i)
		for j, host := range tls.Hosts {
			validateHost(at.Child("hosts").Index(j), host)
		}
		if tls.SecretName != "" && !lenient.secretNames {
			at.Child("secretName").DNSSubdomain(tls.SecretName)
		}
	}
	if spec.IngressClassName != nil {
		f.Child("ingressClassName").DNSSubdomain(*spec.IngressClassName)
	}
}

func isWildcard(host string) bool { return strings.Contains(host, "*") }

func validateHost(f validation.Field, host string) {
	if isWildcard(host) {
		f.Format(host, utilvalidation.IsWildcardDNS1123Subdomain)
	} else {
		f.DNSSubdomain(host)
	}
}

func (lenient ingressLeniency) validateHTTP(f validation.Field, http *networkingv1.HTTPIngressRuleValue) {
	if http == nil {
		return
	}
	if len(http.Paths) == 0 {
		f.Child("paths").Required("")
	}
	for i, path := range http.Paths {
		at := f.Child("paths").Index(i)
		if path.PathType == nil {
			at.Child("pathType").Required("pathType must be specified")
			continue
		}
		if validation.OneOf(at.Child("pathType"), *path.PathType, "Exact", "ImplementationSpecific", "Prefix") {
			validatePath(at.Child("path"), path.Path, *path.PathType != networkingv1.PathTypeImplementationSpecific)
		}
		lenient.validateBackend(at.Child("backend"), path.Backend)
	}
}

func validatePath(f validation.Field, path string, literal bool) {
	if (literal || path != "") && !strings.HasPrefix(path, "/") {
		f.Invalid(path, "must be an absolute path")
	}
	if !literal {
		return
	}
	for _, part := range []string{"//", "/./", "/../", "%2f", "%2F"} {
		if strings.Contains(path, part) {
			f.Invalid(path, "must not contain '"+part+"'")
		}
	}
	for _, suffix := range []string{"/..", "/."} {
		if strings.HasSuffix(path, suffix) {
			f.Invalid(path, "cannot end with '"+suffix+"'")
		}
	}
}

func (lenient ingressLeniency) validateBackend(f validation.Field, backend networkingv1.IngressBackend) {
	switch resource, service := backend.Resource, backend.Service; {
	case resource != nil && service != nil:
		f.Invalid("", "cannot set both resource and service backends")
	case resource != nil:
		validateTypedReference(f.Child("resource"), resource.APIGroup, resource.Kind, resource.Name)
	case service != nil:
		lenient.validateServiceBackend(f, service)
	default:
		f.Invalid("", "resource or service backend is required")
	}
}

func (lenient ingressLeniency) validateServiceBackend(f validation.Field, service *networkingv1.IngressServiceBackend) {
	validName := utilvalidation.IsDNS1035Label
	if lenient.serviceNames || f.Enabled("RelaxedServiceNameValidation") {
		validName = utilvalidation.IsDNS1123Label
	}
	if name := f.Child("service", "name"); name.Present(service.Name) {
		name.Format(service.Name, validName)
	}
	switch port := service.Port; {
	case port.Name != "" && port.Number != 0:
		f.Invalid("", "cannot set both port name & port number")
	case port.Name != "":
		f.Child("service", "port", "name").PortName(port.Name)
	case port.Number != 0:
		f.Child("service", "port", "number").Port(port.Number)
	default:
		f.Required("port name or number is required")
	}
}

func validateTypedReference(f validation.Field, group *string, kind, name string) {
	if group != nil {
		f.Child("apiGroup").DNSSubdomain(*group)
	}
	requireSegment(f.Child("kind"), kind)
	requireSegment(f.Child("name"), name)
}

func requireSegment(f validation.Field, value string) {
	if f.Present(value) {
		f.Problems(value, validation.PathSegmentName(value, false))
	}
}

func warnIngress(i, old ingress) []string {
	if _, annotated := i.Annotations[ClassAnnotation]; !annotated || old != nil || i.Spec.IngressClassName != nil {
		return nil
	}
	return []string{fmt.Sprintf("annotation %q is deprecated, please use 'spec.ingressClassName' instead", ClassAnnotation)}
}

func validateIngressStatus(f validation.Field, i, old ingress) {
	f.StrictMetaUpdate(i, old)
	var stored []string
	for _, point := range old.Status.LoadBalancer.Ingress {
		stored = append(stored, point.IP)
	}
	for n, point := range i.Status.LoadBalancer.Ingress {
		at := f.Child("status", "loadBalancer", "ingress").Index(n)
		if point.IP != "" {
			at.Child("ip").LegacyIP(point.IP, stored...)
		}
		if point.Hostname != "" {
			at.Child("hostname").DNSSubdomain(point.Hostname)
			at.Child("hostname").NotIP(point.Hostname)
		}
	}
}

func warnIngressStatus(i, _ ingress) []string {
	var warnings []string
	for n, point := range i.Status.LoadBalancer.Ingress {
		if point.IP != "" {
			at := field.NewPath("status", "loadBalancer", "ingress").Index(n)
			warnings = append(warnings, validation.WarnIP(at, point.IP)...)
		}
	}
	return warnings
}

func ingressHosts(i ingress) string {
	const shown = 3
	var hosts []string
	for _, rule := range i.Spec.Rules {
		if len(hosts) == shown {
			return fmt.Sprintf("%s + %d more...", strings.Join(hosts, ","), len(i.Spec.Rules)-shown)
		}
		if rule.Host != "" {
			hosts = append(hosts, rule.Host)
		}
	}
	return cmp.Or(strings.Join(hosts, ","), "*")
}

func ingressAddresses(i ingress) string {
	addresses := sets.New[string]()
	for _, point := range i.Status.LoadBalancer.Ingress {
		addresses.Insert(cmp.Or(point.IP, point.Hostname))
	}
	return strings.Join(sets.List(addresses.Delete("")), ",")
}

func ingressPorts(i ingress) string {
	if len(i.Spec.TLS) > 0 {
		return "80, 443"
	}
	return "80"
}
