package resource

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/encoding/structwalk"
	"github.com/keelson/keelson/internal/level"
)

var rawJSONHolders sync.Map // of reflect.Type to bool

// holdsRawJSON reports whether a type has a part that may keep JSON as a client spelt it, such as a RawExtension.
func holdsRawJSON(t reflect.Type) bool {
	if known, found := rawJSONHolders.Load(t); found {
		return known.(bool)
	}
	found := structwalk.AnyType(t, func(part reflect.Type) structwalk.Verdict {
		switch part {
		case reflect.TypeFor[unstructured.Unstructured](), reflect.TypeFor[metav1.FieldsV1](),
			reflect.TypeFor[metav1.Time](), reflect.TypeFor[metav1.MicroTime](), reflect.TypeFor[metav1.Duration](),
			reflect.TypeFor[apiresource.Quantity](), reflect.TypeFor[intstr.IntOrString]():
			return structwalk.Skip // each value of these has one spelling
		}
		if part.Kind() == reflect.Interface || reflect.PointerTo(part).Implements(reflect.TypeFor[json.Marshaler]()) {
			return structwalk.Found
		}
		return structwalk.Descend
	})
	rawJSONHolders.Store(t, found)
	return found
}

// A FieldTracker keeps the managedFields of one resource.
type FieldTracker struct {
	Upstream *managedfields.FieldManager
	// Fast takes the usual write. It is nil if equal objects of the kind may have different JSON.
	Fast *fieldmanager.Tracker
	// Blank is the JSON of the object that a create replaces.
	Blank string
}

// FieldTracker returns the resource's tracker, which is built on first use. builtIn has the schemas of the built-in kinds.
func (r *Resource) FieldTracker(l level.Level, builtIn managedfields.TypeConverter, cache *fieldmanager.Cache) (*FieldTracker, error) {
	if built := r.tracker.Load(); built != nil {
		return built, nil
	}
	var resetFields map[fieldpath.APIVersion]fieldpath.Filter
	if len(r.Rules.ResetFields) > 0 {
		paths := fieldpath.NewSet()
		for _, dotted := range r.Rules.ResetFields {
			paths.Insert(fieldPath(strings.Split(dotted, ".")))
		}
		resetFields = map[fieldpath.APIVersion]fieldpath.Filter{
			fieldpath.APIVersion(r.GroupVersion.String()): fieldpath.NewExcludeSetFilter(paths),
		}
		// A custom resource resets its fields only in the version of the request, so managers in another still conflict.
		for gv := range r.Main().versions {
			resetFields[fieldpath.APIVersion(gv.String())] = fieldpath.NewExcludeSetFilter(paths)
		}
		// From 1.35 its status resets them in every version that has a status.
		if r.dynamic != nil && r.Subresource == "status" && l.AtLeast(35) {
			for _, other := range r.dynamic.Resources {
				if other.Sub("status") != nil {
					resetFields[fieldpath.APIVersion(other.GroupVersion.String())] = fieldpath.NewExcludeSetFilter(paths)
				}
			}
		}
	}
	types, build, scheme := builtIn, managedfields.NewDefaultFieldManager, resourceScheme{r}
	if r.Schema != nil && r.Body == r.Main().Body {
		var err error
		if types, err = r.Schema.Types(l.Release()); err != nil {
			return nil, err
		}
	}
	if r.Unstructured() {
		build = managedfields.NewDefaultCRDFieldManager
	}
	upstream, err := build(types, scheme, scheme, scheme, r.Body, r.Body.GroupVersion(), r.Subresource, resetFields)
	if err != nil {
		return nil, err
	}
	built := &FieldTracker{Upstream: upstream}
	if empty, err := types.ObjectToTyped(r.New()); err == nil && !holdsRawJSON(r.Type) {
		built.Fast = fieldmanager.New(empty.Schema(), empty.TypeRef(), r.Body.GroupVersion().String(), r.Subresource, r.Rules.ResetFields, cache)
		if built.Blank, err = l.Codec().JSONText(r.New()); err != nil {
			return nil, err
		}
	}
	r.tracker.Store(built)
	return built, nil
}

func fieldPath(names []string) fieldpath.Path {
	path := make(fieldpath.Path, len(names))
	for i := range names {
		path[i].FieldName = &names[i]
	}
	return path
}

// ScaleHandler maps ownership of a parent's replicas to that of its Scale's, and back. r is the scale subresource.
func (r *Resource) ScaleHandler(parent Object) *managedfields.ScaleHandler {
	paths := managedfields.ResourcePathMappings{r.GroupVersion.String(): fieldPath(r.Scale.ReplicasPath)}
	if r.dynamic != nil {
		for gv, names := range r.dynamic.ReplicasPaths {
			paths[gv.String()] = nil
			if names != nil {
				paths[gv.String()] = fieldPath(names)
			}
		}
	} else {
		for _, entry := range parent.GetManagedFields() {
			paths[entry.APIVersion] = fieldPath(r.Scale.ReplicasPath)
		}
	}
	return managedfields.NewScaleHandler(parent.GetManagedFields(), r.GroupVersion, paths)
}
