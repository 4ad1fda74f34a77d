package resource

import (
	"reflect"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"

	"github.com/keelson/keelson/internal/resource"
)

// convert turns an object of v1 into one of v1beta1, or the reverse. It keeps the TypeMeta, and may share memory with from.
// The two versions name their fields alike, so these are copied by name. moveNested has the exceptions.
func convert[To, From resource.Object](from From) To {
	var to To
	copyValue(reflect.ValueOf(&to).Elem(), reflect.ValueOf(from))
	return to
}

// convertInto is convert that replaces the content of an object.
func convertInto(to, from resource.Object) {
	target := reflect.ValueOf(to).Elem()
	target.SetZero()
	copyValue(target, reflect.ValueOf(from).Elem())
}

// copyValue fills to, which is zero. It keeps an empty list apart from none.
func copyValue(to, from reflect.Value) {
	switch {
	case to.Type() == from.Type():
		to.Set(from)
	case from.Kind() != reflect.Struct && from.IsZero():
	case to.Kind() == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		copyValue(to.Elem(), reflect.Indirect(from))
	case from.Kind() == reflect.Pointer: // a slice's nodeName and allNodes are plain values in v1beta1
		copyValue(to, from.Elem())
	case to.Kind() == reflect.Slice:
		to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
		for i := range from.Len() {
			copyValue(to.Index(i), from.Index(i))
		}
	case to.Kind() == reflect.Map:
		to.Set(reflect.MakeMapWithSize(to.Type(), from.Len()))
		for key, value := range from.Seq2() {
			copied := reflect.New(to.Type().Elem()).Elem()
			copyValue(copied, value)
			to.SetMapIndex(key.Convert(to.Type().Key()), copied)
		}
	case to.Kind() == reflect.Struct:
		copyFields(to, from)
		moveNested(to, from)
	default:
		to.Set(from.Convert(to.Type()))
	}
}

func copyFields(to, from reflect.Value) {
	for i := range to.NumField() {
		if value := from.FieldByName(to.Type().Field(i).Name); value.IsValid() {
			copyValue(to.Field(i), value)
		}
	}
}

// moveNested copies the fields that one version has in a nested struct: a device's under basic in
// v1beta1, and a request's under exactly in v1.
func moveNested(to, from reflect.Value) {
	switch target := to.Addr().Interface().(type) {
	case *resourcev1beta1.Device:
		target.Basic = &resourcev1beta1.BasicDevice{}
		copyFields(reflect.ValueOf(target.Basic).Elem(), from)
	case *resourcev1.Device:
		if basic := from.FieldByName("Basic"); !basic.IsNil() {
			copyFields(to, basic.Elem())
		}
	case *resourcev1beta1.DeviceRequest:
		if exactly := from.FieldByName("Exactly"); !exactly.IsNil() {
			copyFields(to, exactly.Elem())
		}
	case *resourcev1.DeviceRequest:
		exactly := &resourcev1.ExactDeviceRequest{}
		fields := reflect.ValueOf(exactly).Elem()
		copyFields(fields, from)
		if !fields.IsZero() {
			target.Exactly = exactly
		}
	}
}
