package bolt

import (
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// releasePages takes the mapped file out of resident memory: the index has a copy of all that was read.
// The caller holds a transaction, so the mapping cannot move.
func releasePages(db *bbolt.DB, size int64) {
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, db.Info().Data, uintptr(size), unix.MADV_DONTNEED) // only advice
}
