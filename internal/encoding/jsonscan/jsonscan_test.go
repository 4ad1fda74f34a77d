package jsonscan

import (
	"bytes"
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func FuzzValue(f *testing.F) {
	for _, seed := range []string{`{"a":{"b":[1,{"b":"}"}]},"b":"\\"}`, `{"a":"\",\"b\":1"}`, `{"a":`, `{"a"`, `{"a":{}}`, `{"`, `[]`} {
		f.Add([]byte(seed), "a", "b")
	}
	f.Fuzz(func(t *testing.T, data []byte, outer, inner string) {
		Value(data, outer, inner) // which must not panic
		var whole map[string]any
		if names, _ := json.Marshal(outer + inner); json.Unmarshal(data, &whole) != nil || string(names) != `"`+outer+inner+`"` {
			return // the keys that are looked up are field names
		}
		compact, _ := json.Marshal(whole)
		value, exists, _ := unstructured.NestedFieldNoCopy(whole, outer, inner)
		want, _ := json.Marshal(value)
		if got, found := Value(compact, outer, inner); found != exists || found && !bytes.Equal(got, want) {
			t.Errorf("%s has %s (%v) at %s.%s", compact, got, found, outer, inner)
		}
	})
}

// Skip accepts what encoding/json does, and Pass ends a valid value at the same place.
func FuzzSkip(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-2.5e3,"\\\"\u00e9"],"b":{"c":null}}`, ` [true, false] `, `{"a":01}`, `"\x"`, `[1,]`, `{"a"`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		checked, trusted := Scanner{Data: data}, Scanner{Data: data}
		trusted.Pass()
		valid := checked.Skip(0) && checked.Peek() == 0 && checked.At == len(data)
		if len(data) < MaxDepth && valid != json.Valid(data) {
			t.Errorf("%q is valid: %t", data, valid)
		}
		if valid && trusted.At != len(data) {
			t.Errorf("%q is passed up to %d", data, trusted.At)
		}
	})
}
