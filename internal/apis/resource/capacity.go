package resource

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	resourcev1 "k8s.io/api/resource/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"

	"github.com/keelson/keelson/internal/resource/validation"
)

const maxValidValues = 10

// validateRequestPolicy checks the amounts in which a capacity of the given total may be requested.
func (a age) validateRequestPolicy(f validation.Field, policy *resourcev1.CapacityRequestPolicy, total apiresource.Quantity) {
	switch listed, ranged := len(policy.ValidValues) > 0, policy.ValidRange != nil; {
	case listed && ranged:
		f.Forbidden(`exactly one policy can be specified, cannot specify "validValues" and "validRange" at the same time`)
	case listed && policy.Default == nil:
		f.Child("default").Required("required when validValues is defined")
	case ranged && policy.Default == nil:
		f.Child("default").Required("required when validRange is defined")
	case listed:
		validateValidValues(f.Child("validValues"), policy.ValidValues, *policy.Default, total)
	case ranged:
		a.validateValidRange(f.Child("validRange"), policy.ValidRange, *policy.Default, total)
	}
}

func validateValidValues(f validation.Field, values []apiresource.Quantity, byDefault, total apiresource.Quantity) {
	for i := 1; i < len(values); i++ {
		if values[i-1].Cmp(values[i]) > 0 {
			f.Index(i).Invalid(values[i].String(), "values must be sorted in ascending order")
		}
	}
	// Amounts are rounded up to whole numbers, so two fractions can be the same.
	whole := func(value apiresource.Quantity) string { return strconv.FormatInt(value.Value(), 10) }
	distinct(f, values, maxValidValues, "", whole, func(f validation.Field, value apiresource.Quantity) {
		atMost(f, value, total, "option is larger than capacity value")
	})
	if !slices.ContainsFunc(values, byDefault.Equal) {
		f.Invalid(byDefault.String(), "default value is not valid according to the requestPolicy")
	}
}

func (a age) validateValidRange(f validation.Field, valid *resourcev1.CapacityRequestPolicyRange, byDefault, total apiresource.Quantity) {
	least, most := f.Child("min"), f.Child("max")
	if valid.Min == nil {
		least.Required("required when validRange is defined")
		return
	}
	if a == fresh && f.Level().AtLeast(37) && !fitsInt64(f, valid) {
		return
	}
	atMost(least, *valid.Min, total, "min is larger than capacity value")
	if byDefault.Cmp(*valid.Min) < 0 {
		least.Invalid(byDefault.String(), "default is less than min: "+valid.Min.String())
	}
	if valid.Max != nil {
		atMost(most, *valid.Min, *valid.Max, "min is larger than max")
		atMost(most, *valid.Max, total, "max is larger than capacity value")
		atMost(most, byDefault, *valid.Max, "default is more than max")
	}
	if valid.Step != nil {
		validateStep(f.Child("step"), valid, byDefault, total)
	}
}

// fitsInt64 requires that a range is within the arithmetic of the scheduler.
func fitsInt64(f validation.Field, valid *resourcev1.CapacityRequestPolicyRange) bool {
	before := f.Count()
	check := func(name string, value *apiresource.Quantity) {
		switch {
		case value == nil:
		case value.Sign() < 0:
			f.Child(name).Invalid(value.String(), "must be greater than or equal to 0")
		case value.CmpInt64(math.MaxInt64) > 0:
			f.Child(name).Invalid(value.String(), fmt.Sprintf("must be less than or equal to %d", int64(math.MaxInt64)))
		}
	}
	check("min", valid.Min)
	check("max", valid.Max)
	check("step", valid.Step)
	return f.Count() == before
}

func validateStep(f validation.Field, valid *resourcev1.CapacityRequestPolicyRange, byDefault, total apiresource.Quantity) {
	step := valid.Step
	if step.Value() == 0 { // by which kube-apiserver divides until 1.37, and gives no answer
		f.Invalid(step.String(), "must be greater than zero")
		return
	}
	second := valid.Min.DeepCopy()
	second.Add(*step)
	if second.Cmp(total) > 0 {
		f.Invalid(step.String(), fmt.Sprintf("one step %s is larger than capacity value: %s", &second, &total))
	}
	for _, value := range []*apiresource.Quantity{&byDefault, valid.Max} {
		if value != nil && (value.Value()-valid.Min.Value())%step.Value() != 0 {
			f.Invalid(value.String(), fmt.Sprintf("value is not a multiple of a given step (%s) from (%s)", step, valid.Min))
		}
	}
}

func atMost(f validation.Field, value, limit apiresource.Quantity, problem string) {
	if value.Cmp(limit) > 0 {
		f.Invalid(value.String(), problem+": "+limit.String())
	}
}
