package mvcc_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"weak"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

func TestStoresShareOneBudget(t *testing.T) {
	budget := mvcc.NewBudget(2<<20, 0)
	first, second := open(t, mvcc.Options{Budget: budget}), open(t, mvcc.Options{Budget: budget})
	for _, s := range []*mvcc.Store{first, second} {
		for n := range 400 {
			s.CacheEncoding(rewrite(t, s, "things", fmt.Sprint(n%200), 10_000).Entry, "json", make([]byte, 10_000))
		}
	}
	sweep(t, first)
	sweep(t, second)
	if used := budget.Used(); used > budget.Limit() || used < budget.Limit()/2 {
		t.Errorf("%d bytes of %d are in use", used, budget.Limit())
	}
	for i, s := range []*mvcc.Store{first, second} {
		if kept := s.Revision() - s.CompactRevision("things"); kept < 40 {
			t.Errorf("store %d keeps %d events, which is less than its share", i, kept)
		}
	}
	if err := errors.Join(first.Close(), second.Close()); err != nil || budget.Used() != 0 {
		t.Errorf("after closing (%v), %d bytes are in use", err, budget.Used())
	}
}

func TestBudgetYieldsToLiveObjects(t *testing.T) {
	budget := mvcc.NewBudget(1<<30, 12<<20)
	s, empty := open(t, mvcc.Options{Budget: budget}), budget.Limit()
	for n := range 60 {
		rewrite(t, s, "things", fmt.Sprint(n), 100<<10)
	}
	if empty != 4<<20 || budget.Limit() > 2<<20 {
		t.Errorf("in 12 MiB, the budget is %d bytes when empty, and %d beside 6 MiB of objects", empty, budget.Limit())
	}
}

func TestNothingKeepsADeadObjectAlive(t *testing.T) {
	s := open(t, mvcc.Options{})
	w := startWatch(t, s, mvcc.Query{Collection: "pods"}, s.Revision())
	for n := range 100 {
		commit(t, s, podWrite(s, n))
	}
	entry := s.Get("pods", podKey(1))
	if _, err := s.List(mvcc.Query{Collection: "pods"}, mvcc.Window{Limit: 1}); err != nil {
		t.Fatal(err)
	}
	deleted := commit(t, s, mvcc.Write{Collection: "pods", Key: entry.Key, Expect: entry.Revision}).DeletedObject()
	// A slow reader comes to the entry only now.
	s.CacheEncoding(entry, "metadata", entry.Data()[:10])
	if _, err := mvcc.Memo(entry, func() ([]*mvcc.Entry, error) { return []*mvcc.Entry{entry}, nil }); err != nil {
		t.Fatal(err)
	}
	data, copied := weak.Make(&entry.Body.Stored()[0]), weak.Make(&deleted.Data()[0])
	take(t, w)
	w.Release()

	sweep(t, s)
	sweep(t, s)
	runtime.GC()
	if data.Value() == nil || copied.Value() != nil {
		t.Errorf("the history should keep the object (%p), and not a second copy (%p)", data.Value(), copied.Value())
	}
	s.Compact(s.Revision())
	sweep(t, s)
	runtime.GC()
	if data.Value() != nil {
		t.Error("the object outlives its history")
	}
	runtime.KeepAlive(w)
}

func TestMemosAreCountedAndBounded(t *testing.T) {
	type summary struct{ byName map[string][]int64 }
	budget := mvcc.NewBudget(1<<30, 0)
	s, derived := open(t, mvcc.Options{CacheBytes: 100_000, Budget: budget}), 0
	for n := range 50 {
		commit(t, s, creation(fmt.Sprint(n)))
	}
	before := budget.Used()
	read := func(n int) {
		_, err := mvcc.Memo(s.Get("things", fmt.Sprint(n)), func() (*summary, error) {
			derived++
			return &summary{map[string][]int64{"a": make([]int64, 1000)}}, nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for n := range 50 {
		read(0)
		read(n)
	}
	if used := budget.Used() - before; used > 100_000 || used < 80_000 || derived != 50 {
		t.Errorf("memos of 8 KB take %d bytes of 100,000, and %d were derived", used, derived)
	}
	read(1)
	if derived != 51 {
		t.Error("a memo that was used once is still there")
	}
}

func TestBacklogsAreBoundedTogether(t *testing.T) {
	budget := mvcc.NewBudget(8<<20, 0)
	s, q := open(t, mvcc.Options{Budget: budget, HistoryBytes: 100 << 10}), mvcc.Query{Collection: "things"}
	stalled := startWatch(t, s, q, s.Revision())
	var behind []*mvcc.Watcher
	for n := range 200 {
		if n == 150 {
			for range 20 { // which share their events
				behind = append(behind, startWatch(t, s, q, s.Revision()))
			}
		}
		rewrite(t, s, "things", "a", 10_000)
	}
	sweep(t, s)
	if cause := context.Cause(stalled.Context()); !errors.Is(cause, mvcc.ErrTooSlow) {
		t.Errorf("a watcher that keeps 2 MB alive, where 1 MiB is allowed, has ended with %v", cause)
	}
	if used := budget.Used(); used < 500_000 || used > 700_000 {
		t.Errorf("%d bytes are counted for 50 events of 10 KB", used)
	}
	for _, w := range behind {
		if changes := take(t, w); len(changes) != 50 || w.Context().Err() != nil {
			t.Fatalf("a watcher within the budget has %d changes, and has ended with %v", len(changes), w.Context().Err())
		}
	}
}
