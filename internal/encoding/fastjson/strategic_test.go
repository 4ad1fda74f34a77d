package fastjson

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/testutil/sample"
)

type storable interface {
	runtime.Object
	message
	Marshal() ([]byte, error)
}

// storedAs returns a value's JSON as it would come from the store.
func storedAs(t *testing.T, kind reflect.Type, value any) storable {
	obj, stored := reflect.New(kind).Interface().(storable), reflect.New(kind).Interface().(storable)
	data, _ := json.Marshal(value)
	_ = json.Unmarshal(data, obj) // a blend may have parts that do not fit, and any value will do
	data, err := obj.Marshal()
	if err != nil || stored.Unmarshal(data) != nil {
		t.Fatalf("%v does not come back from protobuf", obj)
	}
	return stored
}

func randomContent(t *testing.T, d sample.Dice, kind reflect.Type) map[string]any {
	obj := reflect.New(kind).Interface()
	d.Fill(obj)
	content, err := sample.Content(obj)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func patchByLibrary(old storable, patch []byte) (any, error) {
	document, err := runtime.DefaultUnstructuredConverter.ToUnstructured(old)
	if err != nil {
		return nil, err
	}
	changes := map[string]any{}
	strictErrors, err := strictjson.UnmarshalStrict(patch, &changes)
	if len(strictErrors) > 0 {
		return nil, strictErrors[0]
	}
	if err == nil {
		document, err = strategicpatch.StrategicMergeMapPatch(document, changes, old)
	}
	if err != nil {
		return nil, err
	}
	obj := reflect.New(reflect.TypeOf(old).Elem()).Interface()
	return obj, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(document, obj, true)
}

// patchesAlike fails unless Patch gives up, or makes of one section what the library does.
func patchesAlike(t *testing.T, c *Codec, old storable, section string, patch []byte) (taken bool) {
	t.Helper()
	got := old.DeepCopyObject()
	if !c.Patch(patch, got) {
		return false
	}
	want, err := patchByLibrary(old, patch)
	part := func(obj any) any { return reflect.ValueOf(obj).Elem().FieldByName(section).Interface() }
	if err != nil || !reflect.DeepEqual(part(got), part(want)) {
		text := func(obj any) []byte { data, _ := json.Marshal(obj); return data }
		t.Fatalf("%s on\n%s gives\n%s and not\n%s, %v", patch, text(old), text(got), text(want), err)
	}
	return true
}

func TestPatchEqualsTheLibrary(t *testing.T) {
	var c Codec
	d, taken := sample.New(1, 100, 0.7), 0
	kinds := []reflect.Type{
		reflect.TypeFor[corev1.Pod](), reflect.TypeFor[corev1.Node](), reflect.TypeFor[corev1.Service](),
		reflect.TypeFor[appsv1.Deployment](), reflect.TypeFor[policyv1.PodDisruptionBudget](),
	}
	const runs = 1500
	for i := range runs {
		kind := kinds[i%len(kinds)]
		section := sample.OneOf(d, [2]string{"metadata", "ObjectMeta"}, [2]string{"spec", "Spec"}, [2]string{"status", "Status"})
		first := randomContent(t, d, kind)
		old := storedAs(t, kind, first)
		other := d.Blend(first, randomContent(t, d, kind), 3).(map[string]any)
		patch, _ := json.Marshal(map[string]any{section[0]: other[section[0]]})
		if i%2 == 0 {
			// The patches that clients compute have directives.
			before, _ := json.Marshal(map[string]any{section[0]: first[section[0]]})
			patch, _ = strategicpatch.CreateTwoWayMergePatch(before, patch, old)
		}
		if len(patch) > len("{}") && patchesAlike(t, &c, old, section[1], patch) {
			taken++
		}
	}
	if taken < runs/4 {
		t.Errorf("only %d of %d patches were taken", taken, runs)
	}
}

func TestPatchOrdersListsAsTheLibraryDoes(t *testing.T) {
	var c Codec
	d, taken := sample.New(1, 100, 0.7), 0
	items := func(numbers []int, others map[string]any) []any {
		list := []any{}
		for _, n := range numbers {
			item := map[string]any{"port": n}
			maps.Copy(item, others)
			list = append(list, item)
		}
		return list
	}
	some := func() []int {
		numbers := d.Perm(6)[:d.IntN(7)]
		if d.IntN(20) == 0 {
			numbers = append(numbers, d.IntN(6))
		}
		return numbers
	}
	const runs = 5000
	for range runs {
		old := storedAs(t, reflect.TypeFor[corev1.Service](), map[string]any{"spec": map[string]any{"ports": items(some(), map[string]any{"name": "old"})}})
		order, given, spec := some(), some(), map[string]any{}
		if d.IntN(3) > 0 {
			spec["$setElementOrder/ports"] = items(order, nil)
			if d.IntN(5) > 0 {
				given = slices.DeleteFunc(slices.Clone(order), func(int) bool { return d.IntN(2) == 0 })
			}
		}
		if d.IntN(5) > 0 {
			spec["ports"] = items(given, sample.OneOf(d, map[string]any{"name": nil}, map[string]any{"nodePort": 1}))
		}
		patch, _ := json.Marshal(map[string]any{"spec": spec})
		if patchesAlike(t, &c, old, "Spec", patch) {
			taken++
		}
	}
	if taken < runs/2 {
		t.Errorf("only %d of %d patches were taken", taken, runs)
	}
}

func FuzzPatch(f *testing.F) {
	for _, spec := range []string{
		`{"nodeSelector":{"a":null,"b":"c"},"hostname":null}`, `{"nodeSelector":{"$patch":"replace"}}`, `{"nodeSelector":{"a":"b","a":"c"}}`,
		`{"overhead":{"cpu":1e3}}`, `{"overhead":{"cpu":-0}}`, `{"overhead":{"cpu":2,"memory":null}}`, `{"priority":1.0}`, `{"hostname":"a","hostname":"b"}`,
		`{"containers":[{"name":"a","$patch":"delete"}]}`, `{"containers":[{"name":"b","resources":{"limits":{"cpu":null}}}]}`, `{"containers":[null]}`,
		`{"containers":[{"name":"a","args":[null]}]}`, `{"containers":[{"image":"a"}]}`, `{"containers":[]}`, `{"containers":null}`, `null`,
		`{"$setElementOrder/containers":[{"name":"a","name":"a"}]}`, `{"$setElementOrder/containers":[{"name":"a"}],"containers":null}`,
		`{"$setElementOrder/tolerations":[]}`, `{"affinity":{"$setElementOrder/x":[]}}`, `{"securityContext":{"runAsUser":null}}`, `{"Hostname":null}`,
	} {
		f.Add(spec)
	}
	var c Codec
	old := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: map[string]string{"a": "b"}, Containers: []corev1.Container{{Name: "a", Args: []string{"a"}}}}}
	f.Fuzz(func(t *testing.T, spec string) { patchesAlike(t, &c, old, "Spec", []byte(`{"spec":`+spec+`}`)) })
}
