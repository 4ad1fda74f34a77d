package level

import (
	"reflect"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func TestDropGatedKeepsWhatOldUses(t *testing.T) {
	from := &corev1.EnvVarSource{FileKeyRef: &corev1.FileKeySelector{}}
	containers := []corev1.Container{{Env: []corev1.EnvVar{{ValueFrom: from}}}}
	pod := &corev1.Pod{Spec: corev1.PodSpec{HostnameOverride: ptr.To("new"), Containers: containers}}
	old := &corev1.Pod{Spec: corev1.PodSpec{HostnameOverride: ptr.To("old")}}
	Level{}.DropGated(pod, old)
	if pod.Spec.HostnameOverride == nil || old.Spec.HostnameOverride == nil || from.FileKeyRef != nil {
		t.Errorf("after an update: %v", pod.Spec)
	}
	Level{}.DropGated(pod, nil)
	if pod.Spec.HostnameOverride != nil {
		t.Error("a new object kept a gated field")
	}
}

func TestGatedFieldsExist(t *testing.T) {
	for _, entry := range gatedFields() {
		if field, found := entry.in.FieldByName(entry.name); !found || len(field.Index) > 1 {
			t.Errorf("%v has no field %s of its own", entry.in, entry.name)
		}
	}
}

func TestGatedFieldsHaveGates(t *testing.T) {
	for _, entry := range gatedFields() {
		if _, found := gates()[entry.gate]; !found {
			t.Errorf("%v.%s has the unknown gate %s", entry.in, entry.name, entry.gate)
		}
	}
}

func TestDropGatedFollowsTheLevel(t *testing.T) {
	for release, kept := range map[Release]bool{34: false, 35: true} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{HostnameOverride: ptr.To("a")}}
		At(release).DropGated(pod, nil)
		if got := pod.Spec.HostnameOverride != nil; got != kept {
			t.Errorf("at %s, kept is %v", release, got)
		}
	}
}

func TestKnownFieldsAreAnAllowList(t *testing.T) {
	type own struct{ Anything string }
	spec := reflect.TypeFor[corev1.PodSpec]()
	for _, c := range []struct {
		release Release
		in      reflect.Type
		field   string
		want    bool
	}{
		{34, spec, "HostnameOverride", true},
		{35, spec, "SchedulingGroup", false},
		{36, spec, "SchedulingGroup", true},
		{Latest(), spec, "AddedByAnImportersNewerLibrary", false},
		{34, reflect.TypeFor[own](), "Anything", true},
		{34, reflect.TypeFor[admissionv1.Mutation](), "PatchType", true},
		{34, reflect.TypeFor[admissionv1.Mutation](), "AddedByAnImportersNewerLibrary", false},
	} {
		if got := c.release.Knows(c.in, c.field); got != c.want {
			t.Errorf("%s knows %v.%s: %v", c.release, c.in, c.field, got)
		}
	}
}

func TestSpan(t *testing.T) {
	for span, want := range map[Span][]Release{
		{}:                            {34, 35, 36, 37},
		{Since: 36}:                   {36, 37},
		{Since: 35, Until: 36}:        {35, 36},
		{Until: 36, Gate: "EnvFiles"}: {35, 36},
	} {
		got := slices.DeleteFunc([]Release{34, 35, 36, 37}, func(r Release) bool { return !At(r).Has(span) })
		if !slices.Equal(got, want) {
			t.Errorf("%+v has %v, want %v", span, got, want)
		}
	}
}
