package codec

import (
	"bytes"
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/randfill"
)

func TestStampEqualsEncodingAnew(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.4).NumElements(0, 3)
	for range 300 {
		var c corev1.ConfigMap
		filler.Fill(&c)
		c.ManagedFields = nil // random ones are not JSON
		encodings := map[string]func() ([]byte, error){"protobuf": c.Marshal, "JSON": func() ([]byte, error) { return sortedJSON(&c) }}
		for name, encode := range encodings {
			for revision, text := range map[int64]string{0: "", 7: "7", 8: "8", 1234567890123: "1234567890123"} {
				before, _ := encode()
				c.ResourceVersion = text
				want, _ := encode()
				if got, err := Stamp(before, revision); err != nil || !bytes.Equal(got, want) {
					t.Fatalf("%s stamped with %d is %q (%v), want %q", name, revision, got, err, want)
				}
				if got, err := Restamp(before, revision); err != nil || !bytes.Equal(got, want) {
					t.Fatalf("%s restamped with %d is %q (%v), want %q", name, revision, got, err, want)
				}
			}
		}
	}
}

func sortedJSON(c *corev1.ConfigMap) ([]byte, error) {
	data, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	var generic map[string]any
	if err := json.Unmarshal(data, &generic); err != nil {
		return nil, err
	}
	return json.Marshal(generic)
}

func FuzzStamp(f *testing.F) {
	for _, seed := range []string{
		`{"metadata":{}}`, `{"a":{"metadata":{"resourceVersion":"1"}},"metadata":{"name":"x\\\"","uid":"u"}}`,
		`{"metadata":`, `{"metadata":{"a`, `{"`, `{"metadata":[]}`, "\x0a\x02\x32\x00", "\x0a\x7f", "",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Stamp(data, 5) // which must not panic
		_, _ = Restamp(bytes.Clone(data), 5)
		if edited := EditFields(data, 1, func(value []byte) []byte { return value }); len(edited) > len(data) {
			t.Fatalf("an edit that changes nothing turns %q into %q", data, edited)
		}
		var obj unstructured.Unstructured
		if json.Unmarshal(data, &obj.Object) != nil {
			return
		}
		meta, hasMeta := obj.Object["metadata"].(map[string]any)
		for key := range meta {
			if escaped, _ := json.Marshal(key); len(escaped) != len(key)+2 {
				return // the metadata's keys are field names
			}
		}
		stored, _ := json.Marshal(obj.Object)
		got, err := Stamp(stored, 5)
		obj.SetResourceVersion("5")
		if (err == nil) != hasMeta {
			t.Fatalf("stamping %s gave %v", stored, err)
		}
		if want, _ := json.Marshal(obj.Object); hasMeta && !bytes.Equal(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func FuzzEnvelope(f *testing.F) {
	f.Add("ConfigMap", []byte("\x0a\x00"))
	f.Fuzz(func(t *testing.T, kind string, raw []byte) {
		meta, got, err := OpenEnvelope(AppendEnvelope(nil, corev1.SchemeGroupVersion.WithKind(kind), raw))
		if err != nil || meta.Kind != kind || meta.APIVersion != "v1" || !bytes.Equal(got, raw) {
			t.Errorf("got %+v and %q (%v)", meta, got, err)
		}
	})
}
