package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/resource/validation"
)

func (v *validator) requirements(f validation.Field, r *corev1.ResourceRequirements, nameRule func(validation.Field, corev1.ResourceName)) {
	var compute, hugePages bool
	amount := func(list string, name corev1.ResourceName, amount resource.Quantity) {
		compute, hugePages = compute || isCompute(name), hugePages || isHugePages(name)
		if isCompute(name) && amount.Sign() >= 0 {
			return
		}
		entry := f.Child(list).Key(string(name))
		nameRule(entry, name)
		resourceAmount(entry, name, amount)
		if isHugePages(name) && !isWholePages(name, amount) && v.enforces(wholeHugePages) {
			entry.Invalid(amount.String(), fmt.Sprintf("%s is not positive integer multiple of %s", amount.String(), name))
		}
	}
	for name, limit := range r.Limits {
		amount("limits", name, limit)
	}
	for name, request := range r.Requests {
		amount("requests", name, request)
		limit, limited := r.Limits[name]
		switch exact := !isNative(name) || isHugePages(name); {
		case exact && !limited:
			f.Child("limits").Required("Limit must be set for non overcommitable resources")
		case exact && request.Cmp(limit) != 0:
			f.Child("requests").Invalid(request.String(), fmt.Sprintf("must be equal to %s limit of %s", name, limit.String()))
		case limited && request.Cmp(limit) > 0:
			f.Child("requests").Invalid(request.String(), fmt.Sprintf("must be less than or equal to %s limit of %s", name, limit.String()))
		}
	}
	if hugePages && !compute {
		f.Forbidden("HugePages require cpu or memory")
	}
	if len(r.Claims) > 0 {
		v.claimUses(f.Child("claims"), r.Claims)
	}
}

func isWholePages(name corev1.ResourceName, amount resource.Quantity) bool {
	size, err := resource.ParseQuantity(strings.TrimPrefix(string(name), corev1.ResourceHugePagesPrefix))
	return err == nil && size.Sign() > 0 && size.MilliValue()%1000 == 0 && size.Value() != 0 && amount.Value()%size.Value() == 0
}

// claimUses validates a container's references to the pod's resource claims.
func (v *validator) claimUses(list validation.Field, uses []corev1.ResourceClaim) {
	var whole, partly set[string]
	var requests set[corev1.ResourceClaim]
	for i, claim := range uses {
		f := list.Index(i)
		switch {
		case claim.Name == "":
			f.Required("")
			continue
		case whole.has(claim.Name):
			f.Duplicate(claim.Name)
		case claim.Request == "":
			whole.add(claim.Name)
			if partly.has(claim.Name) {
				f.Duplicate(claim.Name)
			}
		default:
			f.Child("request").DNSLabel(claim.Request)
			partly.add(claim.Name)
			if !requests.add(claim) {
				f.Duplicate(claim.Name + "/" + claim.Request)
			}
		}
		if !v.claims.has(claim.Name) {
			missing := field.NotFound(f.Path(), claim.Name)
			missing.Detail = "must be one of the names in pod.spec.resourceClaims" + v.claimNames()
			f.Add(missing)
		}
	}
}

func (v *validator) claimNames() string {
	var names []string
	for _, claim := range v.spec.ResourceClaims {
		if claim.Name != "" {
			names = append(names, claim.Name)
		}
	}
	if len(names) == 0 {
		return " which is empty"
	}
	slices.Sort(names)
	return ": " + strings.Join(slices.Compact(names), ", ")
}

func (v *validator) resourceClaims(spec validation.Field) {
	for i, claim := range v.spec.ResourceClaims {
		if _, mirror := v.meta.Annotations[corev1.MirrorPodAnnotationKey]; mirror && v.isPod {
			v.claims.add(claim.Name)
			spec.Root().Child("").Forbidden("static pods do not support resource claims")
			continue
		}
		f := spec.Child("resourceClaims").Index(i)
		if present(f, "name", claim.Name) {
			if v.claims.add(claim.Name) {
				f.Child("name").DNSLabel(claim.Name)
			} else {
				f.Child("name").Duplicate(claim.Name)
			}
		}
		switch name, template := claim.ResourceClaimName, claim.ResourceClaimTemplateName; {
		case name != nil && template != nil:
			f.Invalid(validation.Internal(claim), "at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified")
		case name == nil && template == nil:
			f.Invalid(validation.Internal(claim), "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`")
		}
		if claim.ResourceClaimName != nil {
			f.Child("resourceClaimName").DNSSubdomain(*claim.ResourceClaimName)
		}
		if claim.ResourceClaimTemplateName != nil {
			f.Child("resourceClaimTemplateName").DNSSubdomain(*claim.ResourceClaimTemplateName)
		}
	}
}

func (v *validator) resizePolicy(f validation.Field, policies []corev1.ContainerResizePolicy) {
	var names set[corev1.ResourceName]
	for i, policy := range policies {
		if !names.add(policy.ResourceName) {
			f.Index(i).Duplicate(policy.ResourceName)
		}
		if f.Present(string(policy.ResourceName)) {
			validation.OneOf(f, policy.ResourceName, corev1.ResourceCPU, corev1.ResourceMemory)
		}
		if f.Present(string(policy.RestartPolicy)) {
			validation.OneOf(f, policy.RestartPolicy, corev1.NotRequired, corev1.RestartContainer)
		}
		if v.spec.RestartPolicy == corev1.RestartPolicyNever && policy.RestartPolicy != corev1.NotRequired {
			f.Invalid(policy.RestartPolicy, "must be 'NotRequired' when `restartPolicy` is 'Never'")
		}
	}
}

// resizesInPlace holds for an init container that runs once, and so cannot be started again for a resize.
func (v *validator) resizesInPlace(container validation.Field, c *corev1.Container) {
	for i, policy := range c.ResizePolicy {
		restarts := policy.RestartPolicy == corev1.RestartContainer
		if restarts && container.Enabled("InPlacePodVerticalScalingInitContainers") && v.enforces(initResizePolicy) {
			container.Child("resizePolicy").Index(i).Child("restartPolicy").
				Invalid(policy.RestartPolicy, "must not be set to 'RestartContainer' for non-sidecar initContainers")
		}
	}
}
