//go:build unix

package backup

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// handOver gives what root has made in draft to the owner of dir, as whom the server runs.
func handOver(draft, dir string) error {
	info, err := os.Stat(dir)
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	if owner.Uid == 0 {
		return nil
	}
	return filepath.WalkDir(draft, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == draft {
			return err
		}
		return os.Lchown(path, int(owner.Uid), int(owner.Gid))
	})
}
