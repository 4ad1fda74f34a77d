package durable

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWriteFileReplacesAndLeavesNoDraft(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "newer")
	path := filepath.Join(dir, "key")
	for _, content := range []string{"the first", "next"} {
		if err := WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if have, err := os.ReadFile(path); string(have) != content {
			t.Errorf("the file holds %q (%v), want %q", have, err, content)
		}
	}
	if err := WriteFile(dir, nil, 0o600); err == nil {
		t.Error("a file replaced a directory")
	}
	for _, folder := range []string{dir, filepath.Dir(dir)} {
		if names, err := os.ReadDir(folder); len(names) != 1 {
			t.Errorf("%s holds %v (%v), want one name", folder, names, err)
		}
	}
}
