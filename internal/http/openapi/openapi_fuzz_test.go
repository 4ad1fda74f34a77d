package openapi

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func FuzzSortedTable(f *testing.F) {
	f.Add("b a long.name a.b c", "a.b")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, words, sought string) {
		_, _ = sortedTable(words).find(sought) // which must end, whatever the text
		keys := slices.Compact(slices.Sorted(strings.FieldsSeq(words)))
		var table strings.Builder
		for _, key := range keys {
			table.WriteString(key + "\t{" + key + "}\n")
		}
		for _, key := range append(keys, sought) {
			if value, found := sortedTable(table.String()).find(key); found != slices.Contains(keys, key) || found && value != "{"+key+"}" {
				t.Errorf("%q has %q (%v) under %q", &table, value, found, key)
			}
		}
	})
}

// What an extension server publishes is refused, or can be merged.
func FuzzReadSwagger(f *testing.F) {
	for _, definition := range []string{`{"type":"object"}`, `{"$ref":"#/definitions/A"}`, `{"$ref":"#/nowhere"}`, `null`} {
		f.Add([]byte(`{"paths":{"/apis/a.test/v1/b":{"get":{"responses":{"200":{"schema":{"$ref":"#/definitions/A"}}}}}},"definitions":{"A":` + definition + `}}`))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		if s, err := ReadSwagger(schema.GroupVersion{Group: "a.test", Version: "v1"}, document); err == nil {
			if _, err := s.decode(); err != nil {
				t.Errorf("%s is accepted, and then: %v", document, err)
			}
		}
	})
}
