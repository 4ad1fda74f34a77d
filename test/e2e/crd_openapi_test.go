package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

// The wanted values are kube-apiserver's.
func TestOpenAPIOfACustomResource(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	client := s.Client(t, "admin")
	created, err := client.Post(s.URL+definitionsPath, "application/json", strings.NewReader(`{
		"metadata": {"name": "pandas.example.com"},
		"spec": {"group": "example.com", "scope": "Cluster", "names": {"plural": "pandas", "kind": "Panda"}, "versions": [{
			"name": "v1", "served": true, "storage": true, "selectableFields": [{"jsonPath": ".spec.age"}],
			"subresources": {"scale": {"specReplicasPath": ".spec.age", "statusReplicasPath": ".status.age"}},
			"schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": {"type": "object", "default": {}, "properties": {
				"age": {"type": "integer", "default": 1},
				"list": {"type": "array", "items": {"type": "string", "default": "x"}},
				"map": {"type": "object", "additionalProperties": {"type": "string", "default": "x"}}}}}}}}]}}`))
	harness.Must(t, err)
	harness.Must(t, created.Body.Close())
	if created.StatusCode != http.StatusCreated {
		t.Fatalf("creating the definition: %s", created.Status)
	}

	for path, defaults := range map[string]int{"/openapi/v2": 0, "/openapi/v3/apis/example.com/v1": 4} {
		response, err := client.Get(s.URL + path)
		harness.Must(t, err)
		body, err := io.ReadAll(response.Body)
		harness.Must(t, err)
		harness.Must(t, response.Body.Close())
		var document struct {
			Definitions map[string]json.RawMessage
			Components  struct{ Schemas map[string]json.RawMessage }
			Paths       map[string]struct {
				Put struct {
					Kind struct{ Kind string } `json:"x-kubernetes-group-version-kind"`
				}
			}
		}
		harness.Must(t, json.Unmarshal(body, &document))
		schemaOf := func(kind string) string {
			return string(document.Definitions["com.example.v1."+kind]) + string(document.Components.Schemas["com.example.v1."+kind])
		}
		for _, kind := range []string{"Panda", "PandaList"} {
			if !strings.Contains(schemaOf(kind), `"x-kubernetes-selectable-fields":[{"fieldPath":"spec.age"}]`) {
				t.Errorf("%s: %s lacks its selectable fields: %s", path, kind, schemaOf(kind))
			}
		}
		if got := strings.Count(schemaOf("Panda"), `"default":`); got != defaults {
			t.Errorf("%s has %d defaults, want %d", path, got, defaults)
		}
		if got := document.Paths["/apis/example.com/v1/pandas/{name}/scale"].Put.Kind.Kind; got != "Panda" {
			t.Errorf("%s gives scale the kind %q, want Panda", path, got)
		}
	}
}
