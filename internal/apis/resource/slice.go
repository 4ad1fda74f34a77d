package resource

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type resourceSlice = *resourcev1.ResourceSlice

func resourceSlices(l level.Level) resource.Kind[resourceSlice] {
	node := func(s resourceSlice) string { return ptr.Deref(s.Spec.NodeName, "") }
	driver := func(s resourceSlice) string { return s.Spec.Driver }
	pool := func(s resourceSlice) string { return s.Spec.Pool.Name }
	fields := []resource.Field[resourceSlice]{{Name: "spec.nodeName", Value: node}, {Name: "spec.driver", Value: driver}}
	specDoc := resourcev1.ResourceSliceSpec{}.SwaggerDoc()
	driverDoc, poolDoc := specDoc["driver"], resourcev1.ResourcePool{}.SwaggerDoc()["name"]
	if !l.AtLeast(35) {
		driverDoc = strings.Replace(driverDoc, " It should use only lower case characters.", "", 1)
	}
	if l.AtLeast(37) {
		fields = append(fields, resource.Field[resourceSlice]{Name: "spec.pool.name", Value: pool})
	} else {
		poolDoc = strings.Replace(poolDoc, " A field selector can be used to list only ResourceSlice objects belonging to a certain pool.", "", 1)
	}
	return complete("ResourceSlice", "resourceslices", validation.ClusterScoped, resource.Kind[resourceSlice]{
		Default:             defaultSlice,
		GenerationSeesGated: true,
		Generation:          func(s, old resourceSlice) bool { return !validation.Equal(s.Spec, old.Spec) },
		Validate: func(f validation.Field, s resourceSlice) {
			f.Meta(s, validation.ClusterScoped, validation.SubdomainName)
			validateSliceSpec(f.Child("spec"), &s.Spec, nil)
		},
		ValidateUpdate: func(f validation.Field, s, old resourceSlice) {
			f.StrictMetaUpdate(s, old)
			validateSliceSpec(f.Child("spec"), &s.Spec, &old.Spec)
		},
		Fields: fields,
		Columns: []resource.Column[resourceSlice]{
			resource.Text("Node", specDoc["nodeName"], node),
			resource.Text("Driver", driverDoc, driver),
			resource.Text("Pool", poolDoc, pool),
		},
	})
}

func defaultSlice(s resourceSlice) {
	for _, device := range s.Spec.Devices {
		for i := range device.Taints {
			defaultTaint(&device.Taints[i])
		}
	}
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
	if hasCounterSlices(f) && len(spec.SharedCounters) > 0 && len(spec.Devices) > 0 {
		f.Invalid("", "only one of `sharedCounters` or `devices` is allowed")
	}
	oldDevices := map[string]resourcev1.Device{}
	for _, device := range ptr.Deref(old, resourcev1.ResourceSliceSpec{}).Devices {
		oldDevices[device.Name] = device
	}
	distinct(f.Child("devices"), spec.Devices, maxDevices(f.Level(), spec.Devices), "name",
		func(d resourcev1.Device) string { return d.Name },
		func(f validation.Field, d resourcev1.Device) { validateDevice(f, d, oldDevices[d.Name], spec) })
	validateSharedCounters(f, spec)
}

func maxDevices(l level.Level, devices []resourcev1.Device) int {
	isLarge := func(d resourcev1.Device) bool { return len(d.Taints) > 0 || len(d.ConsumesCounters) > 0 }
	if l.AtLeast(35) && slices.ContainsFunc(devices, isLarge) {
		return resourcev1.ResourceSliceMaxDevicesWithAdvancedFeatures
	}
	return resourcev1.ResourceSliceMaxDevices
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
	if isChosen(f.Child("allNodes"), spec.AllNodes) {
		chosen = append(chosen, "`allNodes`")
	}
	if isChosen(f.Child("perDeviceNodeSelection"), spec.PerDeviceNodeSelection) {
		chosen = append(chosen, "`perDeviceNodeSelection`")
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
