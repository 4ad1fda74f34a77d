package registry

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A mirror is a view of the revisions of one collection's objects, and the store behind it.
type mirror struct {
	*testing.T
	store *mvcc.Store
	view  *View[Index[string, int64]]
	// derived counts the objects that the view has read, and broken is a key that it cannot.
	derived int
	broken  string
}

func newMirror(t *testing.T) *mirror {
	store, err := mvcc.Open(mvcc.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	m, index := &mirror{T: t, store: store}, NewIndex[string, int64](strings.Compare)
	derive := func(entry *resource.Entry) (*resource.Entry, error) {
		m.derived++
		if entry.Key == m.broken {
			return nil, errors.New("broken")
		}
		return entry, nil
	}
	apply := func(before, after *resource.Entry) {
		if before != nil {
			index.Delete(before.Key, "")
		}
		if after != nil {
			index.Set(after.Key, "", after.Revision)
		}
	}
	things := &resource.Resource{Storage: resource.Storage{Collection: "things"}}
	m.view = NewView(New(Config{Store: store}), index.Snapshot, Follow(things, derive, apply))
	return m
}

// write stores or deletes an object, and returns its revision, or 0 if it is gone.
func (m *mirror) write(key string, keep bool) int64 {
	write := mvcc.Write{Collection: "things", Key: key}
	if current := m.store.Get("things", key); current != nil {
		write.Expect = current.Revision
	} else if !keep {
		return 0
	}
	if keep {
		write.Data = []byte(`{"metadata":{}}`)
	}
	if _, err := m.store.Commit(write); err != nil {
		m.Error(err)
	}
	if !keep {
		return 0
	}
	return m.store.Get("things", key).Revision
}

func (m *mirror) get() Index[string, int64] {
	index, err := m.view.Get()
	if err != nil {
		m.Error(err)
	}
	return index
}

func TestViewFollowsWritesAcrossGaps(t *testing.T) {
	m, random := newMirror(t), rand.New(rand.NewPCG(1, 2))
	var want, earlier [40]int64
	snapshot := m.get()
	for range 300 {
		for range random.IntN(8) {
			n := random.IntN(len(want))
			want[n] = m.write(fmt.Sprint(n), random.IntN(3) > 0)
		}
		if random.IntN(4) == 0 {
			m.store.Compact(m.store.Revision())
		}
		current := m.get()
		for n := range want {
			if got := current.Get(fmt.Sprint(n), ""); got != want[n] {
				t.Fatalf("object %d is at revision %d, want %d", n, got, want[n])
			}
			if snapshot.Get(fmt.Sprint(n), "") != earlier[n] {
				t.Fatalf("object %d has changed in an earlier snapshot", n)
			}
		}
		snapshot, earlier = current, want
	}
}

func TestViewReadsOnlyWhatHasChanged(t *testing.T) {
	m := newMirror(t)
	expect := func(when string, want int) {
		t.Helper()
		if m.derived != want {
			t.Errorf("%s: %d objects were read, want %d", when, m.derived, want)
		}
		m.derived = 0
	}
	for n := range 100 {
		m.write(fmt.Sprint(n), true)
	}
	expect("before the first use", 0)
	m.get()
	expect("at the first use", 100)
	m.write("7", true)
	m.write("7", true)
	m.get()
	m.get()
	expect("after two writes to one object", 1)
	m.write("8", true)
	m.store.Compact(m.store.Revision())
	m.get()
	expect("after a gap", 1)
}

func TestViewReportsAnUnreadableObjectUntilItGoes(t *testing.T) {
	m := newMirror(t)
	m.write("bad", true)
	m.get()
	m.broken = "bad"
	for _, key := range []string{"bad", "good"} {
		m.write(key, true)
		if index, err := m.view.Get(); err == nil || index.Has("bad") {
			t.Errorf("after a write to %s: error %v, and the former state is kept: %t", key, err, index.Has("bad"))
		}
	}
	m.write("bad", false)
	if !m.get().Has("good") {
		t.Error("the readable object is missing")
	}
}

func TestWriteIsInForceWhenItReturns(t *testing.T) {
	m := newMirror(t)
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() {
			key := fmt.Sprint(writer)
			for n := range 300 {
				want := m.write(key, n%3 != 2)
				if got := m.get().Get(key, ""); got != want {
					t.Errorf("object %s is at revision %d, want %d", key, got, want)
				}
			}
		})
	}
	writers.Wait()
}

func TestViewAndFeedSeeAReloadAtTheSameRevision(t *testing.T) {
	m := newMirror(t)
	reload := func(unreadable string) {
		write := mvcc.Write{Collection: "things", Key: "a", Data: []byte(`{"metadata":{}}`), Header: mvcc.Header{Unreadable: unreadable}}
		mvcc.Replica{Store: m.store}.Replace([]mvcc.Update{{Write: write, Revision: 5}}, 7)
	}
	var fed *resource.Entry
	feed := New(Config{Store: m.store}).NewFeed()
	readFeed := func() { feed.Read(func() { fed = nil }, func(c Change) { fed = c.Entry }) }

	m.broken = "a"
	reload("its key is missing")
	readFeed()
	if _, err := m.view.Get(); err == nil {
		t.Fatal("the unreadable object is not reported")
	}

	advanced := m.store.Advanced(m.store.Revision())
	m.broken = ""
	reload("")
	if !m.get().Has("a") {
		t.Error("the view lacks the object that has become readable")
	}
	readFeed()
	if fed == nil || fed.Unreadable != "" {
		t.Errorf("the feed has passed on %+v", fed)
	}
	select {
	case <-advanced:
	default:
		t.Error("those who wait for the store are not woken")
	}
}
