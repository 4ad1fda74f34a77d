package codec

import (
	"encoding/json"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	strictjson "sigs.k8s.io/json"
)

// A field that the release lacks is as unknown in JSON, where it is hidden, as in protobuf, where it is stripped.
func FuzzHidingEqualsStripping(f *testing.F) {
	f.Add([]byte(`{"spec":{"schedulingGroup":{},"hostname":"schedulingGroup"}}`))
	f.Add([]byte(` { "spec" : { "containers" : [ null , { "name" : "\"" } ] , "scheduling\u0047roup" : { } } , "spec" : null } `))
	f.Add([]byte(`{"metadata":{"labels":{"spec":"a"}},"x":[1e3,true],"spec":{"priority":1 ,"schedulingGroup":{}}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var stripped, hidden corev1.Pod
		if strictjson.UnmarshalCaseSensitivePreserveInts(body, &stripped) != nil {
			return
		}
		older.StripUnknown(&stripped)
		err := strictjson.UnmarshalCaseSensitivePreserveInts(older.HideUnknown(body, reflect.TypeFor[corev1.Pod]()), &hidden)
		if err != nil || !reflect.DeepEqual(stripped, hidden) {
			got, _ := json.Marshal(hidden)
			t.Errorf("%s was read as %s (%v)", body, got, err)
		}
	})
}
