// Package resource holds the kinds of resource.k8s.io, with which devices are allocated.
package resource

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Resources returns the group's resources. The rules are written for v1, and serve the beta versions too.
func Resources(l level.Level) []*resource.Resource {
	return slices.Concat(
		inAllVersions[*resourcev1beta1.DeviceClass](l, deviceClasses()),
		inAllVersions[*resourcev1beta1.ResourceClaim](l, claims()),
		inAllVersions[*resourcev1beta1.ResourceClaimTemplate](l, claimTemplates()),
		inAllVersions[*resourcev1beta1.ResourceSlice](l, resourceSlices(l)),
		taintRules(),
	)
}

// v1beta2 has the fields of v1, so its Go types are not needed.
func v1beta2() schema.GroupVersion {
	return schema.GroupVersion{Group: resourcev1.GroupName, Version: "v1beta2"}
}

// complete gives a kind what all of the group's share.
func complete[T resource.Object](name, plural string, scope validation.Scope, kind resource.Kind[T]) resource.Kind[T] {
	kind.Names = resource.Names{GroupVersion: resourcev1.SchemeGroupVersion, Kind: name, Plural: plural, Namespaced: bool(scope)}
	kind.Storage.Version = v1beta2()
	kind.Deletion.ReturnsObject = true
	kind.Columns = append(append([]resource.Column[T]{resource.NameColumn[T]()}, kind.Columns...), resource.AgeColumn[T]())
	return kind
}

// inAllVersions defines a kind in v1, v1beta2 and v1beta1, where its Go type is Beta.
func inAllVersions[Beta, T resource.Object](l level.Level, kind resource.Kind[T]) []*resource.Resource {
	if l.AtLeast(35) {
		kind.Storage.Version = resourcev1.SchemeGroupVersion
	}
	in := func(version schema.GroupVersion) resource.Kind[T] {
		versioned := kind
		versioned.GroupVersion = version
		if len(kind.Fields) > 0 {
			versioned.UnknownField = "field label not supported for " + version.WithKind(kind.Kind).String() + ": %s"
		}
		return versioned
	}
	stored := resource.Define(in(resourcev1.SchemeGroupVersion))
	second, first := in(v1beta2()), in(resourcev1beta1.SchemeGroupVersion)
	if l.AtLeast(35) {
		first.Deprecation = "resource.k8s.io/v1beta1 " + kind.Kind + " is deprecated in v1.35+, unavailable in v1.38+"
	}
	if l.AtLeast(36) {
		second.Deprecation = "resource.k8s.io/v1beta2 " + kind.Kind + " is deprecated in v1.36+, unavailable in v1.39+"
	}
	first.Span.Until, second.Span.Until = 37, 38
	return []*resource.Resource{
		stored,
		resource.DefineAlias(stored, second),
		resource.DefineVersion(stored, asV1beta1[Beta](first), convert[T, Beta], convert[Beta, T]),
	}
}
