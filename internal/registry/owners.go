package registry

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/apilevel"
	"github.com/keelson/keelson/internal/ownership"
	"github.com/keelson/keelson/internal/quickjson"
)

// An Unstructured's own accessors for managedFields cost more than the rest of a write. These go through quick JSON.

var ownersCodec quickjson.Codec

func genericMetadata(obj Object) map[string]any {
	if generic, ok := obj.(*unstructured.Unstructured); ok {
		metadata, _ := generic.Object["metadata"].(map[string]any)
		return metadata
	}
	return nil
}

// ownersOf is GetManagedFields.
func ownersOf(obj Object) (entries ownership.Entries) {
	if generic := genericMetadata(obj)["managedFields"]; generic != nil && recode(&generic, &entries) {
		return entries
	}
	return obj.GetManagedFields()
}

// setOwners is SetManagedFields.
func setOwners(obj Object, entries ownership.Entries) {
	var generic any
	if metadata := genericMetadata(obj); metadata != nil && len(entries) > 0 && recode(&entries, &generic) {
		metadata["managedFields"] = generic
	} else {
		obj.SetManagedFields(entries)
	}
}

func recode[From, To any](from *From, to *To) bool {
	data, err := ownersCodec.Append(make([]byte, 0, 2048), from)
	return err == nil && ownersCodec.Decode(data, to)
}

// textOfLive is textWithoutOwners for the stored object, which a patch and its tracking both need.
func (req *Request) textOfLive(old Object) (text string, err error) {
	if req.live != old {
		if text, err = textWithoutOwners(old); err != nil {
			return "", err
		}
		req.live, req.liveText = old, text
	}
	return req.liveText, nil
}

// textWithoutOwners returns the JSON of an object as if it had no managedFields. Nobody else may be reading the object.
func textWithoutOwners(obj Object) (string, error) {
	if metadata := genericMetadata(obj); metadata == nil {
		defer obj.SetManagedFields(obj.GetManagedFields())
		obj.SetManagedFields(nil)
	} else if owners, found := metadata["managedFields"]; found {
		defer func() { metadata["managedFields"] = owners }()
		delete(metadata, "managedFields")
	}
	return apilevel.JSONText(obj)
}
