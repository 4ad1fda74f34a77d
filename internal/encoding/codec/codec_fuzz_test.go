package codec

import (
	"bytes"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

func FuzzStoredProtobuf(f *testing.F) {
	for _, meta := range []metav1.ObjectMeta{
		{}, {Name: "a", ResourceVersion: "9", DeletionTimestamp: &metav1.Time{}}, {OwnerReferences: []metav1.OwnerReference{{}}, Finalizers: []string{"f"}},
	} {
		seed, _ := (&corev1.ConfigMap{ObjectMeta: meta}).Marshal()
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		HasOwners(data) // which must not panic
		var c corev1.ConfigMap
		if c.Unmarshal(data) != nil {
			return
		}
		stored, _ := c.Marshal()
		if HasOwners(stored) != (len(c.OwnerReferences) > 0) || HasDeletionTimestamp(stored) != (c.DeletionTimestamp != nil) {
			t.Errorf("%q is misread", stored)
		}
		c.ResourceVersion = "300"
		want, _ := c.Marshal()
		if got, err := Stamp(stored, 300); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	})
}

// Whatever body is accepted can be stored.
func FuzzDecode(f *testing.F) {
	pod, _ := (&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a"}}}}).Marshal()
	f.Add(AppendEnvelope(nil, corev1.SchemeGroupVersion.WithKind("Pod"), pod))
	f.Add([]byte(`{"kind":"Pod","apiVersion":"v1","metadata":{"name":"a","name":"b"},"spec":{"schedulingGroup":{}}}`))
	f.Add([]byte("kind: Pod\nmetadata: {labels: &l {a: b}, annotations: *l}\nspec: {overhead: {cpu: 1e3}}\n"))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, format := range []Format{JSON, YAML, Protobuf} {
			for _, into := range []runtime.Object{&corev1.Pod{}, &unstructured.Unstructured{}} {
				_, err := Decode(format, body, into)
				if message, typed := into.(Message); err == nil && typed {
					stored, err := message.Marshal()
					if err == nil {
						_, err = Stamp(stored, 1)
					}
					if err != nil {
						t.Errorf("%q as %s cannot be stored: %v", body, format, err)
					}
				}
			}
		}
	})
}

func FuzzYAMLStaysSmall(f *testing.F) {
	long := strings.Repeat("x", 10<<10)
	f.Add([]byte("a: &a [b, *a]"))
	f.Add([]byte("a: &a {b: c}\nd: {<<: *a}\n&k e: *k"))
	f.Add([]byte("a: &a " + long + "\nb: &b [" + strings.Repeat("*a,", 100) + "]\nc: [" + strings.Repeat("*b,", 30) + "]"))
	f.Fuzz(func(t *testing.T, document []byte) {
		const longestEscape = len(`\u003c`)
		if converted, _, _ := YAMLToJSON(document); len(converted) > longestEscape*(len(document)+maxAliasedBytes) {
			t.Errorf("%d bytes became %d", len(document), len(converted))
		}
	})
}
