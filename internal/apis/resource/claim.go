package resource

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type (
	claim         = *resourcev1.ResourceClaim
	claimTemplate = *resourcev1.ResourceClaimTemplate
)

func claims() *resource.Resource {
	return define("ResourceClaim", "resourceclaims", validation.Namespaced, resource.Kind[claim]{
		Default:       defaultClaim,
		PrepareCreate: func(_ *resource.Request, c claim) { c.Status = resourcev1.ResourceClaimStatus{} },
		PrepareUpdate: func(_ *resource.Request, c, old claim) { c.Status = old.Status },
		ValidateWithLookup: func(f validation.Field, req *resource.Request, c, old claim) {
			if old == nil {
				permitAdminRequests(f, req, c.Spec)
			} else {
				permitAdminResults(f, req, c, old)
			}
		},
		Validate: validateClaim,
		ValidateUpdate: func(f validation.Field, c, old claim) {
			validateClaim(f, c)
			validateMetaUpdate(f, c, old)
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

func claimTemplates() *resource.Resource {
	validateSpec := func(f validation.Field, t claimTemplate, a age) {
		volume.ValidateTemplateMeta(f.Child("spec", "metadata"), &t.Spec.ObjectMeta)
		a.validateClaimSpec(f.Child("spec", "spec"), t.Spec.Spec)
	}
	return define("ResourceClaimTemplate", "resourceclaimtemplates", validation.Namespaced, resource.Kind[claimTemplate]{
		Default: func(t claimTemplate) { defaultClaimSpec(&t.Spec.Spec) },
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
			validateMetaUpdate(f, t, old)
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

func permitAdminRequests(f validation.Field, req *resource.Request, spec resourcev1.ResourceClaimSpec) {
	for i, request := range spec.Devices.Requests {
		if request.Exactly != nil && ptr.Deref(request.Exactly.AdminAccess, false) {
			permitAdminAccess(f.Child("spec", "devices", "requests").Index(i), req)
			return
		}
	}
}

func permitAdminResults(f validation.Field, req *resource.Request, c, old claim) {
	if validation.Equal(results(c), results(old)) {
		return
	}
	for i, result := range results(c) {
		if ptr.Deref(result.AdminAccess, false) {
			permitAdminAccess(f.Child("status", "allocation", "devices", "results").Index(i), req)
			return
		}
	}
}

// permitAdminAccess requires that the namespace is labelled as one for administrators.
func permitAdminAccess(f validation.Field, req *resource.Request) {
	f = f.Child("adminAccess")
	namespace, err := client.For[*corev1.Namespace](req.Registry).Get(req.Context, "", req.Namespace)
	if err != nil {
		f.Add(field.InternalError(f.Path(), err))
	} else if namespace.Labels[resourcev1.DRAAdminNamespaceLabelKey] != "true" {
		f.Forbidden("admin access to devices requires the `" + resourcev1.DRAAdminNamespaceLabelKey + ": true` label on the containing namespace")
	}
}
