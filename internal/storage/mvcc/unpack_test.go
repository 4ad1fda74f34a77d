package mvcc_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/mvcc/mvcctest"
)

// sibling creates or replaces an object of 5 KB, of which 50 bytes are its own.
func sibling(t testing.TB, s *mvcc.Store, n int) *mvcc.Entry {
	w := mvcc.Write{Collection: "things", Key: fmt.Sprint(n)}
	w.Data = fmt.Appendf(nil, `{"metadata":{},"x":"%s%s"}`, mvcctest.Text(1, 5000), mvcctest.Noise(50))
	if current := s.Get(w.Collection, w.Key); current != nil {
		w.Expect = current.Revision
	}
	return commit(t, s, w).Entry
}

func TestHistoryOfSmallChangesIsSmall(t *testing.T) {
	s := open(t, mvcc.Options{HistoryBytes: 1 << 20})
	for n := range 2000 {
		sibling(t, s, n%20)
	}
	if lost := s.CompactRevision("things"); lost != 0 {
		t.Errorf("2,000 revisions of 5 KB do not fit in 1 MiB: those up to %d are lost", lost)
	}
}

func TestOnlyObjectsInUseAreHeldPlain(t *testing.T) {
	budget := mvcc.NewBudget(1<<30, 0)
	s := open(t, mvcc.Options{Budget: budget})
	var entries []*mvcc.Entry
	for n := range 1000 {
		entries = append(entries, sibling(t, s, n))
	}
	read := func() (cached int64) {
		before := budget.Used()
		for _, entry := range entries {
			entry.Data()
		}
		sweep(t, s)
		return budget.Used() - before
	}
	sweep(t, s)
	idle := budget.Used()
	if scan, again := read(), read(); scan != 0 || again < 5_000_000 {
		t.Errorf("1,000 objects of 5 KB add %d bytes to the cache when they are read once, and %d when read again", scan, again)
	}
	if allocations := testing.AllocsPerRun(10, func() { entries[0].Data() }); allocations != 0 {
		t.Errorf("reading an object in use allocates %v times", allocations)
	}
	for range 450 {
		sweep(t, s)
	}
	if left := budget.Used() - idle; left != 0 {
		t.Errorf("%d bytes are still cached for objects that nobody reads", left)
	}
}

func TestListsCacheTheirEncodingsAsDeltas(t *testing.T) {
	budget := mvcc.NewBudget(1<<30, 0)
	s, list := open(t, mvcc.Options{Budget: budget}), mvcc.ListCache{Format: "upper"}
	var entries []*mvcc.Entry
	for n := range 100 {
		entries = append(entries, sibling(t, s, n))
	}
	before := budget.Used()
	for _, entry := range entries {
		list.Add(entry, bytes.ToUpper(entry.AppendData(nil)))
	}
	if used := budget.Used() - before; used < 5000 || used > 40_000 {
		t.Errorf("100 like encodings of 5 KB are counted as %d bytes", used)
	}
	later := mvcc.ListCache{Format: "upper"}
	for _, entry := range entries {
		got, found := later.Append(nil, entry)
		if _, plain := entry.CachedEncoding("upper"); !found || plain || !bytes.Equal(got, bytes.ToUpper(entry.Data())) {
			t.Fatalf("%s is cached (%v, and as plain bytes %v) as %q", entry.Key, found, plain, got)
		}
	}
	if err := s.Close(); err != nil || budget.Used() != 0 {
		t.Errorf("after closing (%v), %d bytes are in use", err, budget.Used())
	}
}

func TestForksPackBesideTheirOrigin(t *testing.T) {
	origin := open(t, mvcc.Options{})
	for n := range 50 {
		sibling(t, origin, n)
	}
	want := origin.Get("things", "0").Data()
	for f := range 4 {
		t.Run(fmt.Sprint(f), func(t *testing.T) {
			t.Parallel()
			fork, err := origin.Fork(time.Now)
			if err != nil {
				t.Fatal(err)
			}
			defer fork.Close()
			sibling(t, origin, 100+f)
			for n := range 100 {
				if stored := sibling(t, fork, n%50).Body.Stored(); len(stored) > 100 {
					t.Fatalf("an update of an inherited object takes %d bytes", len(stored))
				}
			}
			if !bytes.Equal(origin.Get("things", "0").AppendData(nil), want) {
				t.Error("the origin's object has changed")
			}
		})
	}
}
