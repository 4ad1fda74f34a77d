package resource

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/resource"
)

// fill sets every field of the API's own types, so that one which a conversion misses shows.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() && v.Type() != reflect.TypeFor[metav1.ManagedFieldsEntry]() {
				fill(v.Field(i))
			}
		}
	case reflect.String:
		v.SetString("a")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int64:
		v.SetInt(1)
	}
}

func survives[T, Other resource.Object](t *testing.T) {
	t.Helper()
	var obj T
	fill(reflect.ValueOf(&obj).Elem())
	if diff := cmp.Diff(obj, convert[T](convert[Other](obj))); diff != "" {
		t.Errorf("%T lost fields:\n%s", obj, diff)
	}
}

func survivesBothWays[A, B resource.Object](t *testing.T) {
	t.Helper()
	survives[A, B](t)
	survives[B, A](t)
}

func TestConversionKeepsEveryField(t *testing.T) {
	survivesBothWays[*resourcev1.DeviceClass, *resourcev1beta1.DeviceClass](t)
	survivesBothWays[*resourcev1.ResourceClaim, *resourcev1beta1.ResourceClaim](t)
	survivesBothWays[*resourcev1.ResourceClaimTemplate, *resourcev1beta1.ResourceClaimTemplate](t)
	survivesBothWays[*resourcev1.ResourceSlice, *resourcev1beta1.ResourceSlice](t)
}
