package resource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A conversion links one version of a kind to the version that is stored.
type conversion struct {
	resource             *Resource
	toStored, fromStored func(Object) Object
}

// Convert returns an object of the resource's body kind in another version. It may share memory with obj.
// The error satisfies runtime.IsNotRegisteredError if there is no such version.
func (r *Resource) Convert(ctx context.Context, obj Object, to schema.GroupVersion) (Object, error) {
	kind := obj.GetObjectKind().GroupVersionKind()
	if kind.GroupVersion() == to {
		return obj, nil
	}
	if r.Unstructured() && slices.Contains(r.dynamic.Versions, to) {
		return r.dynamic.Convert(ctx, obj, to)
	}
	source, target := r.Main().versions[kind.GroupVersion()], r.Main().versions[to]
	if source == nil || target == nil {
		return nil, runtime.NewNotRegisteredGVKErrForTarget("keelson", kind, to)
	}
	converted := target.fromStored(source.toStored(obj))
	converted.GetObjectKind().SetGroupVersionKind(target.resource.Body)
	return converted, nil
}

// resourceScheme is what the field tracking library needs of a runtime.Scheme, for one resource.
type resourceScheme struct{ resource *Resource }

func (s resourceScheme) New(schema.GroupVersionKind) (runtime.Object, error) {
	return s.resource.New(), nil
}

func (s resourceScheme) Default(obj runtime.Object) { s.resource.Default(obj.(Object)) }

func (s resourceScheme) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	obj := in.(Object)
	if generic, ok := in.(*unstructured.Unstructured); ok && !s.resource.Unstructured() {
		res := s.resource
		if other := res.Main().versions[generic.GroupVersionKind().GroupVersion()]; other != nil {
			res = other.resource
		}
		obj = res.New()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(generic.Object, obj); err != nil {
			return nil, fmt.Errorf("unable to convert unstructured object to %v: %w", generic.GroupVersionKind(), err)
		}
	}
	// The library passes no context. A conversion webhook has a timeout of its own.
	return s.resource.Convert(context.Background(), obj, target.(schema.GroupVersion))
}

func (resourceScheme) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (resourceScheme) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}

// HasVersion reports whether the kind has several versions, and gv is one of them. It need not be served.
func (r *Resource) HasVersion(gv schema.GroupVersion) bool {
	if r.Unstructured() {
		return slices.Contains(r.dynamic.Versions, gv)
	}
	return r.Main().versions[gv] != nil
}

// Versions returns the kind's resource in each version that an admission rule may name, in a fixed order.
// Those are the versions that served finds, or for a custom resource all, served or not.
func (r *Resource) Versions(served func(schema.GroupVersion) *Version) []*Resource {
	if r.dynamic != nil {
		return r.dynamic.Resources
	}
	var versions []*Resource
	for gv := range r.Main().versions {
		if other := served(gv).Resource(r.Plural); other != nil {
			versions = append(versions, other)
		}
	}
	slices.SortFunc(versions, func(a, b *Resource) int {
		return strings.Compare(a.GroupVersion.String(), b.GroupVersion.String())
	})
	return versions
}
