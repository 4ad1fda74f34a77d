package mvcc_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// An observation is what one read saw, to be held against the log of all writes once that is complete.
type observation struct {
	query mvcc.Query
	// A list has the entries at upTo. A watch has the events after one revision, at least up to upTo.
	after, upTo int64
	entries     []*mvcc.Entry
	events      []*mvcc.Event
	isWatch     bool
}

type race struct {
	*testing.T
	store *mvcc.Store

	mu           sync.Mutex
	log          []*mvcc.Event
	observations []observation
}

// An idleJournal takes every batch at once.
type idleJournal struct{ gatedJournal }

func (idleJournal) Append(mvcc.Batch) error { return nil }

func TestConcurrentReadsMatchTheModel(t *testing.T) {
	for name, journal := range map[string]mvcc.Journal{"memory": nil, "journal": idleJournal{}} {
		t.Run(name, func(t *testing.T) {
			r := &race{T: t, store: open(t, mvcc.Options{Journal: journal, HistoryBytes: 200 << 10})}
			var writers, readers sync.WaitGroup
			var reads atomic.Int64
			busy := func() bool { return reads.Load() < 1200 || r.store.CompactRevision("pods") == 0 }
			for seed := range uint64(4) {
				readers.Go(func() {
					dice := rand.New(rand.NewPCG(seed, 1))
					for ; busy(); reads.Add(1) {
						r.read(dice)
						runtime.Gosched()
					}
				})
				writers.Go(func() {
					dice := rand.New(rand.NewPCG(seed, 2))
					for n := int64(0); busy(); runtime.Gosched() {
						if n <= reads.Load() { // which keeps the log short
							r.write(dice)
							n++
						}
					}
				})
			}
			readers.Wait()
			writers.Wait()
			r.check()
		})
	}
}

func (r *race) write(dice *rand.Rand) {
	w := mvcc.Write{Collection: []string{"pods", "pods", "other"}[dice.IntN(3)], Key: fmt.Sprintf("ns%d/n%d", dice.IntN(3), dice.IntN(30))}
	if current := r.store.Get(w.Collection, w.Key); current != nil {
		w.Expect = current.Revision
		if r.store.Revision() < current.Revision || r.store.Changed(w.Collection).Load() < current.Revision {
			r.Errorf("Get has revision %d ahead of the counters", current.Revision)
		}
	}
	if w.Expect == 0 || dice.IntN(5) > 0 {
		w.Data = []byte(`{"metadata":{}}`)
		w.Labels = mvcc.LabelPairs(map[string]string{"app": fmt.Sprint(dice.IntN(3))})
		w.Fields = mvcc.LabelPairs(map[string]string{"spec.nodeName": fmt.Sprint(dice.IntN(3))})
	}
	events, err := r.store.Commit(w)
	if err != nil && !errors.Is(err, mvcc.ErrConflict) {
		r.Error(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, events...)
}

func (r *race) read(dice *rand.Rand) {
	o := observation{query: mvcc.Query{Collection: "pods", Namespace: []string{"", "", "ns1"}[dice.IntN(3)]}}
	switch dice.IntN(4) {
	case 0:
		o.query.Labels = labels.SelectorFromSet(labels.Set{"app": "1"})
	case 1:
		o.query.Fields = fields.OneTermEqualSelector("spec.nodeName", "2")
	case 2:
		o.query.Fields = fields.OneTermEqualSelector(mvcc.NameField, "n3")
	}
	o.after = max(1, r.store.Revision()-int64(dice.IntN(2)*dice.IntN(600)))
	var err error
	switch dice.IntN(10) {
	case 0:
		err = r.store.Sweep()
	case 1:
		o.query, o.isWatch = mvcc.Query{Collection: "pods"}, true
		var complete bool
		if o.events, o.upTo, complete = r.store.Changes("pods", o.after); !complete {
			return
		}
	case 2, 3, 4, 5:
		err = r.list(&o)
	default:
		err = r.watch(&o)
	}
	if err != nil && !errors.Is(err, mvcc.ErrCompacted) {
		r.Error(err)
	}
	if err == nil && o.upTo != 0 {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.observations = append(r.observations, o)
	}
}

func (r *race) list(o *observation) error {
	for window := (mvcc.Window{Revision: o.after, Limit: 9}); ; runtime.Gosched() {
		page, err := r.store.List(o.query, window)
		o.entries, o.upTo = append(o.entries, page.Entries...), page.Revision
		if err != nil || !page.More {
			return err
		}
		window.From = o.entries[len(o.entries)-1].Key + "\x00"
	}
}

func (r *race) watch(o *observation) error {
	w, err := r.store.Watch(r.Context(), o.query, o.after)
	if err != nil {
		return err
	}
	defer w.Stop()
	o.isWatch = true
	for range 4 {
		o.upTo = r.store.Revision()
		changes, err := w.Take()
		if err != nil {
			return err
		}
		for _, change := range changes {
			o.events = append(o.events, change.Event)
			if r.store.Revision() < change.Event.Revision {
				r.Errorf("a watcher has revision %d before it can be read", change.Event.Revision)
			}
		}
		runtime.Gosched()
	}
	return nil
}

func (r *race) check() {
	slices.SortFunc(r.log, func(a, b *mvcc.Event) int { return int(a.Revision - b.Revision) })
	for _, o := range r.observations {
		if len(o.events) > 0 {
			o.upTo = max(o.upTo, o.events[len(o.events)-1].Revision)
		}
		var events []*mvcc.Event
		state := map[string]*mvcc.Entry{}
		for _, event := range r.log {
			if event.Collection != "pods" || event.Revision > o.upTo {
				continue
			}
			state[event.Key()] = event.Entry
			if event.Revision > o.after && (o.query.Matches(event.Prev) || o.query.Matches(event.Entry)) {
				events = append(events, event)
			}
		}
		var entries []*mvcc.Entry
		for _, entry := range state {
			if o.query.Matches(entry) {
				entries = append(entries, entry)
			}
		}
		slices.SortFunc(entries, func(a, b *mvcc.Entry) int { return strings.Compare(a.Key, b.Key) })
		if o.isWatch && !slices.Equal(o.events, events) {
			r.Fatalf("a watch of %+v from %d to %d has %d events, want %d", o.query, o.after, o.upTo, len(o.events), len(events))
		}
		if !o.isWatch && !slices.Equal(o.entries, entries) {
			r.Fatalf("a list of %+v at %d has %d entries, want %d", o.query, o.upTo, len(o.entries), len(entries))
		}
	}
	if len(r.observations) < 500 || r.store.CompactRevision("pods") == 0 {
		r.Errorf("only %d reads were checked, with history trimmed up to %d", len(r.observations), r.store.CompactRevision("pods"))
	}
}

func TestNoWakeUpIsLost(t *testing.T) {
	s := open(t, mvcc.Options{})
	const writes = 3000
	last := s.Revision() + writes
	var watchers sync.WaitGroup
	for range 4 {
		// Each resumes its watch after every wake-up but one, and hangs if one that it is due does not come.
		watchers.Go(func() {
			for seen := int64(1); seen < last; {
				w := startWatch(t, s, mvcc.Query{Collection: "things"}, seen)
				for turn := 0; turn < 2 && seen < last; turn++ {
					<-w.Ready()
					for _, change := range take(t, w) {
						seen++
						if change.Event.Revision != seen {
							t.Errorf("got revision %d, want %d", change.Event.Revision, seen)
						}
					}
				}
				w.Stop()
			}
		})
	}
	for range writes {
		rewrite(t, s, "things", "a", 1)
		runtime.Gosched()
	}
	watchers.Wait()
}
