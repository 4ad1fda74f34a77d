package validation

import (
	"math/rand/v2"
	"strings"
	"testing"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// mostly returns the usual value, and now and then one of the others.
func mostly[T any](dice *rand.Rand, usual T, others ...T) T {
	if dice.IntN(15) > 0 {
		return usual
	}
	return others[dice.IntN(len(others))]
}

func randomMeta(dice *rand.Rand) *metav1.ObjectMeta {
	text := func(usual string) string {
		return mostly(dice, usual, "", "b", "-", "a-", "a--", "a.-", "A", "a/b", "a/b/c", "a/", "\n", "é", "Event", strings.Repeat("a", 257))
	}
	meta := &metav1.ObjectMeta{
		Name: text("a"), GenerateName: text("a-"), Namespace: text("a"), UID: types.UID(text("a")), ResourceVersion: text("1"),
		Generation: mostly[int64](dice, 1, -1, 0, 2), CreationTimestamp: mostly(dice, metav1.Unix(1, 0), metav1.Unix(2, 0), metav1.Time{}),
		DeletionTimestamp: mostly(dice, nil, new(metav1.Unix(1, 0))), DeletionGracePeriodSeconds: mostly(dice, nil, new(int64(1))),
		Labels: map[string]string{text("a"): text("a")}, Annotations: map[string]string{text("a"): "a"},
	}
	for range dice.IntN(3) {
		meta.Finalizers = append(meta.Finalizers, mostly(dice, text("a/b"), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents))
		meta.OwnerReferences = append(meta.OwnerReferences, metav1.OwnerReference{
			APIVersion: text("v1"), Kind: text("K"), Name: text("a"), UID: types.UID(text("a")), Controller: new(dice.IntN(3) == 0),
		})
		meta.ManagedFields = append(meta.ManagedFields, metav1.ManagedFieldsEntry{
			Manager: text("a"), Operation: metav1.ManagedFieldsOperationType(text("Apply")), FieldsType: text("FieldsV1"), Subresource: text(""),
		})
	}
	return meta
}

func TestPlainMetaPassesOnlyWhatTheLibraryDoes(t *testing.T) {
	dice, created, updated := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range 30000 {
		meta, old, scope := randomMeta(dice), randomMeta(dice), mostly(dice, Namespaced, ClusterScoped)
		if isPlainMeta(meta, scope, SubdomainName) {
			created++
			if errs := apivalidation.ValidateObjectMetaAccessor(meta, bool(scope), apivalidation.NameIsDNSSubdomain, nil); len(errs) > 0 {
				t.Fatalf("%v passes, and the library says %v", meta, errs)
			}
		}
		if isPlainMetaUpdate(meta, old) {
			updated++
			if errs := apivalidation.ValidateObjectMetaAccessorUpdate(meta, old, nil); len(errs) > 0 {
				t.Fatalf("%v passes after %v, and the library says %v", meta, old, errs)
			}
		}
	}
	if created < 3000 || updated < 3000 {
		t.Errorf("only %d objects and %d updates passed", created, updated)
	}
}
