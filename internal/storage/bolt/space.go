package bolt

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"go.etcd.io/bbolt"

	"github.com/keelson/keelson/internal/storage/durable"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// maxReserve is the disk space that is left unused, since even a delete must write new pages before it frees any.
const maxReserve = 16 << 20

// usage returns the size of the database, and how much of that is free pages.
func (j *Journal) usage() (size, free int64) {
	stats := j.db.Stats()
	return j.size, int64(stats.FreePageN+stats.PendingPageN) * int64(j.pageSize)
}

// measure notes the size of the database. The file is longer, by a hole that takes no space.
func (j *Journal) measure() error {
	return j.db.View(func(tx *bbolt.Tx) error {
		j.size = tx.Size()
		return nil
	})
}

// Space implements mvcc.Journal. The limit is the quota or what the disk has room for, whichever is less.
func (j *Journal) Space() mvcc.Space {
	j.releaseIfIdle()
	size, free := j.usage()
	space := mvcc.Space{Used: size - free, Limit: j.options.QuotaBytes, Cause: j.quotaCause, Quota: j.options.QuotaBytes, QuotaCause: j.unpackedCause}
	if available, known := availableBytes(j.file); known {
		capacity := size + available
		capacity -= min(maxReserve, capacity/4)
		if space.Limit == 0 || capacity < space.Limit {
			space.Limit, space.Cause = capacity, j.diskCause
		}
	}
	return space
}

// releaseIfIdle gives back the pages that appends have mapped, once those have ceased. The store asks for Space each second.
func (j *Journal) releaseIfIdle() {
	if j.appended > 0 && j.appended == j.lastAppended {
		j.appended = 0
		_ = j.db.View(func(tx *bbolt.Tx) error { // only advice
			releasePages(j.db, tx.Size())
			return nil
		})
	}
	j.lastAppended = j.appended
}

func (j *Journal) describeLimits() {
	j.quotaCause = fmt.Sprintf("%s has reached its quota of %d bytes: delete objects, or raise --quota-backend-bytes", j.path, j.options.QuotaBytes)
	j.quotaCause = cmp.Or(j.options.QuotaCause, j.quotaCause)
	j.unpackedCause = j.quotaCause + " (objects count at their unpacked size)"
	j.diskCause = fmt.Sprintf("%s: %v: delete objects, or free space on its disk", j.path, syscall.ENOSPC)
}

// refusedForSpace reports whether a commit failed because the file could not be written or extended for lack of space.
// A failed fsync does not count, whatever its error: it leaves unknown what the disk holds.
func refusedForSpace(err error) bool {
	if failed, is := errors.AsType[*fs.PathError](err); is {
		return failed.Op == "write" && durable.LacksSpace(failed)
	}
	// bbolt keeps only the text of this error.
	text := err.Error()
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if strings.HasPrefix(text, "file resize error") && strings.HasSuffix(text, errno.Error()) {
			return true
		}
	}
	return false
}
