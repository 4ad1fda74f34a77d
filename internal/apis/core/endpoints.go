package core

import (
	"cmp"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func endpoints() *resource.Resource {
	names := namespaced("Endpoints", "endpoints", "ep")
	names.Deprecation = "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"
	return resource.Define(resource.Kind[*corev1.Endpoints]{
		Names:          names,
		Storage:        resource.Storage{Collection: "services/endpoints"},
		CreateOnUpdate: true,
		Default: func(e *corev1.Endpoints) {
			for _, subset := range e.Subsets {
				for i, port := range subset.Ports {
					subset.Ports[i].Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
				}
			}
		},
		Validate: validateEndpoints,
		ValidateUpdate: func(f validation.Field, e, old *corev1.Endpoints) {
			f.StrictMetaUpdate(e, old)
			if validation.Equal(e.Subsets, old.Subsets) { // which may hold addresses that only laxer rules let in
				f.Meta(e, validation.Namespaced, validation.SubdomainName)
				return
			}
			validateEndpoints(f, e)
		},
		Warn: warnEndpoints,
		Columns: []resource.Column[*corev1.Endpoints]{
			resource.NameColumn[*corev1.Endpoints](),
			resource.Text("Endpoints", corev1.Endpoints{}.SwaggerDoc()["subsets"], listEndpoints),
			resource.AgeColumn[*corev1.Endpoints](),
		},
	})
}

func validateEndpoints(f validation.Field, e *corev1.Endpoints) {
	f.Meta(e, validation.Namespaced, validation.SubdomainName)
	for i, subset := range e.Subsets {
		at := f.Child("subsets").Index(i)
		if len(subset.Addresses) == 0 && len(subset.NotReadyAddresses) == 0 {
			at.Required("must specify `addresses` or `notReadyAddresses`")
		}
		validateEndpointAddresses(at.Child("addresses"), subset.Addresses)
		validateEndpointAddresses(at.Child("notReadyAddresses"), subset.NotReadyAddresses)
		for j, port := range subset.Ports {
			at := at.Child("ports").Index(j)
			validateNetworkPortName(at.Child("name"), port.Name, len(subset.Ports))
			at.Child("port").Port(port.Port)
			at.Child("protocol").TransportProtocol(port.Protocol)
			if port.AppProtocol != nil {
				at.Child("appProtocol").QualifiedName(*port.AppProtocol)
			}
		}
	}
}

func validateEndpointAddresses(f validation.Field, addresses []corev1.EndpointAddress) {
	for i, address := range addresses {
		at := f.Index(i)
		at.Child("ip").LegacyIP(address.IP)
		if address.Hostname != "" {
			at.Child("hostname").DNSLabel(address.Hostname)
		}
		if address.NodeName != nil {
			at.Child("nodeName").DNSSubdomain(*address.NodeName)
		}
		at.Child("ip").RoutableIP(address.IP)
	}
}

func warnEndpoints(e, _ *corev1.Endpoints) []string {
	if e.Labels["endpoints.kubernetes.io/managed-by"] == "endpoint-controller" {
		return nil
	}
	var warnings []string
	warn := func(list *field.Path, addresses []corev1.EndpointAddress) {
		for i, address := range addresses {
			warnings = append(warnings, validation.WarnIP(list.Index(i).Child("ip"), address.IP)...)
		}
	}
	for i, subset := range e.Subsets {
		at := field.NewPath("subsets").Index(i)
		warn(at.Child("addresses"), subset.Addresses)
		warn(at.Child("notReadyAddresses"), subset.NotReadyAddresses)
	}
	return warnings
}

func listEndpoints(e *corev1.Endpoints) string {
	if len(e.Subsets) == 0 {
		return "<none>"
	}
	var all []string
	for _, subset := range e.Subsets {
		if len(subset.Ports) == 0 {
			for _, address := range subset.Addresses {
				all = append(all, address.IP)
			}
		}
		for _, port := range subset.Ports {
			for _, address := range subset.Addresses {
				all = append(all, net.JoinHostPort(address.IP, strconv.Itoa(int(port.Port))))
			}
		}
	}
	return resource.JoinFirstFew(all)
}
