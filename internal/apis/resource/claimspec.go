package resource

import (
	"fmt"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/keelson/keelson/internal/resource/validation"
)

// requestNames are what other parts of a claim may refer to: "request" and "request/subrequest".
type requestNames map[string]bool

func namesIn(spec resourcev1.ResourceClaimSpec) requestNames {
	names := requestNames{}
	for _, request := range spec.Devices.Requests {
		names[request.Name] = true
		for _, sub := range request.FirstAvailable {
			names[request.Name+"/"+sub.Name] = true
		}
	}
	return names
}

func (n requestNames) validateReference(f validation.Field, name string) {
	const problem = "must be the name of a request in the claim or the name of a request and a subrequest separated by '/'"
	parts := strings.Split(name, "/")
	if len(parts) > 2 {
		f.Invalid(name, problem)
		return
	}
	for _, part := range parts {
		f.DNSLabel(part)
	}
	if !n[name] {
		f.Invalid(name, problem)
	}
}

func (n requestNames) validateReferences(f validation.Field, names []string) {
	distinct(f.Child("requests"), names, resourcev1.DeviceRequestsMaxSize, "", itself, n.validateReference)
}

func (a age) validateClaimSpec(f validation.Field, spec resourcev1.ResourceClaimSpec) {
	f = f.Child("devices")
	names := namesIn(spec)
	distinct(f.Child("requests"), spec.Devices.Requests, resourcev1.DeviceRequestsMaxSize, "name",
		func(r resourcev1.DeviceRequest) string { return r.Name }, a.validateRequest)
	each(f.Child("constraints"), spec.Devices.Constraints, resourcev1.DeviceConstraintsMaxSize, names.validateConstraint)
	each(f.Child("config"), spec.Devices.Config, resourcev1.DeviceConfigMaxSize, func(f validation.Field, c resourcev1.DeviceClaimConfiguration) {
		names.validateReferences(f, c.Requests)
		a.validateConfiguration(f, c.DeviceConfiguration)
	})
}

func (n requestNames) validateConstraint(f validation.Field, constraint resourcev1.DeviceConstraint) {
	n.validateReferences(f, constraint.Requests)
	switch {
	case constraint.MatchAttribute != nil:
		validateAttributeName(f.Child("matchAttribute"), string(*constraint.MatchAttribute))
	case constraint.DistinctAttribute != nil:
		validateAttributeName(f.Child("distinctAttribute"), string(*constraint.DistinctAttribute))
	case f.Enabled("DRAConsumableCapacity"):
		f.Required(`exactly one of "matchAttribute" or "distinctAttribute" is required, but multiple fields are set`)
	default:
		f.Child("matchAttribute").Required("")
	}
}

func validateAttributeName(f validation.Field, name string) {
	validateQualifiedName(f, name)
	if name != "" && !strings.Contains(name, "/") {
		f.Invalid(name, "must include a domain")
	}
}

func (a age) validateRequest(f validation.Field, request resourcev1.DeviceRequest) {
	const choices = "exactly one of `exactly` or `firstAvailable` is required"
	f.Child("name").DNSLabel(request.Name)
	exactly, listed := request.Exactly, len(request.FirstAvailable) > 0
	if exactly == nil && !listed {
		f.Required(choices)
	} else if exactly != nil && listed {
		f.Invalid(nil, choices+", but multiple fields are set")
	}
	if listed {
		distinct(f.Child("firstAvailable"), request.FirstAvailable, resourcev1.FirstAvailableDeviceRequestMaxSize, "name",
			func(sub resourcev1.DeviceSubRequest) string { return sub.Name },
			func(f validation.Field, sub resourcev1.DeviceSubRequest) {
				f.Child("name").DNSLabel(sub.Name)
				a.validateDemand(f, sub)
			})
	}
	if exactly != nil {
		a.validateDemand(f.Child("exactly"), resourcev1.DeviceSubRequest{
			DeviceClassName: exactly.DeviceClassName, Selectors: exactly.Selectors,
			AllocationMode: exactly.AllocationMode, Count: exactly.Count, Tolerations: exactly.Tolerations,
		})
	}
}

// validateDemand checks the fields that an exact request and a subrequest share.
func (a age) validateDemand(f validation.Field, demand resourcev1.DeviceSubRequest) {
	if class := f.Child("deviceClassName"); class.Present(demand.DeviceClassName) {
		class.DNSSubdomain(demand.DeviceClassName)
	}
	a.validateSelectors(f.Child("selectors"), demand.Selectors)
	const all, exact = resourcev1.DeviceAllocationModeAll, resourcev1.DeviceAllocationModeExactCount
	switch mode := demand.AllocationMode; {
	case !validation.OneOf(f.Child("allocationMode"), mode, all, exact):
	case mode == all && demand.Count != 0:
		f.Child("count").Invalid(demand.Count, fmt.Sprintf("must not be specified when allocationMode is '%s'", mode))
	case mode == exact && demand.Count <= 0:
		f.Child("count").Invalid(demand.Count, "must be greater than zero")
	}
	each(f.Child("tolerations"), demand.Tolerations, unlimited, validateToleration)
}

func validateToleration(f validation.Field, t resourcev1.DeviceToleration) {
	if t.Key != "" {
		f.Child("key").QualifiedName(t.Key)
	}
	switch {
	case !validation.OneOf(f.Child("operator"), t.Operator, resourcev1.DeviceTolerationOpEqual, resourcev1.DeviceTolerationOpExists):
	case t.Operator == resourcev1.DeviceTolerationOpEqual:
		f.Child("value").LabelValue(t.Value)
	case t.Value != "":
		f.Child("value").Invalid(t.Value, "must be empty for operator `Exists`")
	}
	if t.Effect != "" {
		validateEffect(f.Child("effect"), t.Effect)
	}
}
