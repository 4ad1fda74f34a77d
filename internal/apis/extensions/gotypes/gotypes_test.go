package gotypes

import (
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type Policy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Status            int64 `json:"status"`
	Spec              int64 `json:"spec"`
}

func (p *Policy) DeepCopyObject() runtime.Object {
	copied := *p
	p.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

// Untagged lacks the JSON name of its metadata.
type Untagged struct {
	metav1.TypeMeta
	metav1.ObjectMeta
}

func (u *Untagged) DeepCopyObject() runtime.Object { return new(*u) }

func declare[T resource.Object](group, version string) (resource.Kind[T], error) {
	names := Names[T](resource.Names{GroupVersion: schema.GroupVersion{Group: group, Version: version}})
	return Kind(names, nil, func(validation.Field, T, T) {})
}

func policies(t *testing.T) resource.Kind[*Policy] {
	kind, err := declare[*Policy]("a.test", "v1")
	if err != nil {
		t.Fatal(err)
	}
	return kind
}

func TestNamesComeFromTheType(t *testing.T) {
	if names := policies(t).Names; names.Kind != "Policy" || names.Plural != "policies" {
		t.Errorf("got %s and %s", names.Kind, names.Plural)
	}
}

func TestBadDeclarations(t *testing.T) {
	_, noDomain := declare[*Policy]("a", "v1")
	_, badVersion := declare[*Policy]("a.test", "V1")
	_, untagged := declare[*Untagged]("a.test", "v1")
	for want, err := range map[string]error{
		"the group must be a domain": noDomain, "the version and the plural": badVersion, `with the tag json:"metadata"`: untagged,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestWhatEachWriteMayChange(t *testing.T) {
	kind := policies(t)
	labelled := metav1.ObjectMeta{Labels: map[string]string{"a": "b"}}
	for _, c := range []struct {
		name    string
		prepare func(req *resource.Request, obj, old *Policy)
		want    Policy
	}{
		{"a create has no status", func(req *resource.Request, obj, _ *Policy) { kind.PrepareCreate(req, obj) }, Policy{ObjectMeta: labelled, Spec: 2}},
		{"an update keeps the status", kind.PrepareUpdate, Policy{ObjectMeta: labelled, Spec: 2, Status: 1}},
		{"an update of status keeps the rest", kind.Subresources[0].Prepare, Policy{Spec: 1, Status: 2}},
	} {
		got := Policy{ObjectMeta: labelled, Spec: 2, Status: 2}
		c.prepare(nil, &got, &Policy{Spec: 1, Status: 1})
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got labels %v, spec %d and status %d", c.name, got.Labels, got.Spec, got.Status)
		}
	}
	if kind.Generation(&Policy{ObjectMeta: labelled}, &Policy{}) || !kind.Generation(&Policy{Spec: 1}, &Policy{}) {
		t.Error("the generation must follow the spec, and not the metadata")
	}
}

func TestStoredJSONHasSortedKeysExactNumbersAndNoKind(t *testing.T) {
	got, err := encoding[*Policy]().Encode(t.Context(), &Policy{TypeMeta: metav1.TypeMeta{APIVersion: "a.test/v1", Kind: "Policy"}, Spec: 1<<53 + 1})
	if want := `{"spec":9007199254740993,"status":0}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
