package mvcc_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

func podKey(n int) string { return fmt.Sprintf("team-%d/pod-%d", n%50, n) }

var podData = []byte(`{"metadata":{},"spec":"` + strings.Repeat("x", 2000) + `"}`)

// podWrite creates or replaces the pod with a number, which runs on the node with that number.
func podWrite(s *mvcc.Store, n int) mvcc.Write {
	var node mvcc.PairsBuilder
	node.Add("spec.nodeName", fmt.Sprint("node-", n))
	w := mvcc.Write{Collection: "pods", Key: podKey(n), Data: podData, Header: mvcc.Header{Fields: node.Pairs()}}
	if current := s.Get(w.Collection, w.Key); current != nil {
		w.Expect = current.Revision
	}
	return w
}

func podsOn(node int) mvcc.Query {
	return mvcc.Query{Collection: "pods", Fields: fields.OneTermEqualSelector("spec.nodeName", fmt.Sprint("node-", node))}
}

func withPods(t testing.TB, count int) *mvcc.Store {
	s := open(t, mvcc.Options{})
	for n := range 60 {
		commit(t, s, mvcc.Write{Collection: fmt.Sprint("resource-", n), Key: "a", Data: podData})
	}
	for n := range count {
		commit(t, s, podWrite(s, n))
	}
	return s
}

func atTwoSizes(b *testing.B, run func(b *testing.B, s *mvcc.Store, size int)) {
	for _, size := range []int{3000, 30_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) { run(b, withPods(b, size), size) })
	}
}

func BenchmarkGet(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, s *mvcc.Store, size int) {
		keys := make([]string, size)
		for n := range keys {
			keys[n] = podKey(n)
		}
		for n := 0; b.Loop(); n++ {
			s.Get("pods", keys[n%size])
		}
	})
}

func BenchmarkCreate(b *testing.B) {
	s := withPods(b, 3000)
	for n := 3000; b.Loop(); n++ {
		commit(b, s, podWrite(s, n))
	}
}

func BenchmarkFanOutTo1000(b *testing.B) {
	s := withPods(b, 100)
	watchers := make([]*mvcc.Watcher, 1000)
	for i := range watchers {
		watchers[i] = startWatch(b, s, mvcc.Query{Collection: "pods"}, s.Revision())
	}
	for b.Loop() {
		commit(b, s, podWrite(s, 0))
		for _, w := range watchers {
			<-w.Ready()
			take(b, w)
		}
	}
}

func BenchmarkResumeByNode(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, s *mvcc.Store, size int) {
		startWatch(b, s, podsOn(0), 1).Stop()
		for n := 0; b.Loop(); n++ {
			w := startWatch(b, s, podsOn(n%size), 1)
			if changes := take(b, w); len(changes) != 1 {
				b.Fatalf("the watch began with %d changes", len(changes))
			}
			w.Stop()
		}
	})
}

func BenchmarkLaterPage(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, s *mvcc.Store, _ int) {
		window := mvcc.Window{Revision: s.Revision(), From: podKey(1), Limit: 10}
		commit(b, s, podWrite(s, 0))
		for b.Loop() {
			if _, err := s.List(mvcc.Query{Collection: "pods"}, window); err != nil {
				b.Fatal(err)
			}
		}
	})
}
