// Package resource holds the kinds of resource.k8s.io, with which devices are allocated.
package resource

import (
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Resources returns the group's resources.
func Resources(l level.Level) []*resource.Resource {
	return []*resource.Resource{deviceClasses(), claims(), claimTemplates(), resourceSlices()}
}

// define completes a kind with what all of the group's share.
func define[T resource.Object](name, plural string, scope validation.Scope, kind resource.Kind[T]) *resource.Resource {
	kind.Names = resource.Names{GroupVersion: resourcev1.SchemeGroupVersion, Kind: name, Plural: plural, Namespaced: bool(scope)}
	kind.Storage.Version = schema.GroupVersion{Group: resourcev1.GroupName, Version: "v1beta2"}
	kind.Deletion.ReturnsObject = true
	kind.Columns = append(append([]resource.Column[T]{resource.NameColumn[T]()}, kind.Columns...), resource.AgeColumn[T]())
	return resource.Define(kind)
}

func validateMetaUpdate(f validation.Field, obj, old resource.Object) {
	f.MetaUpdate(obj, old)
	for i, finalizer := range obj.GetFinalizers() {
		f.Child("metadata", "finalizers").Index(i).StandardFinalizer(finalizer)
	}
}

type deviceClass = *resourcev1.DeviceClass

func deviceClasses() *resource.Resource {
	return define("DeviceClass", "deviceclasses", validation.ClusterScoped, resource.Kind[deviceClass]{
		Generation: func(c, old deviceClass) bool { return !validation.Equal(c.Spec, old.Spec) },
		Validate:   validateClass,
		ValidateUpdate: func(f validation.Field, c, old deviceClass) {
			validateClass(f, c)
			validateMetaUpdate(f, c, old)
			validateClassSpec(f.Child("spec"), c.Spec,
				age(validation.Equal(c.Spec.Selectors, old.Spec.Selectors)), age(validation.Equal(c.Spec.Config, old.Spec.Config)))
		},
	})
}

func validateClass(f validation.Field, c deviceClass) {
	f.Meta(c, validation.ClusterScoped, validation.SubdomainName)
	validateClassSpec(f.Child("spec"), c.Spec, fresh, fresh)
}

func validateClassSpec(f validation.Field, spec resourcev1.DeviceClassSpec, selectors, config age) {
	selectors.validateSelectors(f.Child("selectors"), spec.Selectors)
	each(f.Child("config"), spec.Config, resourcev1.DeviceConfigMaxSize, func(f validation.Field, c resourcev1.DeviceClassConfiguration) {
		config.validateConfiguration(f, c.DeviceConfiguration)
	})
}
