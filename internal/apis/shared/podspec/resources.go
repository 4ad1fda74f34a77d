package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"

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

// podResources validates the resources that the containers share.
func (v *validator) podResources(spec validation.Field) {
	own := v.spec.Resources
	if own == nil {
		return
	}
	f := spec.Child("resources")
	if v.spec.OS != nil && v.spec.OS.Name == corev1.Windows {
		f.Forbidden("may not be set for a windows pod")
		return
	}
	if own.Claims != nil {
		f.Child("claims").Forbidden("claims may not be set for Resources at pod-level")
	}
	v.requirements(f, own, podResourceName)

	pod := &corev1.Pod{Spec: *v.spec}
	for name, total := range resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if request, found := own.Requests[name]; found && total.Cmp(request) > 0 {
			f.Child("requests").Key(string(name)).
				Invalid(request.String(), "must be greater than or equal to aggregate container requests of "+total.String())
		}
	}
	for name, total := range resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{}) {
		if limit, found := own.Limits[name]; found && isHugePages(name) && total.Cmp(limit) > 0 {
			f.Child("limits").Key(string(name)).
				Invalid(limit.String(), "must be greater than or equal to aggregate container limits of "+total.String())
		}
	}
	for i := range v.spec.Containers {
		for name, amount := range v.spec.Containers[i].Resources.Limits {
			if limit, found := own.Limits[name]; found && amount.Cmp(limit) > 0 {
				f.Child("containers").Index(i).Key(string(name)).Child("limits").
					Invalid(amount.String(), "must be less than or equal to pod limits of "+limit.String())
			}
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

// QOSClass computes a pod's quality of service from its CPU and memory.
func QOSClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	var requests, limits [2]resource.Quantity
	limited := true
	count := func(r *corev1.ResourceRequirements) {
		for i, name := range [...]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if request := r.Requests[name]; request.Sign() > 0 {
				requests[i].Add(request)
			}
			if limit := r.Limits[name]; limit.Sign() > 0 {
				limits[i].Add(limit)
			} else {
				limited = false
			}
		}
	}
	if spec.Resources != nil {
		count(spec.Resources)
	} else {
		for c := range Lasting(spec) {
			count(&c.Resources)
		}
	}
	switch {
	case requests[0].IsZero() && requests[1].IsZero() && limits[0].IsZero() && limits[1].IsZero():
		return corev1.PodQOSBestEffort
	case limited && requests[0].Equal(limits[0]) && requests[1].Equal(limits[1]):
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}
