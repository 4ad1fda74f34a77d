package crd

import (
	"math/rand/v2"
	"reflect"
	"testing"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func (d dice) structure(depth int) *structural.Structural {
	s := &structural.Structural{}
	s.Nullable, s.Default.Object, s.XPreserveUnknownFields = seldom(d, true), seldom[any](d, "default"), seldom(d, true)
	if depth > 0 {
		s.Items, s.XEmbeddedResource = d.structure(depth-1), seldom(d, true, false, false)
		s.Properties = map[string]structural.Structural{"a": *d.structure(depth - 1), oneOf(d, "b", "c"): *d.structure(depth - 1)}
		s.AdditionalProperties = seldom(d, &structural.StructuralOrBool{Structural: d.structure(depth - 1)}, &structural.StructuralOrBool{Bool: true})
	}
	return s
}

func (d dice) metadata() map[string]any {
	metadata := map[string]any{}
	for range d.IntN(3) {
		name := oneOf(d, "name", "uid", "creationTimestamp", "generation", "labels", "annotations", "managedFields", "other")
		metadata[name] = oneOf[any](d, nil, "", "a", int64(0), int64(1), 1.5, map[string]any{}, map[string]any{"a": "b"}, map[string]any{"a": nil},
			"2025-01-01T00:00:00Z", "2025-01-01T00:00:00.5Z", "2025-01-01T00:00:00+01:00", "0001-01-01T00:00:00Z")
	}
	return metadata
}

func TestPruneCheckSkipsOnlyWhatTheLibrariesLeaveAlone(t *testing.T) {
	d, skipped := dice{rand.New(rand.NewPCG(1, 2))}, 0
	for range 1000 {
		s := d.structure(3)
		m, structure := newPruneCheck(s), func() *structural.Structural { return s }
		defaults := newSparseSchema(s, hasDefault)
		quick := compiled{structure: structure, pruneCheck: func() *pruneCheck { return m }, defaults: func() *sparseSchema { return defaults }}
		plain := compiled{structure: structure, pruneCheck: func() *pruneCheck { return nil }}
		for range 20 {
			given := &unstructured.Unstructured{Object: map[string]any{"kind": "K", "metadata": d.metadata(), "a": d.value(2)}}
			how := coercion{fromClient: d.IntN(2) == 0}
			got, want := given.DeepCopy(), given.DeepCopy()
			if quick.isPruned(got, how) {
				skipped++
			}
			unknown, err := quick.coerce(got, how)
			wantUnknown, wantErr := plain.coerce(want, how)
			quick.fillDefaults(got)
			defaulting.Default(want.Object, s)
			if !reflect.DeepEqual(got, want) || len(unknown) != len(wantUnknown) || (err == nil) != (wantErr == nil) {
				t.Fatalf("%v becomes %v (%v, %v), and not %v (%v, %v)", given, got, unknown, err, want, wantUnknown, wantErr)
			}
		}
	}
	if skipped < 1000 {
		t.Errorf("only %d objects were spared the libraries", skipped)
	}
}
