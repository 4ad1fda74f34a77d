package registry

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A View is a value compiled from some resources, such as an index of role
// bindings. It is rebuilt on the first read after one of them changes, so a
// write is in force by the time it returns, and an unread view costs nothing.
type View[V any] struct {
	build   func() (V, error)
	sources []mvcc.Counter

	mu      sync.Mutex
	current atomic.Pointer[builtView[V]]
}

type builtView[V any] struct {
	value    V
	revision int64
}

// NewView returns a view of what build makes of the sources. Calls of build do not overlap.
func NewView[V any](reg *Registry, build func() (V, error), sources ...*resource.Resource) *View[V] {
	v := &View[V]{build: build}
	for _, source := range sources {
		v.sources = append(v.sources, reg.store.Changed(source.Storage.Collection))
	}
	return v
}

// Get returns the value, which is shared and must not be changed.
func (v *View[V]) Get() (V, error) {
	wanted := v.revision()
	if built := v.current.Load(); built != nil && built.revision >= wanted {
		return built.value, nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if built := v.current.Load(); built != nil && built.revision >= wanted {
		return built.value, nil
	}
	revision := v.revision()
	value, err := v.build()
	if err == nil {
		v.current.Store(&builtView[V]{value, revision})
	}
	return value, err
}

func (v *View[V]) revision() (latest int64) {
	for _, source := range v.sources {
		latest = max(latest, source.Load())
	}
	return latest
}

// AwaitChange returns once one of the resources has changed after a revision,
// or ctx has ended, or timeout has run out, unless that is 0.
func (reg *Registry) AwaitChange(ctx context.Context, since int64, timeout time.Duration, resources ...*resource.Resource) {
	selections := make([]resource.Selection, len(resources))
	for i, r := range resources {
		selections[i].Resource = r
	}
	reg.AwaitMatch(ctx, since, timeout, selections...)
}

// AwaitMatch is AwaitChange for only the objects that are selected.
func (reg *Registry) AwaitMatch(ctx context.Context, since int64, timeout time.Duration, selections ...resource.Selection) {
	ctx, changed := context.WithCancel(ctx)
	defer changed()
	if timeout > 0 {
		defer time.AfterFunc(timeout, changed).Stop()
	}
	for _, selection := range selections {
		watcher, err := reg.store.Watch(ctx, selectionQuery(selection), since)
		if err != nil {
			return // so much has changed that the history is gone
		}
		go func() {
			defer changed()
			select {
			case <-watcher.Ready():
			case <-watcher.Context().Done():
			}
		}()
	}
	<-ctx.Done()
}
