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

func TestRefreshWritesOnlyWhatDiffers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	refresh := func(content string) os.FileInfo {
		err := Refresh(path, []byte(content), 0o600)
		info, statErr := os.Stat(path)
		got, readErr := os.ReadFile(path)
		if err != nil || statErr != nil || readErr != nil || string(got) != content || info.Mode() != 0o600 {
			t.Fatalf("the file holds %q, want %q (%v, %v, %v)", got, content, err, statErr, readErr)
		}
		return info
	}
	first := refresh("a")
	if !os.SameFile(first, refresh("a")) {
		t.Error("a file that was right has been replaced, which needs space")
	}
	refresh("b")
	if err := os.Chmod(path, 0o644); err != nil {
		t.Fatal(err)
	}
	refresh("b")
}
