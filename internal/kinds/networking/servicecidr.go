package networking

import (
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"

	"github.com/keelson/keelson/internal/check"
	"github.com/keelson/keelson/internal/registry"
)

type serviceCIDR = *networkingv1.ServiceCIDR

func serviceCIDRs() *registry.Resource {
	return registry.Define(registry.Kind[serviceCIDR]{
		Names:          names("ServiceCIDR", "servicecidrs", false),
		Validate:       validateServiceCIDR,
		ValidateUpdate: validateServiceCIDRUpdate,
		Untracked:      []string{"status"},
		Columns: []registry.Column[serviceCIDR]{
			registry.NameColumn[serviceCIDR](),
			registry.Text("CIDRs", networkingv1.ServiceCIDRSpec{}.SwaggerDoc()["cidrs"],
				func(c serviceCIDR) string { return strings.Join(c.Spec.CIDRs, ",") }),
			registry.AgeColumn[serviceCIDR](),
		},
		Facets: []registry.Facet[serviceCIDR]{{
			Name:      "status",
			Prepare:   func(_ *registry.Request, c, old serviceCIDR) { c.Spec = old.Spec },
			Validate:  func(f check.Field, c, old serviceCIDR) { f.MetaUpdate(c, old) },
			Untracked: []string{"spec"},
		}},
	})
}

func validateServiceCIDR(f check.Field, c serviceCIDR) {
	f.Meta(c, check.ClusterScoped, check.SubdomainName)
	validateCIDRs(f.Child("spec", "cidrs"), c.Spec)
}

func validateCIDRs(f check.Field, spec networkingv1.ServiceCIDRSpec) {
	switch count := len(spec.CIDRs); {
	case count == 0:
		f.Required("at least one CIDR required")
		return
	case count > 2:
		f.Invalid(spec.CIDRs, "may only hold up to 2 values")
		return
	}
	for i, cidr := range spec.CIDRs {
		f.Add(validation.IsValidCIDR(f.Index(i).Path(), cidr)...)
	}
	if dual, err := netutils.IsDualStackCIDRStrings(spec.CIDRs); len(spec.CIDRs) == 2 && (err != nil || !dual) {
		f.Invalid(spec.CIDRs, "may specify no more than one IP for each IP family, i.e 192.168.0.0/24 and 2001:db8::/64")
	}
}

// validateServiceCIDRUpdate allows one change: a second family.
func validateServiceCIDRUpdate(f check.Field, c, old serviceCIDR) {
	validateServiceCIDR(f, c)
	f.MetaUpdate(c, old)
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
