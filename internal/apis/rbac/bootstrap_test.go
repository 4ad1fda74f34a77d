package rbac

import (
	"bytes"
	"flag"
	"maps"
	"os"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/level"
)

var rewrite = flag.Bool("rewrite", false, "Write bootstrap_generated.jsonl from bootstrap.yaml.")

func TestGeneratedPolicyIsCurrent(t *testing.T) {
	source, err := os.ReadFile("bootstrap.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var want []byte
	for document := range bytes.SplitSeq(source, []byte("\n---\n")) {
		line, err := yaml.YAMLToJSONStrict(document)
		if err != nil {
			t.Fatalf("%s: %v", document, err)
		}
		want = append(append(want, line...), '\n')
	}
	if *rewrite {
		if err := os.WriteFile("bootstrap_generated.jsonl", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(bootstrapPolicy, want) {
		t.Error("bootstrap_generated.jsonl is out of date: run make generate")
	}
}

func TestBootstrapHasAsManyObjectsAsKubeAPIServer(t *testing.T) {
	got := map[string]int{}
	for _, obj := range Bootstrap(level.Level{}) {
		got[obj.GetObjectKind().GroupVersionKind().Kind]++
	}
	if want := map[string]int{"ClusterRole": 68, "ClusterRoleBinding": 49, "Role": 7, "RoleBinding": 7}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
