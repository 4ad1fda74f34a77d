package resource

import (
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource/validation"
)

// validateDevice checks a device of a slice. old is the device of that name before an update, or zero.
func validateDevice(f validation.Field, device, old resourcev1.Device, slice *resourcev1.ResourceSliceSpec) {
	const limit = resourcev1.ResourceSliceMaxAttributesAndCapacitiesPerDevice
	f.Child("name").DNSLabel(device.Name)
	if count := len(device.Attributes) + len(device.Capacity); count > limit {
		f.Invalid(count, fmt.Sprintf("the total number of attributes and capacities must not exceed %d", limit))
	}
	eachNamed(f.Child("attributes"), device.Attributes, validateAttribute)
	eachNamed(f.Child("capacity"), device.Capacity, func(f validation.Field, capacity resourcev1.DeviceCapacity) {
		policy := f.Child("requestPolicy")
		switch {
		case capacity.RequestPolicy == nil:
		case ptr.Deref(device.AllowMultipleAllocations, false):
			age(validation.Equal(device.Capacity, old.Capacity)).validateRequestPolicy(policy, capacity.RequestPolicy, capacity.Value)
		default:
			policy.Forbidden("allowMultipleAllocations must be true")
		}
	})
	validateTaints(f.Child("taints"), device.Taints, old.Taints)
	validateConsumption(f, device.ConsumesCounters, slice.SharedCounters)
	if ptr.Deref(slice.PerDeviceNodeSelection, false) {
		validateDeviceNodes(f, device)
	} else if device.NodeName != nil || device.NodeSelector != nil || device.AllNodes != nil {
		f.Invalid(nil, "`nodeName`, `nodeSelector` and `allNodes` can only be set if "+perDevice)
	}
	validateBindingConditions(f, device.BindingConditions, device.BindingFailureConditions)
}

const perDevice = "`perDeviceNodeSelection` is set to true in the ResourceSlice spec"

// validateDeviceNodes requires exactly one way of saying which nodes reach a device.
func validateDeviceNodes(f validation.Field, device resourcev1.Device) {
	const choices = "exactly one of `nodeName`, `nodeSelector`, or `allNodes` is required when " + perDevice
	var chosen []string
	if name := device.NodeName; name != nil && *name == "" {
		f.Child("nodeName").Invalid("", "must not be empty")
	} else if name != nil {
		chosen = append(chosen, "`nodeName`")
		f.Child("nodeName").DNSSubdomain(*name)
	}
	if device.NodeSelector != nil {
		chosen = append(chosen, "`nodeSelector`")
		f.Child("nodeSelector").NodeSelector(device.NodeSelector)
	}
	if isChosen(f.Child("allNodes"), device.AllNodes) {
		chosen = append(chosen, "`allNodes`")
	}
	if len(chosen) == 0 {
		f.Required(choices)
	} else if len(chosen) > 1 {
		f.Invalid("{"+strings.Join(chosen, ", ")+"}", choices)
	}
}

// isChosen reports whether a flag is true, and requires that it is not false.
func isChosen(f validation.Field, flag *bool) bool {
	if flag != nil && !*flag {
		f.Invalid(false, "must be either unset or set to true")
	}
	return ptr.Deref(flag, false)
}

// validateBindingConditions checks the two lists of the device or allocation result at f.
func validateBindingConditions(f validation.Field, success, failure []string) {
	onSuccess, onFailure := f.Child("bindingConditions"), f.Child("bindingFailureConditions")
	name := func(f validation.Field, condition string) { f.QualifiedName(condition) }
	each(onSuccess, success, resourcev1.BindingConditionsMaxSize, name)
	each(onFailure, failure, resourcev1.BindingFailureConditionsMaxSize, name)
	if len(success) > resourcev1.BindingConditionsMaxSize || len(failure) > resourcev1.BindingFailureConditionsMaxSize {
		return
	}
	for i, condition := range success {
		if slices.Contains(success[:i], condition) {
			onSuccess.Index(i).Duplicate(condition)
		}
	}
	for i, condition := range failure {
		if slices.Contains(failure[:i], condition) {
			onFailure.Index(i).Duplicate(condition)
		}
		if slices.Contains(success, condition) {
			onFailure.Index(i).Invalid(condition, "bindingFailureConditions must not overlap with bindingConditions")
		}
	}
	if len(success) == 0 && len(failure) > 0 {
		onSuccess.Invalid(success, "bindingConditions are required to use bindingFailureConditions")
	}
	if len(failure) == 0 && len(success) > 0 {
		onFailure.Invalid(failure, "bindingFailureConditions are required to use bindingConditions")
	}
}

func validateAttribute(f validation.Field, attribute resourcev1.DeviceAttribute) {
	f.Child("string").MaxLength(ptr.Deref(attribute.StringValue, ""), resourcev1.DeviceAttributeMaxValueLength)
	if version := attribute.VersionValue; version != nil {
		if !isSemanticVersion(*version) {
			f.Child("version").Invalid(*version, "must be a string compatible with semver.org spec 2.0.0")
		}
		f.Child("version").MaxLength(*version, resourcev1.DeviceAttributeMaxValueLength)
	}
	values := 0
	for _, set := range []bool{attribute.IntValue != nil, attribute.BoolValue != nil, attribute.StringValue != nil, attribute.VersionValue != nil} {
		if set {
			values++
		}
	}
	if values == 0 {
		f.Required("exactly one value must be specified")
	} else if values > 1 {
		f.Invalid(shownAttribute{attribute.IntValue, attribute.BoolValue, attribute.StringValue, attribute.VersionValue},
			"exactly one value must be specified")
	}
}

// shownAttribute is an attribute as messages spell it.
type shownAttribute struct {
	IntValue                  *int64
	BoolValue                 *bool
	StringValue, VersionValue *string
}
