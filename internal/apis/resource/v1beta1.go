package resource

import (
	"time"

	resourcev1beta1 "k8s.io/api/resource/v1beta1"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// asV1beta1 returns a kind's rules for Beta, its Go type in v1beta1. Each hook works on
// the object as v1, so errors have the paths of v1, as they have on kube-apiserver.
func asV1beta1[Beta, T resource.Object](kind resource.Kind[T]) resource.Kind[Beta] {
	v1 := convert[T, Beta]
	edit := func(obj Beta, change func(T)) {
		converted := v1(obj)
		change(converted)
		convertInto(obj, converted)
	}
	// The level knows the gated fields by their types in v1, so they are dropped here.
	prepare := func(hook func(*resource.Request, T, T)) func(*resource.Request, Beta, Beta) {
		return func(req *resource.Request, obj, old Beta) {
			before := v1(old)
			edit(obj, func(obj T) {
				req.Level().DropGated(obj, before)
				if hook != nil {
					hook(req, obj, before)
				}
			})
		}
	}
	validate := func(hook func(validation.Field, T, T)) func(validation.Field, Beta, Beta) {
		return func(f validation.Field, obj, old Beta) { hook(f, v1(obj), v1(old)) }
	}

	beta := resource.Kind[Beta]{
		Names: kind.Names, ResetFields: kind.ResetFields, UnknownField: kind.UnknownField, GenerationSeesGated: kind.GenerationSeesGated,
		Deletion: resource.Deletion[Beta]{ReturnsObject: kind.Deletion.ReturnsObject},
		PrepareCreate: func(req *resource.Request, obj Beta) {
			edit(obj, func(obj T) {
				req.Level().DropGated(obj, nil)
				if kind.PrepareCreate != nil {
					kind.PrepareCreate(req, obj)
				}
			})
		},
		PrepareUpdate:  prepare(kind.PrepareUpdate),
		Validate:       func(f validation.Field, obj Beta) { kind.Validate(f, v1(obj)) },
		ValidateUpdate: validate(kind.ValidateUpdate),
	}
	if kind.Default != nil {
		beta.Default = func(obj Beta) {
			written := requestsOf(obj)
			edit(obj, kind.Default)
			restoreClassless(requestsOf(obj), written)
		}
	}
	if kind.Generation != nil {
		beta.Generation = func(obj, old Beta) bool { return kind.Generation(v1(obj), v1(old)) }
	}
	if kind.ValidateWithLookup != nil {
		beta.ValidateWithLookup = func(f validation.Field, req *resource.Request, obj, old Beta) {
			kind.ValidateWithLookup(f, req, v1(obj), v1(old))
		}
	}
	for _, column := range kind.Columns {
		cell := func(obj Beta, now time.Time) any { return column.Cell(v1(obj), now) }
		beta.Columns = append(beta.Columns, resource.Column[Beta]{Definition: column.Definition, Cell: cell})
	}
	for _, sub := range kind.Subresources {
		beta.Subresources = append(beta.Subresources, resource.Subresource[Beta]{
			Name: sub.Name, ResetFields: sub.ResetFields, Prepare: prepare(sub.Prepare), Validate: validate(sub.Validate),
		})
	}
	return beta
}

func requestsOf(obj resource.Object) []resourcev1beta1.DeviceRequest {
	switch obj := obj.(type) {
	case *resourcev1beta1.ResourceClaim:
		return obj.Spec.Devices.Requests
	case *resourcev1beta1.ResourceClaimTemplate:
		return obj.Spec.Spec.Devices.Requests
	}
	return nil
}

// restoreClassless takes back the default amount of each request that names no class, which has none in v1beta1.
func restoreClassless(defaulted, written []resourcev1beta1.DeviceRequest) {
	for i, request := range written {
		if request.DeviceClassName == "" {
			defaulted[i].AllocationMode, defaulted[i].Count = request.AllocationMode, request.Count
		}
	}
}
