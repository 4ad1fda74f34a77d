// Package coordination holds the kinds of coordination.k8s.io.
package coordination

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type lease = *coordinationv1.Lease

// Resources returns the group's resources.
func Resources() []*resource.Resource {
	return []*resource.Resource{resource.Define(resource.Kind[lease]{
		Names: resource.Names{
			GroupVersion: coordinationv1.SchemeGroupVersion, Kind: "Lease", Plural: "leases", Namespaced: true,
		},
		CreateOnUpdate:         true,
		RequireResourceVersion: true,
		Validate: func(f validation.Field, l lease) {
			f.GenericMeta(l, validation.Namespaced, validation.SubdomainName)
			validateLeaseSpec(f.Child("spec"), l.Spec)
		},
		ValidateUpdate: func(f validation.Field, l, old lease) {
			f.MetaUpdate(l, old)
			validateLeaseSpec(f.Child("spec"), l.Spec)
		},
		Columns: []resource.Column[lease]{
			resource.NameColumn[lease](),
			resource.Text("Holder", coordinationv1.LeaseSpec{}.SwaggerDoc()["holderIdentity"],
				func(l lease) string { return ptr.Deref(l.Spec.HolderIdentity, "") }),
			resource.AgeColumn[lease](),
		},
	})}
}

func validateLeaseSpec(f validation.Field, spec coordinationv1.LeaseSpec) {
	if seconds := spec.LeaseDurationSeconds; seconds != nil && *seconds <= 0 {
		f.Child("leaseDurationSeconds").Invalid(seconds, "must be greater than 0")
	}
	if transitions := spec.LeaseTransitions; transitions != nil {
		f.Child("leaseTransitions").NonNegative(int64(*transitions))
	}
}
