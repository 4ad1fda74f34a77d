package validation

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
)

// LegacyIP requires an IP address in any form that older fields accept, such as with leading zeros, unless the
// gate StrictIPCIDRValidation is on. A value that is among those stored passes either way.
func (f Field) LegacyIP(value string, stored ...string) bool {
	errs := validation.IsValidIPForLegacyField(f.Path(), value, f.Enabled("StrictIPCIDRValidation"), stored)
	f.Add(errs...)
	return len(errs) == 0
}

// LegacyCIDR is LegacyIP for a range, whose lax forms include one with host bits set.
func (f Field) LegacyCIDR(value string, stored ...string) bool {
	errs := validation.IsValidCIDRForLegacyField(f.Path(), value, f.Enabled("StrictIPCIDRValidation"), stored)
	f.Add(errs...)
	return len(errs) == 0
}

// RoutableIP requires an address that means the same on every node.
func (f Field) RoutableIP(value string) {
	switch ip := netutils.ParseIPSloppy(value); {
	case ip == nil:
		f.Invalid(value, "must be a valid IP address")
	case ip.IsUnspecified():
		f.Invalid(value, "may not be unspecified ("+value+")")
	case ip.IsLoopback():
		f.Invalid(value, "may not be in the loopback range (127.0.0.0/8, ::1/128)")
	case ip.IsLinkLocalUnicast():
		f.Invalid(value, "may not be in the link-local range (169.254.0.0/16, fe80::/10)")
	case ip.IsLinkLocalMulticast():
		f.Invalid(value, "may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)")
	}
}

// NotIP requires a host that is not an address.
func (f Field) NotIP(host string) {
	if netutils.ParseIPSloppy(host) != nil {
		f.Invalid(host, "must be a DNS name, not an IP address")
	}
}

// TransportProtocol requires the protocol of a port.
func (f Field) TransportProtocol(protocol corev1.Protocol) {
	if f.Present(string(protocol)) {
		OneOf(f, protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
	}
}

// WarnIP returns the warnings about an address in a form that only older fields accept.
func WarnIP(path *field.Path, value string) []string {
	if netutils.ParseIPSloppy(value) == nil {
		return nil // such as a host's name, for which the library would log an error
	}
	return validation.GetWarningsForIP(path, value)
}

// WarnCIDR is WarnIP for a range.
func WarnCIDR(path *field.Path, value string) []string {
	return validation.GetWarningsForCIDR(path, value)
}
