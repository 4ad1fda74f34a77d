package resourcequota

import (
	"context"
	"sync"
)

// turns queues a server's charges by namespace. That is not needed for safety: it saves them from losing races to each other.
type turns struct {
	mu sync.Mutex
	// taken has the channel of the last in each queue, which is closed when that turn ends.
	taken map[string]chan struct{}
}

func (t *turns) await(ctx context.Context, namespace string) (done func(), err error) {
	mine := make(chan struct{})
	t.mu.Lock()
	if t.taken == nil {
		t.taken = map[string]chan struct{}{}
	}
	previous := t.taken[namespace]
	t.taken[namespace] = mine
	t.mu.Unlock()

	done = func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.taken[namespace] == mine {
			delete(t.taken, namespace)
		}
		close(mine)
	}
	if previous == nil {
		return done, nil
	}
	select {
	case <-previous:
		return done, nil
	case <-ctx.Done():
		done()
		return nil, ctx.Err()
	}
}
