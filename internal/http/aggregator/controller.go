package aggregator

import (
	"context"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/observability/panics"
)

// roundGap lets a burst of changes, such as those for a chart's definitions, be dealt with in a few rounds.
const roundGap = 10 * time.Millisecond

// Run keeps a monitor for each extension server, until ctx ends.
func (a *Aggregator) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	monitors := map[*backend]context.CancelFunc{}
	for ctx.Err() == nil {
		since, current := a.Registry.Revision(), a.snapshot()
		for b, stop := range monitors {
			if current.backend(b.groupVersion) != b {
				stop()
				delete(monitors, b)
			}
		}
		for b := range current.backends.All() {
			if monitors[b] == nil {
				lifetime, stop := context.WithCancel(ctx)
				monitors[b] = stop
				running.Go(func() {
					defer panics.Contain(ctx)
					b.monitor(lifetime)
				})
			}
		}
		a.Registry.AwaitChange(ctx, since, 0, a.services.Resource())
		select {
		case <-ctx.Done():
		case <-time.After(roundGap):
		}
	}
}
