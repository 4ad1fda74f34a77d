// Package mvcctest holds the contract that every store meets, as a test against a simple model.
package mvcctest

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A Subject is a kind of store under test.
type Subject struct {
	// Open returns the store. If Durable is set it is called again after Close, and must find the same data.
	Open    func(t *testing.T, options mvcc.Options) *mvcc.Store
	Durable bool
}

// An object is what the model knows of an entry.
type object struct {
	Key, App, Node string
	Revision       int64
}

// data has parts that depend on the app, the key and the node, so that objects are packed in every way, or too short for that.
func (o object) data() []byte {
	seed := func(text string) uint64 { return uint64(crc32.ChecksumIEEE([]byte(text))) }
	spec := slices.Concat(Text(seed(o.App), 300*len(o.App)), Text(seed(o.Key), 100), Text(seed(o.Node), 4*len(o.Node)))
	return fmt.Appendf(nil, `{"metadata":{"resourceVersion":"%d"},"spec":"%s"}`, o.Revision, spec)
}

// A write is an entry of the model's log. After is zero for a delete, and Before for a create.
type write struct {
	collection    string
	revision      int64
	before, after object
}

type selection struct{ collection, namespace, name, app, node string }

func (s selection) has(o object) bool {
	namespace, name, _ := strings.Cut(o.Key, "/")
	fits := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return o.Key != "" && fits(s.namespace, namespace) && fits(s.name, name) && fits(s.app, o.App) && fits(s.node, o.Node)
}

func (s selection) query() mvcc.Query {
	nonEmpty := func(set map[string]string) map[string]string {
		maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
		return set
	}
	return mvcc.Query{
		Collection: s.collection, Namespace: s.namespace,
		Labels: labels.SelectorFromSet(nonEmpty(map[string]string{"app": s.app})),
		Fields: fields.SelectorFromSet(nonEmpty(map[string]string{mvcc.NameField: s.name, "spec.nodeName": s.node})),
	}
}

type watch struct {
	selection
	after   int64
	watcher *mvcc.Watcher
}

type trial struct {
	*testing.T
	dice    *rand.Rand
	store   *mvcc.Store
	log     []write
	watches []*watch
	// compacted is the revision before which reads must fail.
	compacted int64
}

// Run plays random operations to a store and to the model, and compares every result.
func Run(t *testing.T, subject Subject, seed uint64, operations int) {
	// A history this short is trimmed all the time.
	options := mvcc.Options{HistoryBytes: 64 << 10}
	r := &trial{T: t, dice: rand.New(rand.NewPCG(seed, 0)), store: subject.Open(t, options)}
	for range operations {
		switch roll := r.dice.IntN(100); {
		case roll < 60:
			r.write()
		case roll < 85:
			r.list()
		case roll < 90:
			r.startWatch()
		case roll < 98:
			r.readWatches()
		case roll < 99:
			r.compacted = max(r.compacted, r.pastRevision())
			r.store.Compact(r.compacted)
			r.must(r.store.Sweep())
		case subject.Durable:
			r.must(r.store.Close())
			r.store, r.watches = subject.Open(t, options), nil
		}
	}
	r.readWatches()
	r.must(r.store.Close())
}

func (r *trial) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *trial) pick(options ...string) string { return options[r.dice.IntN(len(options))] }

func (r *trial) name() string { return fmt.Sprint("n", r.dice.IntN(30)) }

func (r *trial) pastRevision() int64 {
	if len(r.log) == 0 {
		return r.store.Revision()
	}
	return r.log[max(0, len(r.log)-1-r.dice.IntN(150))].revision
}

func (r *trial) selection() selection {
	return selection{
		collection: r.pick("pods", "pods", "pods", "rare"), namespace: r.pick("", "", "a", "a-b"),
		name: r.pick("", "", "", "", r.name()), app: r.pick("", "", "x", "y"), node: r.pick("", "", "left"),
	}
}

func (r *trial) stateAt(collection string, revision int64) map[string]object {
	state := map[string]object{}
	for _, w := range r.log {
		if w.collection == collection && w.revision <= revision {
			delete(state, w.before.Key)
			if w.after.Key != "" {
				state[w.after.Key] = w.after
			}
		}
	}
	return state
}

func (r *trial) write() {
	collection, key := r.selection().collection, r.pick("a", "a-b", "a0")+"/"+r.name()
	last := r.store.Revision()
	before := r.stateAt(collection, last)[key]
	w := mvcc.Write{Collection: collection, Key: key, Expect: before.Revision}
	var after object
	if before.Key == "" || r.dice.IntN(4) > 0 {
		after = object{Key: key, App: r.pick("", "x", "y"), Node: r.pick("", "left", "right")}
		var labels, fields mvcc.PairsBuilder
		fields.Add("spec.nodeName", after.Node)
		if after.App != "" {
			labels.Add("app", after.App)
		}
		w.Data, w.Labels, w.Fields = after.data(), labels.Pairs(), fields.Pairs()
	}
	if r.dice.IntN(10) == 0 {
		w.Expect++
		if _, err := r.store.Commit(w); !errors.Is(err, mvcc.ErrConflict) {
			r.Fatalf("a stale write to %s gave %v", key, err)
		}
		return
	}
	events, err := r.store.Commit(w)
	r.must(err)
	if after.Key != "" {
		after.Revision = events[0].Revision
	}
	if events[0].Revision <= last || r.store.Revision() < events[0].Revision {
		r.Fatalf("a write after revision %d has %d, and the store is at %d", last, events[0].Revision, r.store.Revision())
	}
	r.log = append(r.log, write{collection, events[0].Revision, before, after})
	if got := r.objectOf(r.store.Get(collection, key)); got != after {
		r.Fatalf("after writing %+v, Get gives %+v", after, got)
	}
}

func (r *trial) objectOf(e *mvcc.Entry) object {
	if e == nil {
		return object{}
	}
	o := object{e.Key, e.Labels.Get("app"), e.Fields.Get("spec.nodeName"), e.Revision}
	if string(e.Data()) != string(o.data()) {
		r.Fatalf("the entry %+v holds %s", o, e.Data())
	}
	return o
}

// refused reports whether a read of the past was refused, and checks that it was if and only if it had to be.
func (r *trial) refused(collection string, revision int64, err error) bool {
	r.Helper()
	// Even the collection that churns most keeps an eighth of the history, which is this many of the model's writes.
	const surelyKept = 8
	recent := len(r.log) <= surelyKept || revision >= r.log[len(r.log)-surelyKept].revision
	switch compacted := errors.Is(err, mvcc.ErrCompacted); {
	case compacted && recent && revision >= r.compacted, !compacted && revision < r.compacted:
		r.Fatalf("reading %s at %d, compacted to %d, gave %v", collection, revision, r.compacted, err)
	case compacted:
		return true
	}
	r.must(err)
	return false
}

func (r *trial) list() {
	s, window := r.selection(), mvcc.Window{Limit: r.dice.IntN(3) * 7}
	if r.dice.IntN(2) == 0 {
		window.Revision = r.pastRevision()
	}
	var got []object
	var remaining []int64
	for query := s.query(); ; r.write() {
		page, err := r.store.List(query, window)
		if window.Revision != 0 && r.refused(s.collection, window.Revision, err) {
			return
		}
		r.must(err)
		for _, entry := range page.Entries {
			got = append(got, r.objectOf(entry))
		}
		window.Revision = page.Revision
		if !page.More {
			break
		}
		window.From = got[len(got)-1].Key + "\x00"
		if !query.Selective() {
			remaining = append(remaining, int64(len(got))+page.Remaining)
		}
	}
	want := slices.SortedFunc(maps.Values(r.stateAt(s.collection, window.Revision)), func(a, b object) int { return strings.Compare(a.Key, b.Key) })
	want = slices.DeleteFunc(want, func(o object) bool { return !s.has(o) })
	if !slices.Equal(want, got) || slices.ContainsFunc(remaining, func(total int64) bool { return total != int64(len(want)) }) {
		r.Fatalf("list %+v in %+v, with totals %v (-model +store):\n%s", s, window, remaining, cmp.Diff(want, got))
	}
}

func (r *trial) startWatch() {
	w := &watch{selection: r.selection(), after: r.pastRevision()}
	var err error
	if w.watcher, err = r.store.Watch(r.Context(), w.query(), w.after); r.refused(w.collection, w.after, err) {
		return
	}
	r.watches = append(r.watches, w)
	if len(r.watches) > 10 {
		r.watches[0].watcher.Stop()
		r.watches = r.watches[1:]
	}
}

func (r *trial) readWatches() {
	for _, w := range r.watches {
		var want, got []string
		for _, logged := range r.log {
			gone := logged.before
			gone.Revision = logged.revision
			switch was, is := w.has(logged.before), w.has(logged.after); {
			case logged.collection != w.collection || logged.revision <= w.after:
			case was && is:
				want = append(want, fmt.Sprint("MODIFIED", logged.after))
			case is:
				want = append(want, fmt.Sprint("ADDED", logged.after))
			case was:
				want = append(want, fmt.Sprint("DELETED", gone))
			}
		}
		w.after = r.store.Revision()
		changes, err := w.watcher.Take()
		r.must(err)
		for _, change := range changes {
			got = append(got, fmt.Sprint(string(change.Type), r.objectOf(change.Entry())))
		}
		if !slices.Equal(want, got) {
			r.Fatalf("watch %+v (-model +store):\n%s", w.selection, cmp.Diff(want, got))
		}
	}
}
