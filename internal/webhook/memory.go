package webhook

import (
	"crypto/sha256"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
)

// A Memory keeps answers for a while. It holds only digests of the questions, which may be long or secret.
type Memory[V any] struct{ answers *cache.LRUExpireCache }

// NewMemory returns an empty memory.
func NewMemory[V any]() Memory[V] { return Memory[V]{cache.NewLRUExpireCache(8192)} }

// Recall returns the answer to a question. If it has none it calls ask, which also says
// how long its answer may be kept. Errors are never kept.
func (m Memory[V]) Recall(question string, ask func() (V, time.Duration, error)) (V, error) {
	key := sha256.Sum256([]byte(question))
	if answer, found := m.answers.Get(key); found {
		return answer.(V), nil
	}
	answer, keep, err := ask()
	if err == nil && keep > 0 {
		m.answers.Add(key, answer, keep)
	}
	return answer, err
}
