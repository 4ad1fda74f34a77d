package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/keelson/keelson/internal/storage/durable"
)

// A Schedule says where and how often a server backs itself up.
type Schedule struct {
	// Dir is empty if it does not.
	Dir   string
	Every time.Duration
	// Keep is how many of the newest files stay.
	Keep int
}

// The name of each file is its time, so that a restart neither skips a backup nor repeats one. Other files are left alone.
const (
	nameLayout = "keelson-20060102T150405.000Z.backup"
	// retryAfter is the longest pause after a failure.
	retryAfter = 5 * time.Minute
)

// A Scheduler takes the backups of a schedule.
type Scheduler struct {
	Schedule
	// LastSuccess is the time of the newest backup in Unix milliseconds, or 0, and Failures counts those that were not taken.
	LastSuccess, Failures atomic.Int64
}

// NewScheduler fails unless the schedule is valid and its folder can be written.
func NewScheduler(schedule Schedule) (*Scheduler, error) {
	if schedule.Every <= 0 || schedule.Keep < 1 {
		return nil, errors.New("--backup-every and --backup-keep must be positive")
	}
	if err := errors.Join(durable.MakeDirectory(schedule.Dir), durable.MayWrite(filepath.Join(schedule.Dir, nameLayout))); err != nil {
		return nil, fmt.Errorf("--backup-dir: %w", err)
	}
	s := &Scheduler{Schedule: schedule}
	taken, err := s.taken()
	if len(taken) > 0 {
		s.LastSuccess.Store(taken[len(taken)-1].UnixMilli())
	}
	return s, err
}

// taken returns the times of the folder's backups, the oldest first.
func (s *Scheduler) taken() (times []time.Time, _ error) {
	files, err := os.ReadDir(s.Dir)
	for _, file := range files {
		if at, err := time.Parse(nameLayout, file.Name()); err == nil {
			times = append(times, at)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times, err
}

// Run calls take whenever the newest backup is too old, until ctx ends.
func (s *Scheduler) Run(ctx context.Context, take func(context.Context) (*Backup, error), log *slog.Logger) {
	for wait := min(time.Until(time.UnixMilli(s.LastSuccess.Load()).Add(s.Every)), s.Every); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		wait = s.Every
		if err := s.save(ctx, take); err != nil && ctx.Err() == nil {
			s.Failures.Add(1)
			log.Error("a scheduled backup has failed", "error", err)
			wait = min(wait, retryAfter)
		}
	}
}

// save removes old backups only once the new one has been read back.
func (s *Scheduler) save(ctx context.Context, take func(context.Context) (*Backup, error)) error {
	b, err := take(ctx)
	if err != nil {
		return err
	}
	now := time.Now().UTC()
	path := filepath.Join(s.Dir, now.Format(nameLayout))
	// One name for all drafts, so that those of crashes do not gather.
	draft, err := os.OpenFile(filepath.Join(s.Dir, "keelson-unfinished"), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(b.writeChecked(draft), draft.Close()); err != nil {
		return err
	}
	if err := errors.Join(os.Rename(draft.Name(), path), durable.SyncDirectory(s.Dir)); err != nil {
		return err
	}
	s.LastSuccess.Store(now.UnixMilli())
	taken, err := s.taken()
	// A file from a clock that was ahead must not push out the new one.
	taken = slices.DeleteFunc(taken, func(at time.Time) bool { return at.After(now) })
	for _, at := range taken[:max(0, len(taken)-s.Keep)] {
		err = errors.Join(err, os.Remove(filepath.Join(s.Dir, at.Format(nameLayout))))
	}
	return err
}

func (b *Backup) writeChecked(file *os.File) error {
	if err := errors.Join(b.Write(file), file.Sync()); err != nil {
		return err
	}
	reader, err := NewReader(io.NewSectionReader(file, 0, 1<<62))
	if err != nil {
		return err
	}
	return reader.Check("", func(string, int, int) {})
}
