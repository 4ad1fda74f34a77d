package openapi

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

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
