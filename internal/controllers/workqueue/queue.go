package workqueue

import (
	"context"
	"time"

	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/observability/panics"
	"github.com/keelson/keelson/internal/registry/client"
)

const (
	// laneWorkers is how many keys of one namespace a queue syncs at once. Their writes share an fsync.
	laneWorkers = 32
	// queueWorkers is how many keys a queue syncs at once, besides those that have taken longer than stalledAfter.
	queueWorkers = 64
	stalledAfter = 20 * time.Millisecond

	firstBackoff = 5 * time.Millisecond
	maxBackoff   = time.Minute
)

// A SyncFunc does what a key calls for. If it fails, it is called again after a back-off.
// So it can simply return a conflict, or the news that its object has just gone.
type SyncFunc func(ctx context.Context, key Key) error

// A Queue syncs each key that is added, at least once after it was added, and never twice at the same time.
//
// Keys wait in a lane for each namespace, and the lanes take turns. Workers are
// started when there are keys, and end when there are none. A lane can occupy
// only laneWorkers of them, and one that stalls, as on a slow webhook, gives
// its place to a new one. So stuck keys, however many and in however many
// namespaces, hold up only their own lanes.
type Queue struct {
	name    string
	manager *Manager
	pool    *pool
	sync    SyncFunc

	// The pool's lock guards the rest.
	states map[Key]state
	lanes  map[Key]*lane
	// turns has the lanes in which a key could start.
	turns []*lane
	// busy counts the syncs in progress that have not stalled.
	busy   int
	failed map[Key]*failure
	// began has when each sync in progress did.
	began  map[Key]time.Time
	counts metrics.QueueCounts
}

type state int

const (
	inactive state = iota
	waiting
	syncing
	// outdated is syncing, and added again since.
	outdated
)

type lane struct {
	waiting []waitingKey
	syncing int
	hasTurn bool
}

type waitingKey struct {
	key   Key
	since time.Time
}

type failure struct {
	err     error
	backoff time.Duration
	retry   *time.Timer
	logged  bool
}

// NewQueue returns a queue, which costs nothing while it is empty. Its name is for errors and metrics.
func (m *Manager) NewQueue(name string, sync SyncFunc) *Queue {
	q := &Queue{name: name, manager: m, pool: &m.pool, sync: sync}
	m.pool.queues = append(m.pool.queues, q)
	return q
}

// Add has a key synced soon, even if it is backing off.
func (q *Queue) Add(key Key) {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	q.add(key)
}

func (q *Queue) add(key Key) {
	switch q.states[key] {
	case inactive:
		q.pool.activate()
		q.enqueue(key)
		q.startWorkers()
	case syncing:
		q.states[key] = outdated
	}
}

func (q *Queue) enqueue(key Key) {
	if q.states == nil {
		q.states, q.lanes, q.began = map[Key]state{}, map[Key]*lane{}, map[Key]time.Time{}
	}
	l := q.lanes[key.lane()]
	if l == nil {
		l = &lane{}
		q.lanes[key.lane()] = l
	}
	q.states[key] = waiting
	l.waiting = append(l.waiting, waitingKey{key, time.Now()})
	q.counts.Adds.Add(1)
	q.offerTurn(l)
}

func (q *Queue) offerTurn(l *lane) {
	if !l.hasTurn && len(l.waiting) > 0 && l.syncing < laneWorkers {
		l.hasTurn = true
		q.turns = append(q.turns, l)
	}
}

// take returns the key whose turn it is, if one may start.
func (q *Queue) take() (Key, bool) {
	if len(q.turns) == 0 || q.busy == queueWorkers || q.pool.stopped {
		return Key{}, false
	}
	l := q.turns[0]
	q.turns, l.hasTurn = q.turns[1:], false
	key, now := l.waiting[0].key, time.Now()
	q.counts.Waited(now.Sub(l.waiting[0].since))
	q.began[key] = now
	l.waiting = l.waiting[1:]
	l.syncing++
	q.busy++
	q.states[key] = syncing
	q.offerTurn(l)
	return key, true
}

func (q *Queue) startWorkers() {
	for {
		key, found := q.take()
		if !found {
			return
		}
		q.pool.workers.Go(func() { q.work(key) })
	}
}

// work syncs a key, and then others for as long as there are any.
func (q *Queue) work(key Key) {
	defer panics.Contain(q.manager.ctx)
	for found := true; found; {
		stall := time.AfterFunc(stalledAfter, q.replaceWorker)
		err := q.sync(q.manager.ctx, key)
		stalled := !stall.Stop()
		q.manager.catchUp()

		q.pool.mu.Lock()
		if !stalled {
			q.busy--
		}
		report := q.recordOutcome(key, err)
		failedKey := key
		q.release(key)
		key, found = q.take()
		q.startWorkers()
		q.pool.mu.Unlock()

		if report {
			q.manager.log.Warn("a controller will try again", "controller", q.name, "key", failedKey.String(), "error", err)
		}
	}
}

func (q *Queue) replaceWorker() {
	q.pool.mu.Lock()
	defer q.pool.mu.Unlock()
	q.busy--
	q.startWorkers()
}

// release ends a key's sync, and queues it again if it was added meanwhile.
func (q *Queue) release(key Key) {
	l := q.lanes[key.lane()]
	l.syncing--
	q.counts.Synced(time.Since(q.began[key]))
	delete(q.began, key)
	if q.states[key] == outdated {
		q.enqueue(key)
		return
	}
	delete(q.states, key)
	q.offerTurn(l)
	if l.syncing == 0 && len(l.waiting) == 0 {
		delete(q.lanes, key.lane())
	}
	if len(q.states) == 0 {
		q.states, q.lanes, q.began, q.turns = nil, nil, nil, nil // a map keeps the size of its largest backlog
	}
	q.pool.deactivate()
}

// recordOutcome sets or clears a key's back-off. It reports whether the error is worth logging:
// the first of a series is, unless it only says that someone else wrote first.
func (q *Queue) recordOutcome(key Key, err error) bool {
	f := q.failed[key]
	if f != nil {
		f.retry.Stop()
	}
	if err == nil || q.manager.ctx.Err() != nil {
		delete(q.failed, key)
		return false
	}
	if q.failed == nil {
		q.failed = map[Key]*failure{}
	}
	if f == nil {
		f = &failure{}
		q.failed[key] = f
	}
	q.counts.Retries.Add(1)
	f.err = err
	f.backoff = min(max(2*f.backoff, firstBackoff), maxBackoff)
	f.retry = time.AfterFunc(f.backoff, func() { q.Add(key) })
	if f.logged || isReported(err) || client.IgnoreLostRace(err) == nil {
		return false
	}
	f.logged = true
	return true
}
