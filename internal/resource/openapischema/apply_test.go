package openapischema

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/level"
)

func TestEveryKindHasAnApplySchema(t *testing.T) {
	for line := range strings.Lines(string(generatedKinds)) {
		key, name, _ := strings.Cut(line, "\t")
		if strings.TrimSpace(name) == "" {
			continue // the kind is gone in this release
		}
		kind, minor, _ := strings.Cut(key, " ")
		release, err := level.ParseRelease("1." + minor)
		if err != nil {
			t.Fatal(err)
		}
		parts := strings.Split(kind, "/")
		types, ref, found := ApplySchema(release, schema.GroupVersionKind{Group: parts[0], Version: parts[1], Kind: parts[2]})
		if !found {
			t.Fatalf("%s has no schema", key)
		}
		if atom, _ := types.Resolve(ref); atom.Map == nil || len(atom.Map.Fields) == 0 {
			t.Errorf("%s has no fields", key)
		}
	}
}

func TestTypeConverter(t *testing.T) {
	service := &corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		Spec:     corev1.ServiceSpec{Selector: map[string]string{"a": "b"}, Ports: []corev1.ServicePort{{Port: 80}}},
	}
	value, err := TypeConverter(level.Default).ObjectToTyped(service)
	if err != nil {
		t.Fatal(err)
	}
	fields, err := value.ToFieldSet()
	if err != nil {
		t.Fatal(err)
	}
	// The key has its default, and the selector is atomic.
	got := fields.String()
	if !strings.Contains(got, `.spec.ports[port=80,protocol="TCP"].port`) || strings.Contains(got, ".spec.selector.a") {
		t.Errorf("fields:\n%s", got)
	}
	service.APIVersion = "v2"
	if _, err := TypeConverter(level.Default).ObjectToTyped(service); err == nil || !strings.Contains(err.Error(), "no corresponding type") {
		t.Errorf("an unknown version: %v", err)
	}
}

func BenchmarkLoadPodSchema(b *testing.B) {
	for b.Loop() {
		loadedKinds.Clear()
		loadedTypes.Clear()
		ApplySchema(level.Default, corev1.SchemeGroupVersion.WithKind("Pod"))
	}
}

func TestEveryReferenceOfAKindResolves(t *testing.T) {
	for _, release := range level.Releases() {
		set := NewSet(release)
		for line := range strings.Lines(string(generatedKinds)) {
			_, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
			set.Include(name)
		}
		if len(set.Texts) < 500 {
			t.Fatalf("%s has only %d schemas", release, len(set.Texts))
		}
		for name, text := range set.Texts {
			for _, after := range strings.Split(text, RefPrefix)[1:] {
				used, _, _ := strings.Cut(after, `"`)
				if set.Texts[used] == "" {
					t.Errorf("in %s, %s refers to %s, which has no schema: add its package to tools/schemagen", release, name, used)
				}
			}
		}
	}
}
