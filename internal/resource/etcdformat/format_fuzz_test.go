package etcdformat

import (
	"bytes"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/level"
)

// Anyone may have written to etcd. What is read from it, and written back, is read the same again.
func FuzzValue(f *testing.F) {
	service, _ := (&corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 1}}}}).Marshal()
	scaler, _ := (&autoscalingv1.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
		"autoscaling.alpha.kubernetes.io/metrics": `[{"type":"Pods","pods":{"metricName":"a"}},{"type":"Object"}]`,
	}}}).Marshal()
	f.Add("services/specs/a/b", codec.AppendEnvelope(nil, corev1.SchemeGroupVersion.WithKind("Service"), service))
	f.Add("horizontalpodautoscalers/a/b", codec.AppendEnvelope(nil, autoscalingv1.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"), scaler))
	f.Add("pods/a/b", []byte(`{"kind":"Pod","apiVersion":"v1","spec":{"containers":[{"image":"a"}],"volumes":[{}]}}`))
	f.Add("a.test/widgets/b", []byte(`{"metadata":{"labels":{"a":"b"}},"size":1}`))
	f.Add("apiextensions.k8s.io/customresourcedefinitions/a", []byte(
		`{"kind":"CustomResourceDefinition","apiVersion":"apiextensions.k8s.io/v1beta1","spec":{"version":"v1","validation":{"openAPIV3Schema":{}}}}`))
	format := New(level.Level{}, apis.Resources(core.Config{}, core.Deps{}))
	f.Fuzz(func(t *testing.T, path string, value []byte) {
		collection, key, known := format.Locate(path)
		if !known {
			return
		}
		if collection+"/"+key != path {
			t.Fatalf("%q is split into %q and %q", path, collection, key)
		}
		var readings [3][]byte
		for i := range readings {
			var err error
			if readings[i], _, err = format.Read(t.Context(), collection, path, value); err != nil && i == 0 {
				return
			}
			if err == nil {
				value, _, err = format.Write(t.Context(), collection, path, readings[i])
			}
			if err != nil {
				t.Fatalf("%q was read, and then: %v", readings[0], err)
			}
		}
		// The first writing may normalize, as it does a number or an older version.
		if !bytes.Equal(readings[1], readings[2]) {
			t.Errorf("%q became %q", readings[1], readings[2])
		}
	})
}
