package registry

import (
	"context"
	"time"

	"github.com/keelson/keelson/internal/resource"
)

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
		after := since
		if part := reg.storeOf(selection.Resource); part != reg.store {
			after = part.Revision() // since is not one of its revisions
		}
		watcher, err := reg.store.Watch(ctx, selectionQuery(selection), after)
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
