package apps

import (
	"reflect"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/dump"
	"sigs.k8s.io/randfill"

	"github.com/keelson/keelson/internal/level"
)

// The newest release has all the fields of our Go types, so there the text is the library's.
func TestHashedTextIsThatOfDump(t *testing.T) {
	h := &templateHasher{release: level.Latest()}
	for seed := range int64(50) {
		var template corev1.PodTemplateSpec
		randfill.NewWithSeed(seed).NilChance(0.3).NumElements(0, 2).Funcs(
			func(*metav1.Time, randfill.Continue) {},
			func(*metav1.ManagedFieldsEntry, randfill.Continue) {},
			func(q *apiresource.Quantity, c randfill.Continue) {
				*q = apiresource.MustParse(strconv.Itoa(c.Intn(2000)) + "m")
			},
		).Fill(&template)
		if got, want := string(h.appendValue(nil, reflect.ValueOf(template), true)), dump.ForHash(template); got != want {
			t.Fatalf("with the seed %d, the text is\n%s\nand not\n%s", seed, got, want)
		}
	}
}
