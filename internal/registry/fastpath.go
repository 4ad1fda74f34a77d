package registry

import (
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/encoding/jsonscan"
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
	var ok bool
	if write.Live, write.Given, ok = reg.textsToTrack(req.Resource, old, obj); !ok {
		return false
	}
	entries, ok := fast.Update(write)
	if ok {
		setManagedFields(obj, entries)
	}
	return ok
}

// trackCreateFast is trackUpdateFast for a new object that has no managedFields. source may be nil.
func (reg *Registry) trackCreateFast(req *resource.Request, tracker *resource.FieldTracker, obj resource.Object, source *Body) bool {
	write := fieldmanager.Write{Manager: managerOf(req), Now: reg.now(), Live: tracker.Blank}
	var digest *fieldmanager.Digest
	// Which fields a built-in kind's defaults set follows from the body, whatever the name. Nobody owns that.
	if source != nil {
		digest = &source.digest
		if entries, ok := tracker.Fast.CreateAgain(write, *digest); ok {
			setManagedFields(obj, entries)
			return true
		}
	}
	var err error
	if write.Given, err = reg.level.Codec().JSONText(obj); err != nil {
		return false
	}
	entries, ok := tracker.Fast.Create(write, digest)
	if ok {
		setManagedFields(obj, entries)
	}
	return ok
}

// isUsualIntent reports whether the compact JSON of an intent is of the resource's kind, and has no managedFields.
func isUsualIntent(r *resource.Resource, intent string) bool {
	text := unsafe.Slice(unsafe.StringData(intent), len(intent)) // which is only read
	apiVersion, _ := jsonscan.Value(text, "apiVersion")
	kind, _ := jsonscan.Value(text, "kind")
	_, hasManagedFields := jsonscan.Value(text, "metadata", "managedFields")
	return string(apiVersion) == `"`+r.Body.GroupVersion().String()+`"` && string(kind) == `"`+r.Body.Kind+`"` && !hasManagedFields
}

// applyFast is the upstream manager's Apply for the usual intent, which is given as compact JSON. It returns nil for any other.
func (reg *Registry) applyFast(req *resource.Request, fast *fieldmanager.Tracker, live resource.Object, intent string, force bool) resource.Object {
	r := req.Resource
	write := fieldmanager.Write{Manager: req.FieldManager, Now: reg.now(), Entries: managedFieldsOf(live), Given: intent, Force: force}
	if !isUsualIntent(r, intent) || len(write.Entries) == 0 && live.GetName() != "" {
		return nil
	}
	var err error
	if write.Live, err = reg.textWithoutManagedFields(live); err != nil {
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
	if !reg.level.Codec().DecodeFast(unsafe.Slice(unsafe.StringData(text), len(text)), into) {
		return nil
	}
	return obj
}
