package resource

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

func define[T Object](group, version, kind, plural string, dynamic *Dynamic) *Resource {
	return Define(Kind[T]{
		Names:        Names{GroupVersion: schema.GroupVersion{Group: group, Version: version}, Kind: kind, Plural: plural},
		Subresources: []Subresource[T]{{Name: "status"}}, Scale: &Scale[T]{}, Dynamic: dynamic,
	})
}

func TestDefineFillsInTheDefaults(t *testing.T) {
	pods := define[*corev1.Pod]("", "v1", "Pod", "pods", nil)
	if pods.Singular != "pod" || pods.ListKind != "PodList" || pods.Storage.Collection != "pods" || !pods.Allows(Watch) {
		t.Errorf("got %+v", pods.Names)
	}
	status, scale := pods.Sub("status"), pods.Sub("scale")
	if status.Main() != pods || status.Path() != "pods/status" || status.Allows(Delete) || scale.Body.Kind != "Scale" || scale.ReplicasPath() != ".spec.replicas" {
		t.Errorf("the subresources are %+v and %+v", status, scale)
	}
}

func TestASetKeepsTheOrderOfPreference(t *testing.T) {
	set := NewSet([]*Resource{
		define[*corev1.Pod]("b", "v2", "Z", "zs", nil), define[*corev1.Pod]("a", "v1", "Y", "ys", nil),
		define[*corev1.Pod]("b", "v1", "Z", "zs", nil), define[*corev1.Pod]("b", "v2", "X", "xs", nil),
	})
	var got []string
	for _, r := range set.Resources() {
		got = append(got, r.GroupVersion.String()+"/"+r.Plural)
	}
	if want := []string{"b/v2/xs", "b/v2/zs", "b/v1/zs", "a/v1/ys"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if set.Version(schema.GroupVersion{Group: "a", Version: "v2"}).Resource("ys") != nil {
		t.Error("a version that is not served has a resource")
	}
}

func TestCustomResourcesDiffer(t *testing.T) {
	builtIn := define[*corev1.Pod]("", "v1", "Pod", "pods", nil)
	custom := define[*unstructured.Unstructured]("a.test", "v1", "Widget", "widgets", &Dynamic{Advertised: []Verb{Delete, Get}})
	for name, differs := range map[string]func(*Resource) bool{
		"they have no routes":                          func(r *Resource) bool { return !r.Sub("scale").HasRoutes() },
		"they take no strategic patch":                 func(r *Resource) bool { return !slices.Contains(r.PatchTypes(), types.StrategicMergePatchType) },
		"their verbs are in another order":             func(r *Resource) bool { return r.DiscoveryVerbs()[0] == Delete },
		"their kind is whole in discovery":             func(r *Resource) bool { return r.AggregatedResponseKind().Version == "v1" },
		"their scale has the parent's kind in OpenAPI": func(r *Resource) bool { return r.Sub("scale").OpenAPIStyle().OperationKind == r.Body },
		"a Scale has no rules of its own":              func(r *Resource) bool { return !r.Sub("scale").ValidatesScale() },
		"their list items name their kind":             (*Resource).ItemsNameTheirKind,
		"they can be removed":                          (*Resource).Removable,
	} {
		if !differs(custom) || differs(builtIn) {
			t.Errorf("%s: true of a custom resource: %t, and of a built-in one: %t", name, differs(custom), differs(builtIn))
		}
	}
}
