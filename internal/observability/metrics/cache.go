package metrics

import (
	"maps"
	"slices"
	"sync"
)

// A cache finds series by a struct, at a fraction of the cost of finding them by their labels.
// Several keys may share a series, so long as they have the same owner and are therefore pruned together.
type cache[K comparable, V any] struct {
	// make finds or creates a key's series, and drop deletes them.
	make func(K) V
	drop func(K)

	mu   sync.RWMutex
	kept map[K]V
}

func (c *cache[K, V]) get(key K) V {
	c.mu.RLock()
	value, found := c.kept[key]
	c.mu.RUnlock()
	if found {
		return value
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kept == nil {
		c.kept = map[K]V{}
	}
	value = c.make(key) // two that race get the same series
	c.kept[key] = value
	return value
}

func (c *cache[K, V]) prune(gone func(K) bool) {
	// Requests wait for the lock, so gone is first asked without it. It remembers what it has said.
	c.mu.RLock()
	keys := slices.Collect(maps.Keys(c.kept))
	c.mu.RUnlock()
	if len(slices.DeleteFunc(keys, func(key K) bool { return !gone(key) })) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.kept {
		if gone(key) {
			c.drop(key)
			delete(c.kept, key)
		}
	}
}

// all returns a copy of what is kept.
func (c *cache[K, V]) all() map[K]V {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.kept)
}
