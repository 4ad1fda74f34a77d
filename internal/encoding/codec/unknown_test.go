package codec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// older is the codec of a release that lacks a few fields.
var older = New(Options{NullDevices: true, Knows: func(_ reflect.Type, field string) bool {
	return field != "SchedulingGroup" && field != "UserAnnotations" && field != "IntValues"
}})

func TestHideUnknown(t *testing.T) {
	pod, slice := reflect.TypeFor[corev1.Pod](), reflect.TypeFor[resourcev1.ResourceSlice]()
	for _, c := range []struct {
		in   reflect.Type
		want string
	}{
		{pod, `{"spec": {"priority":1, "x":[true,{"a":"}\""}], "~unknown~schedulingGroup" : {"a":1}, "nodeName":"n"}}`},
		{pod, `{"spec":{"~unknown~\u0073chedulingGroup":null,"~unknown~schedulingGroup":2}}`},
		{pod, `{"schedulingGroup":1,"metadata":{"labels":{"schedulingGroup":"x"}},"spec":{"SchedulingGroup":1}}`},
		{pod, `{"spec":{"volumes":[null,{"projected":{"sources":[{"podCertificate":{"~unknown~userAnnotations":{}}}]}}]}}`},
		{slice, `{"spec":{"devices":[{"attributes":{"ints":{"int":1},"b":{"~unknown~ints":[1]}}}]}}`},
	} {
		body := []byte(Unhide(c.want))
		got := older.HideUnknown(body, c.in)
		if string(got) != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
		if len(got) == len(body) && &got[0] != &body[0] {
			t.Errorf("%s was copied for nothing", body)
		}
	}
}

func FuzzHideUnknown(f *testing.F) {
	whole := `{"spec":{"containers":[{"name":"\\\""},1,[]],"schedulingGroup":{"a":[1]}},"status":}}`
	for i := range whole {
		f.Add([]byte(whole[:i]))
	}
	f.Add(append([]byte(`{"spec":`), bytes.Repeat([]byte("["), 1<<20)...))
	f.Fuzz(func(t *testing.T, body []byte) {
		hidden := older.HideUnknown(body, reflect.TypeFor[corev1.Pod]())
		if json.Valid(hidden) != json.Valid(body) || Unhide(string(hidden)) != Unhide(string(body)) {
			t.Errorf("%q became %q", body, hidden)
		}
	})
}

func TestStripUnknown(t *testing.T) {
	with := func(attribute resourcev1.DeviceAttribute) *resourcev1.ResourceSlice {
		return &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{Devices: []resourcev1.Device{
			{Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"a": attribute}},
		}}}
	}
	got := with(resourcev1.DeviceAttribute{BoolValue: ptr.To(true), IntValues: []int64{1}})
	older.StripUnknown(got)
	if !reflect.DeepEqual(got, with(resourcev1.DeviceAttribute{BoolValue: ptr.To(true)})) {
		t.Errorf("got %v", got)
	}
}
