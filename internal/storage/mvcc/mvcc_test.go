package mvcc_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/mvcc/mvcctest"
)

func open(t testing.TB, options mvcc.Options) *mvcc.Store {
	t.Helper()
	s, err := mvcc.Open(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func creation(key string) mvcc.Write {
	return mvcc.Write{Collection: "things", Key: key, Data: []byte(`{"metadata":{}}`)}
}

func commit(t testing.TB, s *mvcc.Store, w mvcc.Write) *mvcc.Event {
	events, err := s.Commit(w)
	if err != nil {
		t.Fatal(err)
	}
	return events[0]
}

func TestMemoryMeetsTheContract(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			mvcctest.Run(t, mvcctest.Subject{Open: func(t *testing.T, o mvcc.Options) *mvcc.Store { return open(t, o) }}, seed, 2000)
		})
	}
}

func TestBatchIsAllOrNothing(t *testing.T) {
	s := open(t, mvcc.Options{})
	commit(t, s, creation("taken"))
	if _, err := s.Commit(creation("free"), creation("taken")); !errors.Is(err, mvcc.ErrConflict) || s.Get("things", "free") != nil {
		t.Errorf("got %v, and the free key holds %v", err, s.Get("things", "free"))
	}
}

func TestSweepExpiresEntriesAndHistory(t *testing.T) {
	now := time.Unix(1000, 0)
	s := open(t, mvcc.Options{Now: func() time.Time { return now }, HistoryAge: time.Hour})
	start := s.Revision()
	brief, renewed := creation("brief"), creation("renewed")
	brief.Expires, renewed.Expires = now.Add(time.Minute).UnixNano(), now.Add(time.Minute).UnixNano()
	commit(t, s, brief)
	renewed.Expect, renewed.Expires = commit(t, s, renewed).Revision, now.Add(3*time.Hour).UnixNano()
	commit(t, s, renewed)

	now = now.Add(2 * time.Hour)
	if err := s.Sweep(); err != nil || s.Get("things", "brief") != nil || s.Get("things", "renewed") == nil {
		t.Errorf("after a sweep (%v) there are %d entries", err, s.Count("things"))
	}
	if _, err := s.Watch(t.Context(), mvcc.Query{Collection: "things"}, start); !errors.Is(err, mvcc.ErrCompacted) {
		t.Errorf("a watch from before the history's age gave %v", err)
	}
	if _, err := s.Watch(t.Context(), mvcc.Query{Collection: "quiet"}, start); err != nil {
		t.Errorf("a collection that lost no history cannot be watched: %v", err)
	}
}

func TestSlowWatcherIsCutOffWithoutAGap(t *testing.T) {
	s := open(t, mvcc.Options{BacklogBytes: 4 << 10})
	start := s.Revision()
	w, err := s.Watch(t.Context(), mvcc.Query{Collection: "things"}, start)
	if err != nil {
		t.Fatal(err)
	}
	for i := range 100 {
		commit(t, s, creation(fmt.Sprint(i)))
	}
	first, _ := w.Take()
	for i, change := range first {
		if change.Event.Revision != start+int64(i)+1 {
			t.Fatalf("change %d has revision %d", i, change.Event.Revision)
		}
	}
	commit(t, s, creation("later"))
	if later, _ := w.Take(); len(later) > 0 || !errors.Is(context.Cause(w.Context()), mvcc.ErrTooSlow) {
		t.Errorf("after the gap came %d changes, and the cause is %v", len(later), context.Cause(w.Context()))
	}
}

func TestEncodingsAreBoundedAndReleased(t *testing.T) {
	s := open(t, mvcc.Options{CacheBytes: 10_000})
	var entries []*mvcc.Entry
	for i := range 50 {
		entries = append(entries, commit(t, s, creation(fmt.Sprint(i))).Entry)
		s.CacheEncoding(entries[i], "json", make([]byte, 1000))
	}
	var cached []*mvcc.Entry
	for _, entry := range entries {
		if _, found := entry.CachedEncoding("json"); found {
			cached = append(cached, entry)
		}
	}
	if len(cached) == 0 || len(cached) > 10 {
		t.Fatalf("%d encodings of 1000 bytes are cached in 10,000", len(cached))
	}
	commit(t, s, mvcc.Write{Collection: "things", Key: cached[0].Key, Expect: cached[0].Revision})
	if _, found := cached[0].CachedEncoding("json"); found {
		t.Error("a deleted entry keeps its encoding")
	}
}

// A gatedJournal holds each append until it is told its outcome.
type gatedJournal struct {
	entered  chan mvcc.Batch
	outcomes chan error
}

func newGatedJournal() gatedJournal { return gatedJournal{make(chan mvcc.Batch), make(chan error)} }

func (gatedJournal) Watermarks() (mvcc.Watermarks, error) { return mvcc.Watermarks{}, nil }
func (gatedJournal) Replay(func(mvcc.Record) error) error { return nil }
func (gatedJournal) Space() mvcc.Space                    { return mvcc.Space{} }
func (gatedJournal) Shrink() (bool, error)                { return false, nil }
func (gatedJournal) Close() error                         { return nil }

func (j gatedJournal) Append(batch mvcc.Batch) error {
	j.entered <- batch
	return <-j.outcomes
}

func commitLater(s *mvcc.Store, w mvcc.Write) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := s.Commit(w)
		result <- err
	}()
	return result
}

func TestWriteIsInvisibleUntilDurableAndStillConflicts(t *testing.T) {
	journal := newGatedJournal()
	s := open(t, mvcc.Options{Journal: journal})
	first := commitLater(s, creation("a"))
	<-journal.entered
	second := commitLater(s, creation("a"))
	if s.Get("things", "a") != nil {
		t.Error("a write is visible before the journal has it")
	}
	journal.outcomes <- nil
	if first, second := <-first, <-second; first != nil || !errors.Is(second, mvcc.ErrConflict) {
		t.Errorf("two creates of one key gave %v and %v", first, second)
	}
}

func TestFailedAppendIsNeverVisibleAndEndsWrites(t *testing.T) {
	journal := newGatedJournal()
	s := open(t, mvcc.Options{Journal: journal})
	before, failed := s.Revision(), commitLater(s, creation("a"))
	<-journal.entered
	journal.outcomes <- errors.New("input/output error")
	_, later := s.Commit(creation("b"))
	for _, err := range []error{<-failed, later, s.Err()} {
		if err == nil || !strings.Contains(err.Error(), "input/output error") {
			t.Errorf("got %v, want the journal's error", err)
		}
	}
	if s.Count("things") != 0 || s.Revision() != before {
		t.Errorf("the store has %d entries at revision %d", s.Count("things"), s.Revision())
	}
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	s := open(t, mvcc.Options{})
	start := commit(t, s, creation("counter")).Revision
	var won atomic.Int64
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 500 {
				w := creation("counter")
				w.Expect = s.Get("things", "counter").Revision
				if events, err := s.Commit(w); err == nil && events[0].Prev.Revision == w.Expect {
					won.Add(1)
				}
			}
		})
	}
	writers.Wait()
	if moved := s.Revision() - start; moved != won.Load() {
		t.Errorf("%d writes won, and the revision moved by %d", won.Load(), moved)
	}
}

func startWatch(t testing.TB, s *mvcc.Store, q mvcc.Query, after int64) *mvcc.Watcher {
	w, err := s.Watch(t.Context(), q, after)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func take(t testing.TB, w *mvcc.Watcher) []mvcc.Change {
	changes, err := w.Take()
	if err != nil {
		t.Fatal(err)
	}
	return changes
}
