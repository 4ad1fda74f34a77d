package registry

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/encoding/fastjson"
	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/resource"
)

// An Unstructured's own accessors for managedFields cost more than the rest of a write. These go through fastjson.

var managedFieldsCodec fastjson.Codec

func genericMetadata(obj resource.Object) map[string]any {
	if generic, ok := obj.(*unstructured.Unstructured); ok {
		metadata, _ := generic.Object["metadata"].(map[string]any)
		return metadata
	}
	return nil
}

// managedFieldsOf is GetManagedFields.
func managedFieldsOf(obj resource.Object) (entries fieldmanager.Entries) {
	if generic := genericMetadata(obj)["managedFields"]; generic != nil && recode(&generic, &entries) {
		return entries
	}
	return obj.GetManagedFields()
}

// setManagedFields is SetManagedFields.
func setManagedFields(obj resource.Object, entries fieldmanager.Entries) {
	var generic any
	if metadata := genericMetadata(obj); metadata != nil && len(entries) > 0 && recode(&entries, &generic) {
		metadata["managedFields"] = generic
	} else {
		obj.SetManagedFields(entries)
	}
}

func recode[From, To any](from *From, to *To) bool {
	data, err := managedFieldsCodec.Append(make([]byte, 0, 2048), from)
	return err == nil && managedFieldsCodec.Decode(data, to)
}

// isTakenToFit reports whether an object is a Go value that has managedFields. It has been found to fit its schema, which does not
// change. docs/compatibility.md has the exceptions, which would cost every update a walk over the whole object to find.
func isTakenToFit(obj resource.Object) bool {
	return genericMetadata(obj) == nil && len(obj.GetManagedFields()) > 0
}

// textsToTrack is textWithoutManagedFields for both sides of an update. If old is taken to fit, they lack the sections that stay as they are.
func (reg *Registry) textsToTrack(r *resource.Resource, old, obj resource.Object) (live, given string, ok bool) {
	if !r.Unstructured() {
		fits := isTakenToFit(old)
		defer old.SetManagedFields(old.GetManagedFields())
		defer obj.SetManagedFields(obj.GetManagedFields())
		old.SetManagedFields(nil)
		obj.SetManagedFields(nil)
		difference, found := codec.DifferenceOf(old, obj)
		// The upstream manager compares atomic values as Go does, so it sees changes that JSON does not show, such as from nil to empty.
		if r.RoundTripsThroughProtobuf() && (!found || difference.Unstable()) {
			return "", "", false
		}
		if fits && found {
			if live, given, ok = difference.Texts(); ok {
				return live, given, true
			}
		}
	}
	live, errLive := reg.textWithoutManagedFields(old)
	given, errGiven := reg.textWithoutManagedFields(obj)
	return live, given, errLive == nil && errGiven == nil
}

// textWithoutManagedFields returns the JSON of an object as if it had no managedFields. Nobody else may be reading the object.
func (reg *Registry) textWithoutManagedFields(obj resource.Object) (string, error) {
	if metadata := genericMetadata(obj); metadata == nil {
		defer obj.SetManagedFields(obj.GetManagedFields())
		obj.SetManagedFields(nil)
	} else if managed, found := metadata["managedFields"]; found {
		defer func() { metadata["managedFields"] = managed }()
		delete(metadata, "managedFields")
	}
	return reg.level.Codec().JSONText(obj)
}
