package resourcequota

import (
	"slices"
	"sync"

	"github.com/keelson/keelson/internal/resource"
)

// A batcher lets the writes to one namespace share their updates of its quotas.
//
// Each write joins its namespace's queue. One at a time is the leader: it takes all that wait, commits them, and steps
// down. Those that arrive meanwhile make the next batch, so a lone write waits for nothing, and a crowd needs few
// updates. The leader works in its own request, and if that ends early, the next leader takes over what is unfinished.
// None of this is needed for safety, which comes from the compare-and-swap.
type batcher struct {
	mu     sync.Mutex
	queues map[string]*chargeQueue
}

type chargeQueue struct {
	// leadership holds a token while there is a leader.
	leadership chan struct{}

	// The batcher's lock guards the rest.
	waiting []*pendingCharge
	// writers counts the calls of submit in progress. The last of them drops the queue.
	writers int
}

// A pendingCharge belongs to the leader until done is closed.
type pendingCharge struct {
	charge
	// quotas are the names, in order, of those that it has yet to be added to.
	quotas []string
	err    error
	done   chan struct{}
}

func (p *pendingCharge) finish(err error) {
	p.err = err
	close(p.done)
}

func (p *pendingCharge) finished() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// submit returns once commit has finished a charge, in this call or in another's, or the write's context has ended.
func (b *batcher) submit(c charge, quotas []string, commit func(leader *resource.Attributes, batch []*pendingCharge)) error {
	// The leader may still be reading after this call has given up, so it gets attributes that the request will not change.
	ctx := c.write.Context
	c.write = new(*c.write)
	c.write.Request = new(*c.write.Request)
	own := &pendingCharge{charge: c, quotas: quotas, done: make(chan struct{})}
	queue := b.join(own)
	defer b.leave(c.write.Namespace, queue)
	for !own.finished() {
		if err := ctx.Err(); err != nil {
			return err
		}
		select {
		case <-own.done:
		case <-ctx.Done():
		case queue.leadership <- struct{}{}:
			b.lead(queue, own, commit)
		}
	}
	return own.err
}

func (b *batcher) join(p *pendingCharge) *chargeQueue {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queues == nil {
		b.queues = map[string]*chargeQueue{}
	}
	queue := b.queues[p.write.Namespace]
	if queue == nil {
		queue = &chargeQueue{leadership: make(chan struct{}, 1)}
		b.queues[p.write.Namespace] = queue
	}
	queue.waiting = append(queue.waiting, p)
	queue.writers++
	return queue
}

func (b *batcher) leave(namespace string, queue *chargeQueue) {
	b.mu.Lock()
	defer b.mu.Unlock()
	queue.writers--
	if queue.writers == 0 {
		delete(b.queues, namespace)
	}
}

func (b *batcher) lead(queue *chargeQueue, own *pendingCharge, commit func(*resource.Attributes, []*pendingCharge)) {
	defer func() { <-queue.leadership }()
	if own.finished() {
		return
	}
	b.mu.Lock()
	batch := slices.DeleteFunc(queue.waiting, func(p *pendingCharge) bool { return p.write.Context.Err() != nil })
	queue.waiting = nil
	b.mu.Unlock()
	defer func() { // also after a panic, which must not leave the others without a charge in the queue
		b.mu.Lock()
		defer b.mu.Unlock()
		queue.waiting = append(slices.DeleteFunc(batch, (*pendingCharge).finished), queue.waiting...)
	}()
	commit(own.write, batch)
}
