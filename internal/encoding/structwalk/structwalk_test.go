package structwalk

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
)

type Inner struct {
	Secret string `json:"secret,omitempty"`
	Next   *Inner `json:"next"`
}

type outer struct {
	Inner   `json:",inline"`
	Plain   int
	Ignored string           `json:"-"`
	ByName  map[string]Inner `json:"byName"`
}

func TestMembersAreThoseOfTheJSON(t *testing.T) {
	var got []string
	for f := range Members(reflect.TypeFor[outer]()) {
		got = append(got, fmt.Sprint(f.Key, f.Index, f.Has("omitempty")))
	}
	if want := []string{"secret[0 0] true", "next[0 1] false", "Plain[1] false", "byName[3] false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSweepReachesEveryMarkedField(t *testing.T) {
	planner := Planner{Mark: func(_ reflect.Type, field string) string { return map[string]string{"Secret": "gate"}[field] }}
	with := func(secret string) *outer {
		return &outer{Inner: Inner{Secret: secret, Next: &Inner{Secret: secret}}, Plain: 1, ByName: map[string]Inner{"a": {Secret: secret}}}
	}
	got := with("x")
	planner.PlanFor(reflect.TypeOf(got)).Sweep(reflect.ValueOf(got), func(mark string) bool { return mark == "gate" })
	if !reflect.DeepEqual(got, with("")) {
		t.Errorf("left: %+v", got)
	}
	if planner.PlanFor(reflect.TypeFor[struct{ Plain int }]()) != nil {
		t.Error("a type without marks has a plan")
	}
}

func TestSearchesEndOnRecursiveTypes(t *testing.T) {
	has := func(kind reflect.Kind) bool {
		return AnyType(reflect.TypeFor[outer](), func(t reflect.Type) Verdict { return map[reflect.Kind]Verdict{kind: Found}[t.Kind()] })
	}
	if !has(reflect.Map) || has(reflect.Slice) {
		t.Errorf("has a map: %t, has a slice: %t", has(reflect.Map), has(reflect.Slice))
	}
}
