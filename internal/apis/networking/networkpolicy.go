package networking

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type policy = *networkingv1.NetworkPolicy

func networkPolicies() *resource.Resource {
	return resource.Define(resource.Kind[policy]{
		Names:   names("NetworkPolicy", "networkpolicies", true, "netpol"),
		Default: defaultPolicy,
		// An empty list and none are different generations here.
		Generation: func(p, old policy) bool { return !reflect.DeepEqual(p.Spec, old.Spec) },
		Validate: func(f validation.Field, p policy) {
			f.Meta(p, validation.Namespaced, validation.SubdomainName)
			validatePolicySpec(f.Child("spec"), p, selectorOptions{})
		},
		ValidateUpdate: func(f validation.Field, p, old policy) {
			wasInvalid := len(metavalidation.ValidateLabelSelector(&old.Spec.PodSelector, selectorOptions{}, nil)) > 0
			options := selectorOptions{AllowInvalidLabelValueInSelector: wasInvalid}
			f.Meta(p, validation.Namespaced, validation.SubdomainName)
			validatePolicySpec(f.Child("spec"), p, options)
			f.StrictMetaUpdate(p, old)
			validatePolicySpec(f.Child("spec"), p, options) // kube-apiserver reports each fault twice
		},
		Warn: warnPolicy,
		Columns: []resource.Column[policy]{
			resource.NameColumn[policy](),
			resource.Text("Pod-Selector", podSelectorColumnDoc,
				func(p policy) string { return metav1.FormatLabelSelector(&p.Spec.PodSelector) }),
			resource.AgeColumn[policy](),
		},
	})
}

type selectorOptions = metavalidation.LabelSelectorValidationOptions

// A policyRule is an ingress or egress rule, with the names that lead to it.
type policyRule struct {
	direction string
	index     int
	peersName string
	ports     []networkingv1.NetworkPolicyPort
	peers     []networkingv1.NetworkPolicyPeer
}

func policyRules(p policy) []policyRule {
	var rules []policyRule
	for i, rule := range p.Spec.Ingress {
		rules = append(rules, policyRule{"ingress", i, "from", rule.Ports, rule.From})
	}
	for i, rule := range p.Spec.Egress {
		rules = append(rules, policyRule{"egress", i, "to", rule.Ports, rule.To})
	}
	return rules
}

func defaultPolicy(p policy) {
	for _, rule := range policyRules(p) {
		for i, port := range rule.ports {
			if port.Protocol == nil {
				rule.ports[i].Protocol = ptr.To(corev1.ProtocolTCP)
			}
		}
	}
	if len(p.Spec.PolicyTypes) == 0 {
		p.Spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(p.Spec.Egress) > 0 {
			p.Spec.PolicyTypes = append(p.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
}

func validatePolicySpec(f validation.Field, p policy, options selectorOptions) {
	f.Add(metavalidation.ValidateLabelSelector(&p.Spec.PodSelector, options, f.Child("podSelector").Path())...)
	for _, rule := range policyRules(p) {
		at := f.Child(rule.direction).Index(rule.index)
		for i, port := range rule.ports {
			validatePolicyPort(at.Child("ports").Index(i), port)
		}
		for i, peer := range rule.peers {
			validatePeer(at.Child(rule.peersName).Index(i), peer, options)
		}
	}
	if len(p.Spec.PolicyTypes) > 2 {
		f.Child("policyTypes").Invalid(p.Spec.PolicyTypes, "may not specify more than two policyTypes")
		return
	}
	for i, policyType := range p.Spec.PolicyTypes {
		validation.OneOf(f.Child("policyTypes").Index(i), policyType, networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)
	}
}

func validatePolicyPort(f validation.Field, p networkingv1.NetworkPolicyPort) {
	if p.Protocol != nil {
		validation.OneOf(f.Child("protocol"), *p.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
	}
	end := f.Child("endPort")
	switch {
	case p.Port == nil:
		if p.EndPort != nil {
			end.Invalid(*p.EndPort, "may not be specified when `port` is not specified")
		}
	case p.Port.Type == intstr.String:
		if p.EndPort != nil {
			end.Invalid(*p.EndPort, "may not be specified when `port` is non-numeric")
		}
		f.Child("port").PortName(p.Port.StrVal)
	default:
		f.Child("port").Port(p.Port.IntVal)
		if p.EndPort != nil {
			if *p.EndPort < p.Port.IntVal {
				end.Invalid(p.Port.IntVal, "must be greater than or equal to `port`")
			}
			end.Port(*p.EndPort)
		}
	}
}

func validatePeer(f validation.Field, peer networkingv1.NetworkPolicyPeer, options selectorOptions) {
	f.Add(metavalidation.ValidateLabelSelector(peer.PodSelector, options, f.Child("podSelector").Path())...)
	f.Add(metavalidation.ValidateLabelSelector(peer.NamespaceSelector, options, f.Child("namespaceSelector").Path())...)
	selects := peer.PodSelector != nil || peer.NamespaceSelector != nil
	if peer.IPBlock == nil {
		if !selects {
			f.Required("must specify a peer")
		}
		return
	}
	validateIPBlock(f.Child("ipBlock"), peer.IPBlock)
	if selects {
		f.Forbidden("may not specify both ipBlock and another peer")
	}
}

func validateIPBlock(f validation.Field, block *networkingv1.IPBlock) {
	if cidr := f.Child("cidr"); !cidr.Present(block.CIDR) || !cidr.LegacyCIDR(block.CIDR) {
		return
	}
	_, whole, _ := netutils.ParseCIDRSloppy(block.CIDR)
	wholeBits, _ := whole.Mask.Size()
	for i, except := range block.Except {
		at := f.Child("except").Index(i)
		if !at.LegacyCIDR(except) {
			continue
		}
		_, part, _ := netutils.ParseCIDRSloppy(except)
		if bits, _ := part.Mask.Size(); bits <= wholeBits || !whole.Contains(part.IP) {
			at.Invalid(except, "must be a strict subset of `cidr`")
		}
	}
}

func warnPolicy(p, _ policy) []string {
	var warnings []string
	for _, rule := range policyRules(p) {
		for i, peer := range rule.peers {
			if peer.IPBlock == nil {
				continue
			}
			at := field.NewPath("spec", rule.direction).Index(rule.index).Child(rule.peersName).Index(i).Child("ipBlock")
			warnings = append(warnings, validation.WarnCIDR(at.Child("cidr"), peer.IPBlock.CIDR)...)
			for j, except := range peer.IPBlock.Except {
				warnings = append(warnings, validation.WarnCIDR(at.Child("except").Index(j), except)...)
			}
		}
	}
	return warnings
}

const podSelectorColumnDoc = "Selects the pods to which this NetworkPolicy object applies.  The array of ingress rules is applied to any pods " +
	"selected by this field. Multiple network policies can select the same set of pods.  In this case, the ingress rules" +
	" for each are combined additively. This field is NOT optional and follows standard label selector semantics. An " +
	"empty podSelector matches all pods in this namespace."
