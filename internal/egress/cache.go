package egress

import (
	"crypto/sha256"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

// A ResponseCache keeps responses for a while. It holds only digests of the questions, which may be long or secret.
type ResponseCache[V any] struct{ responses *cache.LRUExpireCache }

// NewResponseCache returns an empty cache.
func NewResponseCache[V any]() ResponseCache[V] {
	return ResponseCache[V]{cache.NewLRUExpireCache(8192)}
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
