package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	yamlA = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    one\n    ---\n"
	yamlB = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\n"
	jsonA = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"text": "one\n---\n"}}`
	jsonB = "{\n\t\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"b\"}\n}"
)

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFormsOfTheSameObjects(t *testing.T) {
	const plain = yamlA + "---\n" + yamlB
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for form, text := range map[string]string{
		"plain":       plain,
		"CRLF":        strings.ReplaceAll(plain, "\n", "\r\n"),
		"BOM":         byteOrderMark + yamlA + "---\n" + byteOrderMark + yamlB,
		"UTF-16":      wide,
		"empty ones":  "# title\n---\n---\n" + yamlA + "--- # next\n\n# nothing\n---\nnull\n---\n" + yamlB + "---",
		"directive":   "%YAML 1.2\n---\n" + yamlA + "...\n" + yamlB,
		"merge key":   yamlA + "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {<<: {name: x}, name: b}",
		"JSON stream": jsonA + "\n" + jsonB,
		"JSON array":  "[" + jsonA + "," + jsonB + "]",
		"mixed":       "--- " + jsonA + " # a\n---\n" + yamlB,
		"List":        "kind: List\nitems:\n- " + jsonA + "\n- {kind: List, items: null}\n- {kind: ConfigMapList, apiVersion: v1, items: [metadata: {name: b}]}",
	} {
		objects, err := Read([]string{folder(t, map[string]string{"m.YML": text, "README.md": "no", "kustomization.yaml": "a: b", "._m.yaml": "\x00"})})
		if err != nil || len(objects) != 2 {
			t.Errorf("%s: got %v, %v", form, objects, err)
		} else if a, b := objects[0], objects[1]; a.Object["data"].(map[string]any)["text"] != "one\n---\n" || b.GetName() != "b" || b.GetKind() != "ConfigMap" {
			t.Errorf("%s: got %v", form, objects)
		}
	}
}

func TestErrorsSayWhere(t *testing.T) {
	const second = yamlB + "---\n"
	for text, want := range map[string]string{
		second + "apiVersion: v1\nmetadata: {name: a}":         "m.yaml: document 2 (line 5): kind is missing",
		second + "kind: A\n\tname: b":                          "document 2 (line 5): yaml: line 6",
		second + yamlB + yamlB:                                 `line 8: key "apiVersion" already set`,
		second + "just words":                                  "document 2 (line 5): it is not an object",
		"kind: List\nitems: [{apiVersion: v1, kind: Pod}]":     "document 1 (line 1): items[0]: metadata.name is missing",
		"apiVersion: v1\nkind: Pod\nmetadata: {name: 12}":      "metadata.name must be a string, and is 12",
		"apiVersion: a/b/c\nkind: Pod\nmetadata: {name: pod}":  `apiVersion is "a/b/c"`,
		jsonA + "\n" + `{"kind": "Pod", "kind": "Service"}`:    `document 2 (line 2): duplicate field "kind"`,
		jsonA + "\n" + `{"kind": "Pod", "metadata": {"name": `: "document 2",
		yamlB + "# caf\xe9":                                    "line 4 is not UTF-8",
		"kind: LIST\nitems: []":                                "must be a List",
		"apiVersion: v1\nkind: Pod\nmetadata: {name: a/b}":     `metadata.name is "a/b"`,
		second + "// a comment\n" + jsonA:                      "line 5 is a // comment",
		"# nothing":                                            "holds no object",
	} {
		if _, err := Read([]string{folder(t, map[string]string{"m.yaml": text})}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
