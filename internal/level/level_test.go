package level

import (
	"testing"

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
