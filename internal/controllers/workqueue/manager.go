// Package workqueue is the framework on which the server's controllers run.
//
// A controller has two halves. Its handlers are told of each write, in the
// order of revisions. They keep the controller's indexes and add keys to its
// queues, and they never block. Its sync functions take those keys, read the
// store and write to it, and may take as long as a webhook does.
//
// Handlers run one at a time under the Manager's lock, which so guards every
// index. A sync function reaches an index only through Manager.Current, which
// first hands on all writes that the store has published. What it sees there is
// thus at least as new as anything that it has read from the store, and as the
// write that queued its key. Nobody holds the lock during a write, so no
// controller waits for another.
package workqueue

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
)

// A Handler is told of one write. It must not block, write or call Manager.Current.
type Handler func(key Key, change registry.Change)

// A Manager feeds the store's writes to controllers, and runs their queues.
// Controllers register with it before Run or Settle is called.
type Manager struct {
	Registry *registry.Registry

	ctx context.Context
	log *slog.Logger

	// mu guards the fields below, and all that handlers touch. It is taken before the pool's.
	mu           sync.Mutex
	feed         *registry.Feed
	byCollection map[string][]Handler
	everything   []Handler
	resets       []func()
	timers       *btree.BTreeG[*Timer]
	timersSet    int64
	// timerSet wakes Run, which may have to wait for less long.
	timerSet chan struct{}

	pool pool
}

// NewManager returns a manager whose controllers work until ctx ends.
func NewManager(ctx context.Context, reg *registry.Registry, log *slog.Logger) *Manager {
	return &Manager{
		Registry: reg, ctx: ctx, log: log, feed: reg.NewFeed(), byCollection: map[string][]Handler{},
		timers: btree.NewG(16, (*Timer).before), timerSet: make(chan struct{}, 1),
	}
}

// Watch has a handler told of a resource's objects, each as if it had just been created, and then of its writes.
func (m *Manager) Watch(r *resource.Resource, handler Handler) {
	m.byCollection[r.Storage.Collection] = append(m.byCollection[r.Storage.Collection], handler)
}

// WatchAll is Watch for all resources, present and future.
func (m *Manager) WatchAll(handler Handler) { m.everything = append(m.everything, handler) }

// OnReset has reset called before handlers are told of the existing objects: at first, and again whenever the
// store cannot say what has changed, as after a replica has lost its watch. It must make the indexes empty.
func (m *Manager) OnReset(reset func()) { m.resets = append(m.resets, reset) }

// Current brings all indexes up to date with the store, and runs use under their lock. use must not block.
func (m *Manager) Current(use func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.feed.Read(m.reset, m.handle)
	m.fireTimers()
	use()
}

// Resync resets the handlers, and tells them again of every object. The caller is a sync function, outside Current.
func (m *Manager) Resync() {
	m.Current(func() { m.feed = m.Registry.NewFeed() })
	m.catchUp()
}

func (m *Manager) catchUp() (revision int64) {
	m.Current(func() { revision = m.feed.Revision() })
	return revision
}

func (m *Manager) reset() {
	m.timers.Clear(false)
	for _, reset := range m.resets {
		reset()
	}
}

func (m *Manager) handle(change registry.Change) {
	key := KeyOf(change.Collection, change.Latest())
	for _, handler := range m.byCollection[change.Collection] {
		handler(key, change)
	}
	for _, handler := range m.everything {
		handler(key, change)
	}
}

// batchInterval lets a stream of writes be handled in batches, and not with a wake-up each.
// Controllers that react to each other do not wait for it, since a worker catches up when it is done.
const batchInterval = 2 * time.Millisecond

// Run hands on writes until the manager's context ends, and then waits for the workers.
// It begins after delay, or with the first write if that comes sooner.
func (m *Manager) Run(delay time.Duration) {
	defer m.pool.stop()
	m.feed.NotifyApart(m.ctx, func() {
		select {
		case m.timerSet <- struct{}{}:
		default:
		}
	})
	revision, timeout := m.Registry.Revision(), time.After(delay)
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-m.Registry.Advanced(revision):
		case <-m.timerSet:
		case <-timeout:
		}
		m.Current(func() { revision, timeout = m.feed.Revision(), m.nextTimer() })
		select {
		case <-m.ctx.Done():
		case <-time.After(batchInterval):
		}
	}
}

// Settle returns once the controllers have nothing left to do. Keys that are backing off are tried
// at once, and if they fail again while nothing is written, it returns their errors, unless those are Reported.
func (m *Manager) Settle(ctx context.Context) error {
	retriedAt := int64(-1)
	for {
		select {
		case <-m.pool.whenIdle():
		case <-m.ctx.Done():
		case <-ctx.Done():
		}
		if err := errors.Join(ctx.Err(), m.ctx.Err()); err != nil {
			return errors.Join(err, m.pool.failures())
		}
		// If no key is queued from before the catch-up until after it, no write has gone unanswered.
		before, idle := m.pool.progress()
		revision := m.catchUp()
		after, _ := m.pool.progress()
		if !idle || after != before {
			continue
		}
		err := m.pool.failures()
		if retriedAt == revision || err == nil && retriedAt >= 0 {
			return err
		}
		retriedAt = revision
		m.pool.retryFailures()
	}
}
