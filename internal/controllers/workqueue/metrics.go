package workqueue

import (
	"time"

	"github.com/keelson/keelson/internal/observability/metrics"
)

// Loads returns the state of every queue.
func (m *Manager) Loads() []metrics.Queue {
	m.pool.mu.Lock()
	defer m.pool.mu.Unlock()
	loads := make([]metrics.Queue, len(m.pool.queues))
	for i, q := range m.pool.queues {
		load := metrics.Queue{Name: q.name, Counts: &q.counts, Depth: len(q.states) - len(q.began)}
		for _, began := range q.began {
			running := time.Since(began)
			load.Unfinished += running
			load.Longest = max(load.Longest, running)
		}
		loads[i] = load
	}
	return loads
}
