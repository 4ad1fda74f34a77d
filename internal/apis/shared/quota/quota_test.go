package quota_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	amounts "k8s.io/apiserver/pkg/quota/v1"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/apis/shared/quota"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

func TestTally(t *testing.T) {
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	memory, err := mvcc.Open(mvcc.Options{})
	must(nil, err)
	t.Cleanup(func() { must(nil, memory.Close()) })
	reg := registry.New(registry.Config{Store: memory, Now: time.Now, Resources: apis.Resources(core.Config{}, core.Deps{})})

	meta, amount := metav1.ObjectMeta{Namespace: "a", GenerateName: "x"}, apiresource.MustParse
	must(client.For[*corev1.Secret](reg).Create(t.Context(), &corev1.Secret{ObjectMeta: meta}))
	for _, requests := range []corev1.ResourceList{nil, {"cpu": amount("100m")}, {"cpu": amount("1")}} {
		containers := []corev1.Container{{Name: "c", Image: "i", Resources: corev1.ResourceRequirements{Requests: requests}}}
		must(client.For[*corev1.Pod](reg).Create(t.Context(), &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{Containers: containers}}))
	}
	for _, want := range []corev1.ResourceQuotaSpec{
		{Hard: corev1.ResourceList{"pods": amount("3"), "requests.cpu": amount("1100m"), "secrets": amount("1"), "count/jobs.batch": amount("0")}},
		{Hard: corev1.ResourceList{"pods": amount("1")}, Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeBestEffort}},
	} {
		q := &corev1.ResourceQuota{ObjectMeta: meta, Spec: want}
		resources := quota.Resources(reg, q)
		tally := quota.NewTally[string](reg, q, resources)
		// Counting an object again must not count it twice.
		for range 2 {
			for collection, r := range resources {
				for _, entry := range client.Of[resource.Object](reg, r).Entries("a", nil) {
					must(tally.Set(t.Context(), collection+"/"+entry.Key, r, entry, reg.Now()))
				}
			}
		}
		if used := tally.Used(); !amounts.Equals(used, want.Hard) {
			t.Errorf("got %v, want %v", used, want.Hard)
		}
	}
}
