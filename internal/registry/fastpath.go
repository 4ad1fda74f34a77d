package registry

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/encoding/structwalk"
	"github.com/keelson/keelson/internal/resource"
)

// trackUpdateFast is track for the usual write. If it reports false, it has changed nothing.
func (reg *Registry) trackUpdateFast(req *resource.Request, fast *fieldmanager.Tracker, obj, old resource.Object) bool {
	write := fieldmanager.Write{Manager: managerOf(req), Now: reg.now()}
	if req.Resource.Subresource == "" {
		write.Entries = managedFieldsOf(obj)
	}
	if write.Entries == nil {
		write.Entries = managedFieldsOf(old)
	}
	// An empty list asks for a reset, and an object that has lost its managedFields gets no new ones.
	if len(write.Entries) == 0 && (write.Entries != nil || old.GetUID() != "") {
		return false
	}
	if req.Resource.RoundTripsThroughProtobuf() && changesWhenStored(obj) {
		return false
	}
	var ok bool
	if write.Live, write.Given, ok = reg.textsToTrack(old, obj); !ok {
		return false
	}
	entries, ok := fast.Update(write)
	if ok {
		setManagedFields(obj, entries)
	}
	return ok
}

// trackCreateFast is trackUpdateFast for a new object that has no managedFields.
func (reg *Registry) trackCreateFast(req *resource.Request, tracker *resource.FieldTracker, obj resource.Object) bool {
	// Nobody owns a name, and without theirs the objects of one controller are mostly the same.
	if name := obj.GetName(); name != "" {
		obj.SetName("")
		defer obj.SetName(name)
	}
	text, err := reg.level.Codec().JSONText(obj)
	if err != nil {
		return false
	}
	entries, ok := tracker.Fast.Create(fieldmanager.Write{Manager: managerOf(req), Now: reg.now(), Live: tracker.Blank, Given: text})
	if ok {
		setManagedFields(obj, entries)
	}
	return ok
}

// applyFast is the upstream manager's Apply for the usual intent. It returns nil for any other.
func (reg *Registry) applyFast(req *resource.Request, fast *fieldmanager.Tracker, live resource.Object, intent *unstructured.Unstructured, force bool) resource.Object {
	r := req.Resource
	write := fieldmanager.Write{Manager: req.FieldManager, Now: reg.now(), Entries: managedFieldsOf(live), Force: force}
	metadata, _ := intent.Object["metadata"].(map[string]any)
	_, hasManagedFields := metadata["managedFields"]
	if intent.GroupVersionKind() != r.Body || hasManagedFields || codec.HasWholeFloat(intent.Object) || len(write.Entries) == 0 && live.GetName() != "" {
		return nil
	}
	var errLive, errGiven error
	write.Live, errLive = reg.textWithoutManagedFields(live)
	write.Given, errGiven = reg.level.Codec().JSONText(intent)
	if errLive != nil || errGiven != nil {
		return nil
	}
	merged, entries, ok := fast.Apply(write)
	if !ok {
		return nil
	}
	var obj resource.Object
	if merged == "" {
		obj = live.DeepCopyObject().(resource.Object)
	} else {
		obj = reg.decodeFast(r, merged)
		if obj != nil {
			r.Default(obj)
		}
	}
	// The upstream manager keeps kubectl's record of a client-side apply current.
	if obj == nil || req.FieldManager == "kubectl" && obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != "" {
		return nil
	}
	setManagedFields(obj, entries)
	return obj
}

func (reg *Registry) decodeFast(r *resource.Resource, text string) resource.Object {
	obj := r.Empty()
	var into any = obj
	if generic, ok := obj.(*unstructured.Unstructured); ok {
		into = &generic.Object
	}
	if !reg.level.Codec().DecodeFast([]byte(text), into) {
		return nil
	}
	return obj
}

// changesWhenStored reports whether a Go value has a part that would come back from the store in another form: a list or map
// that is empty but not nil, or a quantity that is not canonical. JSON does not show that, but the upstream manager compares
// atomic values as Go does, and so takes it for a change.
func changesWhenStored(obj resource.Object) bool {
	return structwalk.AnyValue(reflect.ValueOf(obj), func(v reflect.Value) structwalk.Verdict {
		isStruct := v.Kind() == reflect.Struct
		switch {
		case isStruct && v.Type() != reflect.TypeFor[apiresource.Quantity]():
			return structwalk.Descend
		case isStruct && !isCanonical(v.Interface().(apiresource.Quantity)), !isStruct && v.Len() == 0 && !v.IsNil():
			return structwalk.Found
		case isStruct, v.Len() == 0, v.Type().Elem().Kind() == reflect.String, v.Type().Elem().Kind() == reflect.Uint8:
			return structwalk.Skip
		}
		return structwalk.Descend
	})
}

func isCanonical(q apiresource.Quantity) bool {
	printed := q // String caches its result in the quantity
	parsed, err := apiresource.ParseQuantity(printed.String())
	return err == nil && (parsed == q || reflect.DeepEqual(parsed, q))
}
