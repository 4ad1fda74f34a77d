//go:build unix

package backup

import (
	"bytes"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestRootRestoresForTheDirectorysOwner(t *testing.T) {
	dir := t.TempDir()
	if err := os.Chown(dir, 61234, 61234); err != nil {
		t.Skipf("needs root: %v", err)
	}
	_, err := restore(t.Context(), bytes.NewReader(fileOf(t, sample(t))), Target{Dir: dir})
	must(t, err)
	for name := range filesIn(t, dir) {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 61234 {
			t.Errorf("%s belongs to %d", name, owner)
		}
	}
}
