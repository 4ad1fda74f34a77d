package codec

import (
	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Retagged returns a pointer to a struct with obj's content and the JSON tags of the release, and whether
// that is not obj itself. Only one tag differs between releases: see Options.NullDevices.
func (c *Codec) Retagged(obj runtime.Object) (value any, differs bool) {
	if !c.options.NullDevices {
		return obj, false
	}
	switch slice := obj.(type) {
	case *resourcev1.ResourceSlice:
		type spec struct {
			resourcev1.ResourceSliceSpec `json:",inline"`
			Devices                      []resourcev1.Device `json:"devices"`
		}
		if len(slice.Spec.Devices) == 0 {
			return &withSpec[spec]{slice.TypeMeta, slice.ObjectMeta, spec{slice.Spec, slice.Spec.Devices}}, true
		}
	case *resourcev1beta1.ResourceSlice:
		type spec struct {
			resourcev1beta1.ResourceSliceSpec `json:",inline"`
			Devices                           []resourcev1beta1.Device `json:"devices"`
		}
		if len(slice.Spec.Devices) == 0 {
			return &withSpec[spec]{slice.TypeMeta, slice.ObjectMeta, spec{slice.Spec, slice.Spec.Devices}}, true
		}
	}
	return obj, false
}

type withSpec[Spec any] struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            Spec              `json:"spec"`
}

func mayBeRetagged(obj runtime.Object) bool {
	switch obj.(type) {
	case *resourcev1.ResourceSlice, *resourcev1beta1.ResourceSlice:
		return true
	}
	return false
}
