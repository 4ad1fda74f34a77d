package resource

import (
	"cmp"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type (
	claim         = *resourcev1.ResourceClaim
	claimTemplate = *resourcev1.ResourceClaimTemplate
)

func claims() resource.Kind[claim] {
	return complete("ResourceClaim", "resourceclaims", validation.Namespaced, resource.Kind[claim]{
		Default: defaultClaim,
		PrepareCreate: func(req *resource.Request, c claim) {
			c.Status = resourcev1.ResourceClaimStatus{}
			dropGatedRequests(req.Level(), &c.Spec, nil)
		},
		PrepareUpdate: func(req *resource.Request, c, old claim) {
			c.Status = old.Status
			dropGatedRequests(req.Level(), &c.Spec, old)
		},
		ValidateWithLookup: func(f validation.Field, req *resource.Request, c, old claim) {
			if old == nil {
				permitAdminRequests(f, req, c.Spec)
				return
			}
			permitAdminResults(f, req, c, old)
			if req.Resource.Subresource == "status" && f.Enabled("DRAResourceClaimGranularStatusAuthorization") {
				permitStatus(f.Child("status"), req, c.Status, old.Status)
			}
		},
		Validate: validateClaim,
		ValidateUpdate: func(f validation.Field, c, old claim) {
			validateClaim(f, c)
			f.StrictMetaUpdate(c, old)
			f.Child("spec").ImmutableInternal(c.Spec, old.Spec)
			stored.validateClaimSpec(f.Child("spec"), c.Spec)
		},
		ResetFields: []string{"status"},
		Columns: []resource.Column[claim]{
			resource.Text("State", "A summary of the current state (allocated, pending, reserved, etc.).", claimState),
		},
		Subresources: []resource.Subresource[claim]{{
			Name: "status", Prepare: prepareClaimStatus, Validate: validateClaimStatus, ResetFields: []string{"spec"},
		}},
	})
}

func validateClaim(f validation.Field, c claim) {
	f.Meta(c, validation.Namespaced, validation.SubdomainName)
	fresh.validateClaimSpec(f.Child("spec"), c.Spec)
}

func claimTemplates() resource.Kind[claimTemplate] {
	validateSpec := func(f validation.Field, t claimTemplate, a age) {
		volume.ValidateTemplateMeta(f.Child("spec", "metadata"), &t.Spec.ObjectMeta)
		a.validateClaimSpec(f.Child("spec", "spec"), t.Spec.Spec)
	}
	return complete("ResourceClaimTemplate", "resourceclaimtemplates", validation.Namespaced, resource.Kind[claimTemplate]{
		Default:       func(t claimTemplate) { defaultClaimSpec(&t.Spec.Spec) },
		PrepareCreate: func(req *resource.Request, t claimTemplate) { dropGatedRequests(req.Level(), &t.Spec.Spec, nil) },
		PrepareUpdate: func(req *resource.Request, t, old claimTemplate) { dropGatedRequests(req.Level(), &t.Spec.Spec, old) },
		ValidateWithLookup: func(f validation.Field, req *resource.Request, t, old claimTemplate) {
			if old == nil {
				permitAdminRequests(f, req, t.Spec.Spec)
			}
		},
		Validate: func(f validation.Field, t claimTemplate) {
			f.Meta(t, validation.Namespaced, validation.SubdomainName)
			validateSpec(f, t, fresh)
		},
		ValidateUpdate: func(f validation.Field, t, old claimTemplate) {
			f.Meta(t, validation.Namespaced, validation.SubdomainName)
			validateSpec(f, t, fresh)
			f.StrictMetaUpdate(t, old)
			f.Child("spec").ImmutableInternal(t.Spec, old.Spec)
			validateSpec(f, t, stored)
		},
	})
}

func defaultClaim(c claim) {
	defaultClaimSpec(&c.Spec)
	for _, result := range results(c) {
		defaultTolerations(result.Tolerations)
	}
}

func defaultClaimSpec(spec *resourcev1.ResourceClaimSpec) {
	amount := func(mode *resourcev1.DeviceAllocationMode, count *int64) {
		*mode = cmp.Or(*mode, resourcev1.DeviceAllocationModeExactCount)
		if *mode == resourcev1.DeviceAllocationModeExactCount {
			*count = cmp.Or(*count, 1)
		}
	}
	for _, request := range spec.Devices.Requests {
		if exactly := request.Exactly; exactly != nil {
			amount(&exactly.AllocationMode, &exactly.Count)
			defaultTolerations(exactly.Tolerations)
		}
		for i := range request.FirstAvailable {
			sub := &request.FirstAvailable[i]
			amount(&sub.AllocationMode, &sub.Count)
			defaultTolerations(sub.Tolerations)
		}
	}
}

func defaultTolerations(tolerations []resourcev1.DeviceToleration) {
	for i := range tolerations {
		tolerations[i].Operator = cmp.Or(tolerations[i].Operator, resourcev1.DeviceTolerationOpEqual)
	}
}

func claimState(c claim) string {
	var states []string
	if c.DeletionTimestamp != nil {
		states = append(states, "deleted")
	}
	if c.Status.Allocation != nil {
		states = append(states, "allocated")
		if len(c.Status.ReservedFor) > 0 {
			states = append(states, "reserved")
		}
	}
	return cmp.Or(strings.Join(states, ","), "pending")
}

// dropGatedRequests drops the gated fields that 1.34 keeps though their gates are off. old is nil on create.
func dropGatedRequests(l level.Level, spec *resourcev1.ResourceClaimSpec, old runtime.Object) {
	if !l.AtLeast(35) {
		return
	}
	if !l.EnabledFor("DRADeviceTaints", old) {
		for _, request := range spec.Devices.Requests {
			if request.Exactly != nil {
				request.Exactly.Tolerations = nil
			}
			for i := range request.FirstAvailable {
				request.FirstAvailable[i].Tolerations = nil
			}
		}
	}
	if !l.EnabledFor("DRAConsumableCapacity", old) {
		for i := range spec.Devices.Constraints {
			spec.Devices.Constraints[i].DistinctAttribute = nil
		}
	}
}
