// Package discovery holds the kinds of discovery.k8s.io.
package discovery

import (
	"cmp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type slice = *discoveryv1.EndpointSlice

// Resources returns the group's resources.
func Resources(l level.Level) []*resource.Resource {
	return []*resource.Resource{resource.Define(resource.Kind[slice]{
		Names: resource.Names{
			GroupVersion: discoveryv1.SchemeGroupVersion, Kind: "EndpointSlice", Plural: "endpointslices", Namespaced: true,
		},
		Default: defaultSlice,
		PrepareCreate: func(_ *resource.Request, s slice) {
			dropNodeHints(l, s, nil)
			dropTopology(s, nil)
		},
		PrepareUpdate: func(_ *resource.Request, s, old slice) {
			// A change counts as a generation even if it is then dropped.
			if s.AddressType != old.AddressType || !validation.Equal(s.Labels, old.Labels) || !validation.Equal(s.Ports, old.Ports) ||
				!validation.Equal(s.Endpoints, old.Endpoints) {
				s.Generation = old.Generation + 1
			}
			dropNodeHints(l, s, old.Endpoints)
			if !validation.Equal(s.Endpoints, old.Endpoints) {
				dropTopology(s, old.Endpoints)
			}
		},
		Generation: func(s, old slice) bool { return s.Generation != old.Generation },
		Validate:   func(f validation.Field, s slice) { validateSlice(f, s, nil) },
		ValidateUpdate: func(f validation.Field, s, old slice) {
			validateSlice(f, s, old)
			f.Child("addressType").Immutable(s.AddressType, old.AddressType)
		},
		Warn: warnSlice,
		Columns: []resource.Column[slice]{
			resource.NameColumn[slice](),
			resource.Text("AddressType", addressTypeColumnDoc, func(s slice) string { return string(s.AddressType) }),
			resource.Text("Ports", portsColumnDoc, slicePorts),
			resource.Text("Endpoints", endpointsColumnDoc, sliceAddresses),
			resource.AgeColumn[slice](),
		},
	})}
}

func defaultSlice(s slice) {
	for i := range s.Ports {
		port := &s.Ports[i]
		if port.Name == nil {
			port.Name = new(string)
		}
		if port.Protocol == nil {
			port.Protocol = ptr.To(corev1.ProtocolTCP)
		}
	}
}

// dropNodeHints removes what is behind the gate PreferSameTrafficDistribution, unless it is on or old has such hints.
func dropNodeHints(l level.Level, s slice, old []discoveryv1.Endpoint) {
	hasHints := func(e discoveryv1.Endpoint) bool { return e.Hints != nil && e.Hints.ForNodes != nil }
	if l.Enabled("PreferSameTrafficDistribution") || slices.ContainsFunc(old, hasHints) {
		return
	}
	for _, endpoint := range s.Endpoints {
		if hasHints(endpoint) {
			endpoint.Hints.ForNodes = nil
		}
	}
}

// dropTopology removes what only v1beta1 could write. A node that was named only there moves to nodeName.
func dropTopology(s slice, old []discoveryv1.Endpoint) {
	known := sets.New[string]()
	for _, endpoint := range old {
		known.Insert(endpoint.DeprecatedTopology[corev1.LabelHostname])
	}
	for i := range s.Endpoints {
		endpoint := &s.Endpoints[i]
		node := endpoint.DeprecatedTopology[corev1.LabelHostname]
		if endpoint.NodeName == nil && known.Has(node) && len(utilvalidation.IsDNS1123Subdomain(node)) == 0 {
			endpoint.NodeName = &node
		}
		endpoint.DeprecatedTopology = nil
	}
}

func validateSlice(f validation.Field, s, old slice) {
	f.Meta(s, validation.Namespaced, validation.SubdomainName)
	if at := f.Child("addressType"); at.Present(string(s.AddressType)) {
		validation.OneOf(at, s.AddressType, discoveryv1.AddressTypeFQDN, discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6)
	}
	changed := old == nil || !validation.Equal(s.Endpoints, old.Endpoints)
	if endpoints := f.Child("endpoints"); changed && endpoints.MaxItems(len(s.Endpoints), 1000) {
		for i := range s.Endpoints {
			validateEndpoint(endpoints.Index(i), &s.Endpoints[i], s.AddressType)
		}
	}
	if ports := f.Child("ports"); ports.MaxItems(len(s.Ports), 20000) {
		validatePorts(ports, s.Ports)
	}
}

func validateEndpoint(f validation.Field, e *discoveryv1.Endpoint, addressType discoveryv1.AddressType) {
	addresses := f.Child("addresses")
	if len(e.Addresses) == 0 {
		addresses.Required("must contain at least 1 address")
	}
	addresses.MaxItems(len(e.Addresses), 100)
	for i, address := range e.Addresses {
		validateAddress(addresses, i, address, addressType)
	}
	if e.NodeName != nil {
		f.Child("nodeName").DNSSubdomain(*e.NodeName)
	}
	if e.Hostname != nil {
		f.Child("hostname").DNSLabel(*e.Hostname)
	}
	if e.Hints == nil {
		return
	}
	zones := validateHints(f.Child("hints", "forZones"), e.Hints.ForZones,
		func(zone discoveryv1.ForZone) string { return zone.Name }, utilvalidation.IsValidLabelValue)
	if zones {
		validateHints(f.Child("hints", "forNodes"), e.Hints.ForNodes,
			func(node discoveryv1.ForNode) string { return node.Name }, utilvalidation.IsDNS1123Subdomain)
	}
}

func validateAddress(list validation.Field, i int, address string, addressType discoveryv1.AddressType) {
	f, before := list.Index(i), list.Count()
	switch addressType {
	case discoveryv1.AddressTypeFQDN:
		f.Add(utilvalidation.IsFullyQualifiedDomainName(f.Path(), address)...)
		return
	case discoveryv1.AddressTypeIPv4:
		f.LegacyIP(address)
	case discoveryv1.AddressTypeIPv6:
		f.Add(utilvalidation.IsValidIP(f.Path(), address)...)
	default:
		return
	}
	if f.Count() > before {
		return
	}
	if netutils.IsIPv6String(address) != (addressType == discoveryv1.AddressTypeIPv6) {
		list.Invalid(address, "must be an "+string(addressType)+" address")
	}
	f.RoutableIP(address)
}

// validateHints reports whether the list was short enough to be looked at.
func validateHints[H any](f validation.Field, hints []H, nameOf func(H) string, rule func(string) []string) bool {
	if !f.MaxItems(len(hints), 8) {
		return false
	}
	seen := sets.New[string]()
	for i, hint := range hints {
		at, name := f.Index(i).Child("name"), nameOf(hint)
		if seen.Has(name) {
			at.Duplicate(name)
		}
		seen.Insert(name)
		at.Format(name, rule)
	}
	return true
}

func validatePorts(f validation.Field, ports []discoveryv1.EndpointPort) {
	seen := sets.New[string]()
	for i, port := range ports {
		at, name := f.Index(i), ptr.Deref(port.Name, "")
		if name != "" {
			at.Child("name").DNSLabel(name)
		}
		if seen.Has(name) {
			at.Child("name").Duplicate(name)
		}
		seen.Insert(name)
		validation.OneOf(at.Child("protocol"), ptr.Deref(port.Protocol, ""), corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
		if port.AppProtocol != nil {
			at.Child("appProtocol").QualifiedName(*port.AppProtocol)
		}
	}
}

func warnSlice(s, old slice) []string {
	var warnings []string
	if old == nil && s.AddressType == discoveryv1.AddressTypeFQDN {
		warnings = append(warnings, "spec.addressType: FQDN endpoints are deprecated")
	}
	switch s.Labels[discoveryv1.LabelManagedBy] {
	case "endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io":
		return warnings
	}
	for i, endpoint := range s.Endpoints {
		for j, address := range endpoint.Addresses {
			at := field.NewPath("endpoints").Index(i).Child("addresses").Index(j)
			warnings = append(warnings, validation.WarnIP(at, address)...)
		}
	}
	return warnings
}

func slicePorts(s slice) string {
	var ports []string
	for _, port := range s.Ports {
		if port.Port != nil {
			ports = append(ports, strconv.Itoa(int(*port.Port)))
		} else {
			ports = append(ports, ptr.Deref(port.Name, "*"))
		}
	}
	return cmp.Or(resource.JoinFirstFew(ports), "<unset>")
}

func sliceAddresses(s slice) string {
	var addresses []string
	for _, endpoint := range s.Endpoints {
		addresses = append(addresses, endpoint.Addresses...)
	}
	return cmp.Or(resource.JoinFirstFew(addresses), "<unset>")
}

const addressTypeColumnDoc = "addressType specifies the type of address carried by this EndpointSlice. All addresses in this slice must be the " +
	"same type. This field is immutable after creation. The following address types are currently supported: * IPv4: " +
	"Represents an IPv4 Address. * IPv6: Represents an IPv6 Address. * FQDN: Represents a Fully Qualified Domain Name."

const portsColumnDoc = "ports specifies the list of network ports exposed by each endpoint in this slice. Each port must have a unique " +
	"name. When ports is empty, it indicates that there are no defined ports. When a port is defined with a nil port " +
	"value, it indicates \"all ports\". Each slice may include a maximum of 100 ports."

const endpointsColumnDoc = "endpoints is a list of unique endpoints in this slice. Each slice may include a maximum of 1000 endpoints."
