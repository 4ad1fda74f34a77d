package resource

import (
	"fmt"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/resource/validation"
)

// In 1.34 a device consumes the counters of its own slice, and the limits are on totals.
// From 1.35 counters have slices of their own, and each list and map has a limit.
const (
	maxCountersInSlice  = 32
	maxConsumedByDevice = 32
	maxConsumedInSlice  = 1024
)

func hasCounterSlices(f validation.Field) bool { return f.Level().AtLeast(35) }

// limitFrom35 returns one of the limits that came with slices of counters.
func limitFrom35(f validation.Field, limit int) int {
	if hasCounterSlices(f) {
		return limit
	}
	return unlimited
}

// validateSharedCounters checks the counters of the slice whose spec is at f.
func validateSharedCounters(f validation.Field, spec *resourcev1.ResourceSliceSpec) {
	if !hasCounterSlices(f) {
		shared, consumed := 0, 0
		for _, set := range spec.SharedCounters {
			shared += len(set.Counters)
		}
		for _, device := range spec.Devices {
			consumed += countConsumed(device.ConsumesCounters)
		}
		limitTotal(f.Child("devices"), "counters in devices", consumed, maxConsumedInSlice)
		limitTotal(f.Child("sharedCounters"), "shared counters", shared, maxCountersInSlice)
	}
	distinct(f.Child("sharedCounters"), spec.SharedCounters, limitFrom35(f, resourcev1.ResourceSliceMaxCounterSets), "name",
		func(set resourcev1.CounterSet) string { return set.Name },
		func(f validation.Field, set resourcev1.CounterSet) {
			if name := f.Child("name"); name.Present(set.Name) {
				name.DNSLabel(set.Name)
			}
			validateCounters(f.Child("counters"), set.Counters, resourcev1.ResourceSliceMaxCountersPerCounterSet)
		})
}

// validateConsumption checks what the device at f consumes. shared are the counters of its slice.
func validateConsumption(f validation.Field, consumed []resourcev1.DeviceCounterConsumption, shared []resourcev1.CounterSet) {
	list := f.Child("consumesCounters")
	distinct(list, consumed, limitFrom35(f, resourcev1.ResourceSliceMaxDeviceCounterConsumptionsPerDevice), "counterSet",
		func(c resourcev1.DeviceCounterConsumption) string { return c.CounterSet },
		func(f validation.Field, c resourcev1.DeviceCounterConsumption) {
			if set := f.Child("counterSet"); set.Present(c.CounterSet) && hasCounterSlices(f) {
				set.DNSLabel(c.CounterSet)
			}
			validateCounters(f.Child("counters"), c.Counters, resourcev1.ResourceSliceMaxCountersPerDeviceCounterConsumption)
		})
	if hasCounterSlices(f) {
		return
	}
	limitTotal(f, "counters", countConsumed(consumed), maxConsumedByDevice)
	if len(shared) > maxCountersInSlice { // which is refused, and would be slow to search
		return
	}
	for i, c := range consumed {
		var counters map[string]resourcev1.Counter
		found := false
		for _, set := range shared {
			if set.Name == c.CounterSet {
				counters, found = set.Counters, true
			}
		}
		if !found {
			list.Index(i).Child("counterSet").Invalid(c.CounterSet, "must reference a counterSet defined in the ResourceSlice sharedCounters")
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(c.Counters)) {
			if _, defined := counters[name]; !defined {
				list.Index(i).Child("counters").Invalid(name, "must reference a counter defined in the ResourceSlice sharedCounters")
			}
		}
	}
}

func validateCounters(f validation.Field, counters map[string]resourcev1.Counter, limit int) {
	if len(counters) == 0 {
		f.Required("")
	}
	if hasCounterSlices(f) && !f.MaxItems(len(counters), limit) {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		f.Key(shortened(name, utilvalidation.DNS1123LabelMaxLength)).DNSLabel(name)
	}
}

func countConsumed(consumed []resourcev1.DeviceCounterConsumption) (total int) {
	for _, c := range consumed {
		total += len(c.Counters)
	}
	return total
}

func limitTotal(f validation.Field, what string, total, limit int) {
	if total > limit {
		f.Invalid(total, fmt.Sprintf("the total number of %s must not exceed %d", what, limit))
	}
}
