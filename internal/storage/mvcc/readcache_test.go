package mvcc

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// A podStore has 100 pods, each on a node of its own and with a label of its own value.
type podStore struct {
	*Store
	t   *testing.T
	now time.Time
}

func newPodStore(t *testing.T, options Options) *podStore {
	s := &podStore{t: t, now: time.Unix(1000, 0)}
	options.Now = func() time.Time { return s.now }
	var err error
	s.Store, err = Open(options)
	s.must(err)
	for n := range 100 {
		s.put(n)
	}
	return s
}

func (s *podStore) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *podStore) put(n int) {
	w := Write{Collection: "pods", Key: fmt.Sprint("shop/pod-", n), Data: []byte(`{"metadata":{}}`)}
	w.Labels, w.Fields = LabelPairs(map[string]string{"n": fmt.Sprint(n)}), LabelPairs(map[string]string{nodeField: fmt.Sprint(n)})
	if current := s.Get(w.Collection, w.Key); current != nil {
		w.Expect = current.Revision
	}
	_, err := s.Commit(w)
	s.must(err)
}

func (s *podStore) pods() *collection { return s.current.Load().collection("pods") }

// source returns how a list at a revision finds its matches.
func (s *podStore) source(q Query, revision int64) listSource {
	source, err := s.sourceAt(s.pods(), s.pods().history.after(revision), &q)
	s.must(err)
	return source
}

func byLabel(key string) Query {
	return Query{Collection: "pods", Labels: labels.SelectorFromSet(labels.Set{key: "7"})}
}

func byField(name, value string) Query {
	return Query{Collection: "pods", Fields: fields.OneTermEqualSelector(name, value)}
}

func TestLabelIndexesCrowdOutOnlyIdleOnesOfTheirKind(t *testing.T) {
	s := newPodStore(t, Options{})
	for n := range maxLabelIndexes + 4 {
		if got := s.source(byLabel(fmt.Sprint("key-", n)), s.Revision()).indexed; got != (n < maxLabelIndexes) {
			t.Errorf("label %d is indexed: %v", n, got)
		}
	}
	for _, q := range []Query{byField(nodeField, "7"), byField(nodeField, ""), byField(NameField, "pod-7")} {
		if !s.source(q, s.Revision()).indexed {
			t.Errorf("a list by %v scans", q.Fields)
		}
	}
	s.now = s.now.Add(2 * indexBusy)
	if !s.source(byLabel("n"), s.Revision()).indexed {
		t.Error("an idle index keeps its place")
	}
}

func TestLaterPagesFindTheirSnapshot(t *testing.T) {
	s := newPodStore(t, Options{})
	for _, q := range []Query{{Collection: "pods"}, byLabel("n")} {
		first, err := s.List(q, Window{Limit: 1})
		s.must(err)
		s.put(7)
		if source := s.source(q, first.Revision); source.rebuilt || source.indexed != q.Selective() {
			t.Errorf("the second page by %v undoes events (%v), and has an index: %v", q.Labels, source.rebuilt, source.indexed)
		}
	}
	s.must(s.Sweep())
	if s.indexBytes.bytes.Load() == 0 {
		t.Error("the index and the snapshots are not counted")
	}
	s.now = s.now.Add(2 * indexIdle)
	s.must(s.Sweep())
	if parts := s.pods().readCache.parts; len(parts) > 0 || s.options.Budget.Used() != 0 {
		t.Errorf("after idle hours there are %d parts, and %d bytes in use", len(parts), s.options.Budget.Used())
	}
}

func TestResumedWatchReadsOnlyItsOwnEvents(t *testing.T) {
	s := newPodStore(t, Options{})
	from, byKey := s.Revision(), byField(NameField, "pod-7")
	byKey.Namespace = "shop"
	for round := 1; round <= 3; round++ {
		for n := range 100 {
			s.put(n)
		}
		for _, q := range []Query{byField(nodeField, "7"), byField(NameField, "pod-7"), byKey, byLabel("n")} {
			a, value := q.narrowest()
			if events, complete := s.eventsWith(s.pods(), from, a, value); len(events) != round || !complete {
				t.Errorf("a watch by %v reads %d events (complete: %v), want %d", a, len(events), complete, round)
			}
		}
	}
}

func TestReadersNeedNoWritersLock(t *testing.T) {
	s := newPodStore(t, Options{})
	s.sequencer.mu.Lock()
	s.writeMu.Lock()
	// Any of these would hang if it took either.
	entry := s.Get("pods", "shop/pod-7")
	s.CacheEncoding(entry, "json", nil)
	page, err := s.List(byLabel("n"), Window{Revision: s.Revision() - 1, Limit: 1})
	s.must(err)
	w, err := s.Watch(t.Context(), byField(nodeField, "7"), firstRevision)
	s.must(err)
	changes, err := w.Take()
	s.must(err)
	s.must(s.Err())
	s.Advanced(s.Revision())
	_, all := s.All()
	since, _, _ := s.Since(firstRevision)
	own, _, _ := s.Changes("pods", firstRevision)
	if len(page.Entries) != 1 || len(changes) != 1 || len(s.KeyHistory("pods", entry.Key).Events) != 1 {
		t.Errorf("the list has %d entries, and the watch %d changes", len(page.Entries), len(changes))
	}
	if len(since) != s.Count("pods") || len(own) != len(since) || all != s.Changed("pods").Load() {
		t.Errorf("Since has %d events and Changes %d, at revision %d", len(since), len(own), all)
	}
}

func TestEmptyCollectionsGoWithTheirHistory(t *testing.T) {
	s := newPodStore(t, Options{})
	created, err := s.Commit(Write{Collection: "widgets", Key: "a", Data: []byte(`{"metadata":{}}`)})
	s.must(err)
	deleted, err := s.Commit(Write{Collection: "widgets", Key: "a", Expect: created[0].Revision})
	s.must(err)
	_, err = s.List(Query{Collection: "never-written"}, Window{})
	s.must(err)
	s.now = s.now.Add(2 * time.Hour)
	s.must(s.Sweep())
	if count := s.current.Load().collections.len(); count != 1 {
		t.Errorf("the store has %d collections, want only that of the pods", count)
	}
	_, err = s.Watch(t.Context(), Query{Collection: "widgets"}, created[0].Revision)
	_, _, complete := s.Changes("widgets", created[0].Revision)
	if err == nil || complete || s.Changed("widgets").Load() < deleted[0].Revision {
		t.Errorf("the delete can be missed: a watch gives %v, Changes is complete: %v", err, complete)
	}
	if _, _, complete := s.Changes("pods", s.Changed("pods").Load()); !complete {
		t.Error("a reader of another collection has to start again")
	}
}
