package mvcc_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/mvcc/mvcctest"
)

// rewrite creates or replaces an object of about a size.
func rewrite(t testing.TB, s *mvcc.Store, collection, key string, size int) *mvcc.Event {
	w := mvcc.Write{Collection: collection, Key: key, Data: fmt.Appendf(nil, `{"metadata":{},"x":"%s"}`, mvcctest.Noise(size))}
	if current := s.Get(collection, key); current != nil {
		w.Expect = current.Revision
	}
	return commit(t, s, w)
}

func sweep(t testing.TB, s *mvcc.Store) {
	if err := s.Sweep(); err != nil {
		t.Fatal(err)
	}
}

func TestChurnCostsOthersNoRecentHistory(t *testing.T) {
	for name, c := range map[string]struct{ churners, size, writes int }{
		"large writes": {1, 50_000, 200}, "small writes": {1, 10, 20_000}, "three at once": {3, 5000, 3000},
	} {
		t.Run(name, func(t *testing.T) {
			now, budget := time.Unix(1000, 0), mvcc.NewBudget(1<<30, 0)
			s := open(t, mvcc.Options{Now: func() time.Time { return now }, HistoryBytes: 1 << 20, Budget: budget})
			for range 40 { // which is nearly half of the history, and more than an equal share
				rewrite(t, s, "pods", "a", 10_000)
			}
			rewrite(t, s, "nodes", "a", 100)
			now = now.Add(4 * time.Minute)
			for n := range c.writes {
				event := rewrite(t, s, fmt.Sprint("churner-", n%c.churners), "a", c.size)
				if _, _, complete := s.Since(event.Revision - 1); !complete || budget.Used() > 1<<20 {
					t.Fatalf("after write %d the history takes %d bytes, and has that write: %v", n, budget.Used(), complete)
				}
			}
			if pods, nodes, churner := s.CompactRevision("pods"), s.CompactRevision("nodes"), s.CompactRevision("churner-0"); pods+nodes != 0 || churner == 0 {
				t.Errorf("history is lost up to %d for pods, %d for nodes and %d for the churner", pods, nodes, churner)
			}
			if _, _, complete := s.Since(1); complete {
				t.Error("Since claims to have every event")
			}
			if events, _, complete := s.Changes("pods", 1); len(events) != 40 || !complete {
				t.Errorf("Changes has %d events of pods; complete: %v", len(events), complete)
			}
		})
	}
}

func TestOldHistoryGivesWayToAChurner(t *testing.T) {
	now := time.Unix(1000, 0)
	s := open(t, mvcc.Options{Now: func() time.Time { return now }, HistoryBytes: 1 << 20})
	for range 80 {
		rewrite(t, s, "pods", "a", 10_000)
	}
	now = now.Add(6 * time.Minute)
	for range 40 {
		rewrite(t, s, "secrets", "a", 10_000)
	}
	if pods, secrets := s.CompactRevision("pods"), s.CompactRevision("secrets"); pods == 0 || secrets != 0 {
		t.Errorf("history is lost up to %d for pods, and %d for secrets", pods, secrets)
	}
}
