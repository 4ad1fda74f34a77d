package resource

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type resourceSlice = *resourcev1.ResourceSlice

func resourceSlices() *resource.Resource {
	node := func(s resourceSlice) string { return ptr.Deref(s.Spec.NodeName, "") }
	driver := func(s resourceSlice) string { return s.Spec.Driver }
	specDoc := resourcev1.ResourceSliceSpec{}.SwaggerDoc()
	// The linked library says a sentence more in each of these than the API level does.
	driverDoc := strings.Replace(specDoc["driver"], " It should use only lower case characters.", "", 1)
	poolDoc := strings.Replace(resourcev1.ResourcePool{}.SwaggerDoc()["name"],
		" A field selector can be used to list only ResourceSlice objects belonging to a certain pool.", "", 1)
	return define("ResourceSlice", "resourceslices", validation.ClusterScoped, resource.Kind[resourceSlice]{
		GenerationSeesGated: true,
		Generation:          func(s, old resourceSlice) bool { return !validation.Equal(s.Spec, old.Spec) },
		Validate: func(f validation.Field, s resourceSlice) {
			f.Meta(s, validation.ClusterScoped, validation.SubdomainName)
			validateSliceSpec(f.Child("spec"), &s.Spec, nil)
		},
		ValidateUpdate: func(f validation.Field, s, old resourceSlice) {
			validateMetaUpdate(f, s, old)
			validateSliceSpec(f.Child("spec"), &s.Spec, &old.Spec)
		},
		Fields:       []resource.Field[resourceSlice]{{Name: "spec.nodeName", Value: node}, {Name: "spec.driver", Value: driver}},
		UnknownField: "field label not supported for resource.k8s.io/v1, Kind=ResourceSlice: %s",
		Columns: []resource.Column[resourceSlice]{
			resource.Text("Node", specDoc["nodeName"], node),
			resource.Text("Driver", driverDoc, driver),
			resource.Text("Pool", poolDoc, func(s resourceSlice) string { return s.Spec.Pool.Name }),
		},
	})
}

func validateSliceSpec(f validation.Field, spec, old *resourcev1.ResourceSliceSpec) {
	validateDriverName(f.Child("driver"), spec.Driver)
	pool := f.Child("pool")
	validatePoolName(pool.Child("name"), spec.Pool.Name)
	if spec.Pool.ResourceSliceCount <= 0 {
		pool.Child("resourceSliceCount").Invalid(spec.Pool.ResourceSliceCount, "must be greater than zero")
	}
	if spec.Pool.Generation < 0 {
		pool.Child("generation").Invalid(spec.Pool.Generation, "must be greater than or equal to zero")
	}
	if old != nil {
		pool.Child("name").Immutable(spec.Pool.Name, old.Pool.Name)
		f.Child("driver").Immutable(spec.Driver, old.Driver)
		f.Child("nodeName").Immutable(spec.NodeName, old.NodeName)
	}
	validateNodeChoice(f, spec)
	distinct(f.Child("devices"), spec.Devices, resourcev1.ResourceSliceMaxDevices, "name",
		func(d resourcev1.Device) string { return d.Name }, validateDevice)
}

// validateNodeChoice requires exactly one way of saying which nodes reach the devices.
func validateNodeChoice(f validation.Field, spec *resourcev1.ResourceSliceSpec) {
	const choices = "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required"
	var chosen []string
	if name := spec.NodeName; name != nil && *name == "" {
		f.Child("nodeName").Invalid("", "must be either unset or set to a non-empty string")
	} else if name != nil {
		chosen = append(chosen, "`nodeName`")
		f.Child("nodeName").DNSSubdomain(*name)
	}
	if selector := spec.NodeSelector; selector != nil {
		chosen = append(chosen, "`nodeSelector`")
		validateSingleTerm(f.Child("nodeSelector"), selector)
	}
	for _, flag := range []struct {
		name  string
		value *bool
	}{{"allNodes", spec.AllNodes}, {"perDeviceNodeSelection", spec.PerDeviceNodeSelection}} {
		if flag.value != nil && *flag.value {
			chosen = append(chosen, "`"+flag.name+"`")
		} else if flag.value != nil {
			f.Child(flag.name).Invalid(false, "must be either unset or set to true")
		}
	}
	if len(chosen) == 0 {
		f.Required(choices)
	} else if len(chosen) > 1 {
		f.Invalid("{"+strings.Join(chosen, ", ")+"}", choices+", but multiple fields are set")
	}
}

func validateSingleTerm(f validation.Field, selector *corev1.NodeSelector) {
	f.NodeSelector(selector)
	if terms := selector.NodeSelectorTerms; len(terms) != 1 {
		f.Child("nodeSelectorTerms").Invalid(validation.Internal(terms), "must have exactly one node selector term")
	}
}

func validateDevice(f validation.Field, device resourcev1.Device) {
	const limit = resourcev1.ResourceSliceMaxAttributesAndCapacitiesPerDevice
	f.Child("name").DNSLabel(device.Name)
	if count := len(device.Attributes) + len(device.Capacity); count > limit {
		f.Invalid(count, fmt.Sprintf("the total number of attributes and capacities must not exceed %d", limit))
	}
	eachNamed(f.Child("attributes"), device.Attributes, validateAttribute)
	eachNamed(f.Child("capacity"), device.Capacity, func(validation.Field, resourcev1.DeviceCapacity) {})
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
