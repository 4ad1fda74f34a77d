package fastjson

import (
	"bytes"
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/keelson/keelson/internal/testutil/sample"
)

func TestCompareAgreesWithTheLibrary(t *testing.T) {
	var c Codec
	d, verdicts := sample.New(1, 100, 0.7), map[bool]int{}
	for i := range 600 {
		kind := []reflect.Type{reflect.TypeFor[corev1.Pod](), reflect.TypeFor[appsv1.StatefulSet]()}[i%2]
		content := randomContent(t, d, kind)
		a, b := storedAs(t, kind, content), storedAs(t, kind, d.Blend(content, randomContent(t, d, kind), 150))
		if i%3 == 0 {
			b.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NotStored"))
		}
		sectionsA, _ := c.SectionsOf(a)
		sectionsB, _ := c.SectionsOf(b)
		got, known := sectionsA.Compare(sectionsB)
		if !known {
			continue
		}
		verdicts[got]++
		dataA, _ := a.Marshal()
		dataB, _ := b.Marshal()
		if want := bytes.Equal(dataA, dataB) || equality.Semantic.DeepEqual(a, b); got != want {
			t.Fatalf("equal is %v for\n%v\n%v", got, a, b)
		}
	}
	if verdicts[true] < 50 || verdicts[false] < 50 {
		t.Errorf("too few were known: %v", verdicts)
	}
}
