package mvcc_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

func TestStalledJournalFailsWritesUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		journal := newGatedJournal()
		s := open(t, mvcc.Options{Journal: journal})
		stuck := commitLater(s, creation("a"))
		<-journal.entered
		sameKey := commitLater(s, creation("a"))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := s.CommitContext(ctx, creation("a")); !errors.Is(err, context.DeadlineExceeded) || s.Err() != nil {
			t.Errorf("a write with a short deadline gave %v, and the store says %v", err, s.Err())
		}
		errs := []error{<-stuck, <-sameKey}
		_, later := s.Commit(creation("b"))
		for _, err := range append(errs, later, s.Err()) {
			if !errors.Is(err, mvcc.ErrUnavailable) {
				t.Errorf("during the stall got %v", err)
			}
		}

		journal.outcomes <- nil
		synctest.Wait()
		if s.Err() != nil || s.Get("things", "a") == nil || s.Get("things", "b") != nil {
			t.Errorf("after the stall the store says %v, and has %d objects", s.Err(), s.Count("things"))
		}
	})
}

func TestCancelledWriteLearnsItsOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		journal := newGatedJournal()
		s := open(t, mvcc.Options{Journal: journal})
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-journal.entered
			cancel()
			time.Sleep(time.Second)
			journal.outcomes <- nil
		}()
		if _, err := s.CommitContext(ctx, creation("a")); err != nil {
			t.Error(err)
		}
	})
}

func TestCloseGivesUpOnAStalledJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		journal := newGatedJournal()
		s := open(t, mvcc.Options{Journal: journal})
		commitLater(s, creation("a"))
		<-journal.entered
		if err := s.Close(); !errors.Is(err, mvcc.ErrUnavailable) {
			t.Errorf("Close gave %v", err)
		}
		journal.outcomes <- nil
	})
}
