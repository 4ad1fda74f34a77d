package files

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A file is refused by name, or gives objects that can be sent and that read the same when saved.
func FuzzRead(f *testing.F) {
	const object = `{"apiVersion":"v1","kind":"A","metadata":{"name":"a"}}`
	for _, seed := range []string{
		object + object, "[" + object + "] 1 x", "%YAML 1.1\n--- " + object + "\n...\n# c\r\n---", "\xff\xfea\x00:\x00",
		"kind: AList\napiVersion: v1\nitems:\n- &a {metadata: {name: a}}\n- {<<: *a}\n",
	} {
		f.Add([]byte(seed))
	}
	path := filepath.Join(f.TempDir(), "all.yaml")
	read := func(t *testing.T, content []byte) (saved []byte, err error) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		objects, err := Read([]string{path})
		for _, obj := range objects {
			data, err := json.Marshal(obj.Object)
			if err != nil || obj.GetKind() == "" || obj.GetName()+obj.GetGenerateName() == "" {
				t.Fatalf("%q gives %v (%v)", content, obj, err)
			}
			saved = append(saved, data...)
		}
		return saved, err
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		saved, err := read(t, content)
		if err != nil {
			if !strings.HasPrefix(err.Error(), path) {
				t.Errorf("the error %q does not name the file", err)
			}
		} else if again, err := read(t, saved); err != nil || !bytes.Equal(again, saved) {
			t.Errorf("%s is read as %s (%v)", saved, again, err)
		}
	})
}
