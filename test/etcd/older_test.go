package etcd_test

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/test/harness"
)

// olderRecording has what kube-apiserver 1.34 serves of each object in testdata/older.yaml, one to a line.
const olderRecording = "testdata/older.jsonl"

// storeOlder puts the objects into etcd in an encoding, and returns where they are served.
func storeOlder(t *testing.T, m *member, r replica, encoding string) (paths []string) {
	source, err := os.ReadFile("testdata/older.yaml")
	harness.Must(t, err)
	lists, err := r.Discovery().ServerPreferredResources()
	harness.Must(t, err)
	for _, document := range strings.Split(string(source), "---\n")[1:] {
		var object unstructured.Unstructured
		harness.Must(t, yaml.Unmarshal([]byte(document), &object))
		for _, list := range lists {
			i := slices.IndexFunc(list.APIResources, func(a metav1.APIResource) bool { return a.Kind == object.GetKind() })
			if i < 0 || list.GroupVersion == "events.k8s.io/v1" {
				continue
			}
			resource := list.APIResources[i]
			key := "/registry/" + strings.Replace(resource.Name, "ingresses", "ingress", 1) + "/"
			if resource.Namespaced {
				object.SetNamespace("default")
				key += "default/"
			}
			m.put(t, key+object.GetName(), string(encodeOlder(t, &object, encoding)))
			paths = append(paths, folderOf(list.GroupVersion, resource)+object.GetName())
		}
	}
	return paths
}

func encodeOlder(t *testing.T, object *unstructured.Unstructured, encoding string) []byte {
	asJSON, err := object.MarshalJSON()
	harness.Must(t, err)
	typed, unknown := scheme.Scheme.New(object.GroupVersionKind())
	switch {
	case encoding == "yaml":
		asYAML, err := yaml.JSONToYAML(asJSON)
		harness.Must(t, err)
		return asYAML
	case encoding == "json", runtime.IsNotRegisteredError(unknown):
		return asJSON
	}
	harness.Must(t, json.Unmarshal(asJSON, typed))
	message, err := typed.(codec.Message).Marshal()
	harness.Must(t, err)
	return codec.AppendEnvelope(nil, object.GroupVersionKind(), message)
}

// withoutOwnStatus leaves out what the server's own controllers write.
func withoutOwnStatus(object map[string]any) map[string]any {
	if version := object["apiVersion"].(string); strings.HasPrefix(version, "flowcontrol") || strings.HasPrefix(version, "admission") {
		delete(object, "status")
		unstructured.RemoveNestedField(object, "metadata", "managedFields")
	}
	return object
}

func TestOlderVersionsAreServedAsByKubeAPIServer(t *testing.T) {
	t.Parallel()
	if *rewrite {
		m := startEtcd(t, 1)[0]
		reference := clientOf(harness.StartReferenceOn(t, m.url()))
		var recorded bytes.Buffer
		for _, path := range storeOlder(t, m, reference, "protobuf") {
			object, _ := reference.object(t, path)
			harness.Must(t, json.NewEncoder(&recorded).Encode(withoutOwnStatus(object)))
		}
		harness.Must(t, os.WriteFile(olderRecording, recorded.Bytes(), 0o644))
	}
	recorded, err := os.ReadFile(olderRecording)
	harness.Must(t, err)
	m := startEtcd(t, 1)[0]
	r := start(t, onEtcd(m.url()))
	for _, encoding := range []string{"yaml", "json", "protobuf"} {
		wanted := json.NewDecoder(bytes.NewReader(recorded))
		for _, path := range storeOlder(t, m, r, encoding) {
			var want map[string]any
			harness.Must(t, wanted.Decode(&want))
			got, _ := r.object(t, path)
			if difference := cmp.Diff(want, withoutOwnStatus(got)); difference != "" {
				t.Errorf("%s in %s (-kube-apiserver +keelson):\n%s", path, encoding, difference)
			}
		}
	}
}

func TestCustomResourceInCBOR(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	r := start(t, onEtcd(m.url()))
	m.put(t, "/registry/apiextensions.k8s.io/customresourcedefinitions/things.example.com", `{
		"apiVersion": "apiextensions.k8s.io/v1beta1", "kind": "CustomResourceDefinition", "metadata": {"name": "things.example.com", "uid": "1"},
		"spec": {"group": "example.com", "version": "v1", "scope": "Cluster", "names": {"plural": "things", "kind": "Thing"}}}`)
	const key, path = "/registry/example.com/things/a", "/apis/example.com/v1/things/a"
	thing := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Thing", "metadata": map[string]any{"name": "a", "uid": "2"},
		"spec": map[string]any{"text": "é", "numbers": []any{int64(-300), 1.5}},
	}}
	value, err := runtime.Encode(cbor.NewSerializer(nil, nil), thing)
	harness.Must(t, err)
	m.put(t, key, string(value))
	harness.Eventually(t, func() error { _, err := r.probe(t, path); return err })
	r.label(t, path, `"yes"`)
	if stored := m.value(t, key); !strings.Contains(stored, `"spec":{"numbers":[-300,1.5],"text":"é"}`) {
		t.Errorf("after a patch, etcd has %q", stored)
	}
}
