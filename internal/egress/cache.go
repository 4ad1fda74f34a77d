package egress

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"
)

// A ResponseCache keeps responses for a while. It holds only digests of the questions, which may be long or secret.
type ResponseCache[V any] struct {
	responses *cache.LRUExpireCache
	asking    *singleflight.Group
}

// NewResponseCache returns an empty cache.
func NewResponseCache[V any]() ResponseCache[V] {
	return ResponseCache[V]{cache.NewLRUExpireCache(8192), &singleflight.Group{}}
}

// GetOrLoad returns the response to a question. If it has none it calls ask, which also says
// how long its response may be kept. Errors are never kept.
func (m ResponseCache[V]) GetOrLoad(question string, ask func() (V, time.Duration, error)) (V, error) {
	key := sha256.Sum256([]byte(question))
	if response, found := m.responses.Get(key); found {
		return response.(V), nil
	}
	response, keep, err := ask()
	if err == nil && keep > 0 {
		m.responses.Add(key, response, keep)
	}
	return response, err
}

// GetOrShare is GetOrLoad, but those who have the same question at the same time share one call of ask.
// A caller whose context ends leaves, and the call goes on for the others: so ask needs a timeout of its own.
func (m ResponseCache[V]) GetOrShare(ctx context.Context, question string, ask func(context.Context) (V, time.Duration, error)) (V, error) {
	key := sha256.Sum256([]byte(question))
	if response, found := m.responses.Get(key); found {
		return response.(V), nil
	}
	shared := m.asking.DoChan(string(key[:]), func() (_ any, err error) {
		// No request's goroutine is there to recover, and a panic would end the process.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
		}()
		// A call that ended since the look above has left its response.
		return m.GetOrLoad(question, func() (V, time.Duration, error) { return ask(context.WithoutCancel(ctx)) })
	})
	select {
	case result := <-shared:
		response, _ := result.Val.(V) // which may be a nil interface
		return response, result.Err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}
