package apilevel

import (
	"encoding/json"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// MarshalJSON encodes obj with the JSON tags that its fields have at the API level.
// One has changed since: a ResourceSlice without devices says so with a null.
func MarshalJSON(obj runtime.Object) ([]byte, error) {
	slice, ok := obj.(*resourcev1.ResourceSlice)
	if !ok || len(slice.Spec.Devices) > 0 {
		return json.Marshal(obj)
	}
	type spec struct {
		resourcev1.ResourceSliceSpec
		Devices []resourcev1.Device `json:"devices"`
	}
	return json.Marshal(struct {
		*resourcev1.ResourceSlice
		Spec spec `json:"spec"`
	}{slice, spec{ResourceSliceSpec: slice.Spec}})
}
