//go:build linux || darwin

package bolt

import (
	"os"

	"golang.org/x/sys/unix"
)

// availableBytes returns how much more this process can write to a file's disk, if the file system tells.
func availableBytes(file *os.File) (bytes int64, known bool) {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(file.Fd()), &stat); err != nil || stat.Blocks == 0 {
		return 0, false
	}
	blocks := stat.Bavail
	if os.Geteuid() == 0 {
		blocks = stat.Bfree
	}
	const plenty = 1 << 60
	return int64(min(float64(blocks)*float64(stat.Bsize), plenty)), true
}
