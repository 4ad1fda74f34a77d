package registry

import (
	"context"
	"testing"

	"github.com/keelson/keelson/internal/resource"
)

func TestAwaitWritesWaitsOnlyForItsScope(t *testing.T) {
	var p inProgress
	namespaced := &resource.Resource{Names: resource.Names{Namespaced: true}}
	begin := func(namespace string) *pendingWrite {
		return p.begin(&resource.Request{Resource: namespaced, Namespace: namespace})
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	waits := func(namespace string) bool { return p.await(ended, writeScope{namespace: namespace}) != nil }

	first, second, third, elsewhere := begin("a"), begin("a"), begin("a"), begin("b")
	for _, w := range []*pendingWrite{second, third, first} {
		if !waits("a") {
			t.Error("a write in progress was not awaited")
		}
		w.end()
	}
	if waits("a") || !waits("b") {
		t.Errorf("waits in a: %t, in b: %t; want only in b", waits("a"), waits("b"))
	}
	elsewhere.end()
	if len(p.newest) != 0 {
		t.Errorf("scopes are left: %v", p.newest)
	}
}
