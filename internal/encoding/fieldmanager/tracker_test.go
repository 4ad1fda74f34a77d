package fieldmanager_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/openapischema"
)

// Package registry holds whole writes equal to the upstream manager's. These tests are of what its random writes do not reach.

func podTracker() *fieldmanager.Tracker {
	schema, kind, _ := openapischema.ApplySchema(level.Default, corev1.SchemeGroupVersion.WithKind("Pod"))
	return fieldmanager.New(schema, kind, "v1", "", nil, &fieldmanager.Cache{})
}

func updater(name, fields string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{
		Manager: name, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields),
	}
}

func TestDeclinesWhatOnlyTheUpstreamManagerDoes(t *testing.T) {
	const owned = `{"f:spec":{"f:hostname":{}}}`
	updaters := func(count int) (entries fieldmanager.Entries) {
		for i := range count {
			entries = append(entries, updater(fmt.Sprint(i), owned))
		}
		return entries
	}
	elsewhere := updaters(1)
	elsewhere[0].APIVersion = "v2"
	for name, c := range map[string]struct {
		entries fieldmanager.Entries
		taken   bool
	}{
		"the tenth updater":         {updaters(9), true},
		"an eleventh updater":       {updaters(10), false},
		"another version's manager": {elsewhere, false},
		"a manager twice":           {append(updaters(1), updaters(1)...), false},
		"part of an atomic value":   {fieldmanager.Entries{updater("a", `{"f:spec":{"f:nodeSelector":{"f:a":{}}}}`)}, false},
	} {
		write := fieldmanager.Write{Manager: "new", Entries: c.entries, Live: `{"spec":{}}`, Given: `{"spec":{"nodeName":"a"}}`}
		if _, taken := podTracker().Update(write); taken != c.taken {
			t.Errorf("with %s, the write is taken: %v", name, taken)
		}
	}
}

// A client may send any managedFields.
func FuzzFieldsV1(f *testing.F) {
	for _, seed := range []string{
		`{"f:metadata":{"f:finalizers":{"v:\"a-b\"":{},".":{},"v:\"a\"":{},"v:10":{},"v:9":{},"v:true":{}}}}`,
		`{"f:spec":{"f:containers":{"k:{\"name\":\"a\"}":{".":{},"f:ports":{"k:{\"containerPort\":443,\"protocol\":\"TCP\"}":{},` +
			`"k:{\"containerPort\":80,\"protocol\":\"TCP\"}":{".":{}}}}}}}`,
		`{"f:a":{},"f:a":{}}`, `{".":{}}`, `{"f:spec":{"i:0":{}}}`, `{"f:\u0061":{}}`, `{"f:a":1}`, `{"f:a"`, `{}`, ``,
	} {
		f.Add(seed)
	}
	tracker := podTracker()
	f.Fuzz(func(t *testing.T, fields string) {
		write := fieldmanager.Write{Entries: fieldmanager.Entries{updater("a", fields)}, Live: "{}", Given: "{}"}
		tracker.Update(write) // so that what it remembers is put to the test
		entries, taken := tracker.Update(write)
		if !taken {
			return
		}
		var set fieldpath.Set
		err := set.FromJSON(strings.NewReader(fields))
		want, _ := set.ToJSON()
		got := "{}"
		if len(entries) > 0 {
			got = entries[0].FieldsV1.GetRawString()
		}
		if err != nil || got != string(want) {
			t.Fatalf("%s becomes %s, and in the library %s (%v)", fields, got, want, err)
		}
	})
}
