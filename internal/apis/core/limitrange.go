package core

import (
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func limitRanges() *resource.Resource {
	return resource.Define(resource.Kind[*corev1.LimitRange]{
		Names:          namespaced("LimitRange", "limitranges", "limits"),
		CreateOnUpdate: true,
		Default:        defaultLimitRange,
		PrepareCreate: func(_ *resource.Request, r *corev1.LimitRange) {
			if r.Name == "" {
				r.Name = string(uuid.NewUUID())
			}
		},
		Validate:       validateLimitRange,
		ValidateUpdate: func(f validation.Field, r, _ *corev1.LimitRange) { validateLimitRange(f, r) },
	})
}

func defaultLimitRange(r *corev1.LimitRange) {
	inherit := func(list *corev1.ResourceList, from corev1.ResourceList) {
		merged := corev1.ResourceList{}
		maps.Copy(merged, from.DeepCopy())
		maps.Copy(merged, *list)
		*list = merged
	}
	for i := range r.Spec.Limits {
		limit := &r.Spec.Limits[i]
		if limit.Type == corev1.LimitTypeContainer {
			inherit(&limit.Default, limit.Max)
			inherit(&limit.DefaultRequest, limit.Default)
			inherit(&limit.DefaultRequest, limit.Min)
		}
		volume.RoundUp(limit.Max, limit.Min, limit.Default, limit.DefaultRequest, limit.MaxLimitRequestRatio)
	}
}

func validateLimitRange(f validation.Field, r *corev1.LimitRange) {
	f.Meta(r, validation.Namespaced, validation.SubdomainName)
	seen := sets.New[corev1.LimitType]()
	for i, limit := range r.Spec.Limits {
		at := f.Child("spec", "limits").Index(i)
		standard := limit.Type == corev1.LimitTypePod || limit.Type == corev1.LimitTypeContainer || limit.Type == corev1.LimitTypePersistentVolumeClaim
		if at.Child("type").QualifiedName(string(limit.Type)) && !standard && !strings.Contains(string(limit.Type), "/") {
			at.Child("type").Invalid(limit.Type, "must be a standard limit type or fully qualified")
		}
		if seen.Has(limit.Type) {
			at.Child("type").Duplicate(limit.Type)
		}
		seen.Insert(limit.Type)
		validateLimit(at, limit)
	}
}

func validateLimit(f validation.Field, limit corev1.LimitRangeItem) {
	names := sets.New[corev1.ResourceName]()
	validateNames := func(listName string, list corev1.ResourceList) {
		for name := range list {
			names.Insert(name)
			at := f.Child(listName).Key(string(name))
			if limit.Type == corev1.LimitTypePod || limit.Type == corev1.LimitTypeContainer {
				podspec.ContainerResourceName(at, name)
			} else {
				podspec.ResourceName(at, name)
			}
		}
	}
	validateDefaults := func(listName string, list *corev1.ResourceList) {
		if limit.Type == corev1.LimitTypePod && len(*list) > 0 {
			f.Child(listName).Forbidden("may not be specified when `type` is 'Pod'")
			*list = nil
		}
		validateNames(listName, *list)
	}
	validateNames("max", limit.Max)
	validateNames("min", limit.Min)
	validateDefaults("default", &limit.Default)
	validateDefaults("defaultRequest", &limit.DefaultRequest)
	_, hasMin := limit.Min[corev1.ResourceStorage]
	_, hasMax := limit.Max[corev1.ResourceStorage]
	if limit.Type == corev1.LimitTypePersistentVolumeClaim && !hasMin && !hasMax {
		f.Child("limits").Required("either minimum or maximum storage value is required, but neither was provided")
	}
	validateNames("maxLimitRequestRatio", limit.MaxLimitRequestRatio)
	for _, name := range sets.List(names) {
		validateLimitOrder(f, limit, name)
	}
}

// validateLimitOrder requires min <= defaultRequest <= default <= max, and a ratio that fits between them.
func validateLimitOrder(f validation.Field, limit corev1.LimitRangeItem, name corev1.ResourceName) {
	find := func(list corev1.ResourceList) *apiresource.Quantity {
		if amount, found := list[name]; found {
			return &amount
		}
		return nil
	}
	least, request, usual, most := find(limit.Min), find(limit.DefaultRequest), find(limit.Default), find(limit.Max)
	ordered := func(list string, shown *apiresource.Quantity, lowName string, low *apiresource.Quantity, highName string, high *apiresource.Quantity) {
		if low != nil && high != nil && low.Cmp(*high) > 0 {
			f.Child(list).Key(string(name)).Invalid(shown, fmt.Sprintf("%s value %s is greater than %s value %s", lowName, low, highName, high))
		}
	}
	ordered("min", least, "min", least, "max", most)
	ordered("defaultRequest", request, "min", least, "default request", request)
	ordered("defaultRequest", request, "default request", request, "max", most)
	ordered("defaultRequest", request, "default request", request, "default limit", usual)
	ordered("default", least, "min", least, "default", usual)
	ordered("default", most, "default", usual, "max", most)

	if ratio := find(limit.MaxLimitRequestRatio); ratio != nil {
		at := f.Child("maxLimitRequestRatio").Key(string(name))
		if ratio.CmpInt64(1) < 0 {
			at.Invalid(ratio, fmt.Sprintf("ratio %s is less than 1", ratio))
		}
		if least != nil && most != nil {
			if widest, exceeded := exceedsSpread(ratio, least, most); exceeded {
				at.Invalid(ratio, fmt.Sprintf("ratio %s is greater than max/min = %f", ratio, widest))
			}
		}
	}
	exact := !podspec.IsNativeResource(name) || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	if exact && usual != nil && request != nil && usual.Cmp(*request) != 0 {
		f.Child("defaultRequest").Key(string(name)).Invalid(request,
			fmt.Sprintf("default value %s must equal to defaultRequest value %s in %s", usual, request, name))
	}
}

// exceedsSpread compares a ratio with most/least, in thousandths where those fit.
func exceedsSpread(ratio, least, most *apiresource.Quantity) (spread float64, exceeded bool) {
	if max(ratio.Value(), least.Value(), most.Value()) >= apiresource.MaxMilliValue {
		spread = float64(most.Value()) / float64(least.Value())
		return spread, float64(ratio.Value()) > spread
	}
	spread = float64(most.MilliValue()) / float64(least.MilliValue())
	return spread, float64(ratio.MilliValue())/1000 > spread
}
