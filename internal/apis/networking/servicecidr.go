package networking

import (
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type serviceCIDR = *networkingv1.ServiceCIDR

func serviceCIDRs(l level.Level) *resource.Resource {
	kind := resource.Kind[serviceCIDR]{
		Names:          names("ServiceCIDR", "servicecidrs", false),
		Validate:       validateServiceCIDR,
		ValidateUpdate: validateServiceCIDRUpdate,
		Columns: []resource.Column[serviceCIDR]{
			resource.NameColumn[serviceCIDR](),
			resource.Text("CIDRs", cidrsColumnDoc,
				func(c serviceCIDR) string { return strings.Join(c.Spec.CIDRs, ",") }),
			resource.AgeColumn[serviceCIDR](),
		},
		Subresources: []resource.Subresource[serviceCIDR]{{
			Name: "status",
			Prepare: func(_ *resource.Request, c, old serviceCIDR) {
				c.Spec = old.Spec
				metav1.ResetObjectMetaForStatus(c, old)
			},
			Validate: func(f validation.Field, c, old serviceCIDR) { f.StrictMetaUpdate(c, old) },
		}},
	}
	if l.Enabled("ServiceCIDRStatusFieldWiping") {
		kind.PrepareCreate = func(_ *resource.Request, c serviceCIDR) { c.Status = networkingv1.ServiceCIDRStatus{} }
		kind.PrepareUpdate = func(_ *resource.Request, c, old serviceCIDR) { c.Status = old.Status }
		kind.ResetFields = []string{"status"}
	}
	return resource.Define(kind)
}

func validateServiceCIDR(f validation.Field, c serviceCIDR) {
	f.Meta(c, validation.ClusterScoped, validation.SubdomainName)
	validateCIDRs(f.Child("spec", "cidrs"), c.Spec)
}

func validateCIDRs(f validation.Field, spec networkingv1.ServiceCIDRSpec) {
	switch count := len(spec.CIDRs); {
	case count == 0:
		f.Required("at least one CIDR required")
		return
	case count > 2:
		f.Invalid(validation.Internal(spec), "may only hold up to 2 values")
		return
	}
	for i, cidr := range spec.CIDRs {
		f.Add(utilvalidation.IsValidCIDR(f.Index(i).Path(), cidr)...)
	}
	if dual, err := netutils.IsDualStackCIDRStrings(spec.CIDRs); len(spec.CIDRs) == 2 && err == nil && !dual {
		f.Invalid(spec.CIDRs, "may specify no more than one IP for each IP family, i.e 192.168.0.0/24 and 2001:db8::/64")
	}
}

// validateServiceCIDRUpdate allows one change: a second family.
func validateServiceCIDRUpdate(f validation.Field, c, old serviceCIDR) {
	f.StrictMetaUpdate(c, old)
	f = f.Child("spec", "cidrs")
	grown := len(old.Spec.CIDRs) == 1 && len(c.Spec.CIDRs) == 2
	if !grown && len(c.Spec.CIDRs) != len(old.Spec.CIDRs) {
		f.Immutable(c.Spec.CIDRs, old.Spec.CIDRs)
		return
	}
	for i, was := range old.Spec.CIDRs {
		f.Index(i).Immutable(c.Spec.CIDRs[i], was)
	}
	if grown {
		validateCIDRs(f, c.Spec)
	}
}

const cidrsColumnDoc = "CIDRs defines the IP blocks in CIDR notation (e.g. \"192.168.0.0/24\" or \"2001:db8::/64\") from which to assign " +
	"service cluster IPs. Max of two CIDRs is allowed, one of each IP family. This field is immutable."
