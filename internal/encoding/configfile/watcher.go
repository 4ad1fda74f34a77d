package configfile

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"os"
	"time"
)

// A Watcher loads files again when their content changes.
type Watcher struct {
	// Spawn runs background work for as long as the server does.
	Spawn func(work func(ctx context.Context))
	Log   *slog.Logger
}

const (
	lookEvery = time.Second
	// retryAfter is for a load that failed for a reason outside its files.
	retryAfter = time.Minute
)

// Follow calls load and returns its error. If there is none, it calls load again after each change
// to the files, one call at a time. A load that fails must leave the former settings in force.
func (w Watcher) Follow(load func() error, paths ...string) error {
	return w.FollowListed(load, func() []string { return paths })
}

// FollowListed is Follow for files that come and go, such as those of a directory.
func (w Watcher) FollowListed(load func() error, list func() []string) error {
	seen := digest(list())
	if err := load(); err != nil {
		return err
	}
	w.Spawn(func(ctx context.Context) {
		ticker := time.NewTicker(lookEvery)
		defer ticker.Stop()
		var failed time.Time
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			paths := list()
			current := digest(paths)
			if current == seen && (failed.IsZero() || time.Since(failed) < retryAfter) {
				continue
			}
			seen, failed = current, time.Time{}
			if err := load(); err == nil {
				w.Log.Info("reloaded", "files", paths)
			} else {
				failed = time.Now()
				if ctx.Err() == nil {
					w.Log.Error("cannot reload, so the former settings stay", "files", paths, "error", err)
				}
			}
		}
	})
	return nil
}

// digest goes by content, since a mounted volume is updated by swapping links.
func digest(paths []string) (sum [sha256.Size]byte) {
	for _, path := range paths {
		data, _ := os.ReadFile(path) // load reports what is wrong
		sum = sha256.Sum256(append(data, sum[:]...))
	}
	return sum
}
