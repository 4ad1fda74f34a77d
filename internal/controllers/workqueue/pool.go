package workqueue

import (
	"errors"
	"fmt"
	"sync"
)

// A pool is what a manager's queues share: one lock, and the knowledge of whether any has work.
type pool struct {
	mu     sync.Mutex
	queues []*Queue
	// active counts the keys that are waiting or being synced, and activations how often one has become so.
	active      int
	activations int64
	// idle, if anyone waits, is closed when no key is active.
	idle    chan struct{}
	stopped bool
	workers sync.WaitGroup
}

// activate and deactivate are called with mu held.
func (p *pool) activate() {
	p.active++
	p.activations++
}

func (p *pool) deactivate() {
	p.active--
	if p.active == 0 && p.idle != nil {
		close(p.idle)
		p.idle = nil
	}
}

func (p *pool) whenIdle() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.active == 0 {
		already := make(chan struct{})
		close(already)
		return already
	}
	if p.idle == nil {
		p.idle = make(chan struct{})
	}
	return p.idle
}

func (p *pool) progress() (activations int64, idle bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.activations, p.active == 0
}

// failures returns the errors of some of the keys whose last sync failed, other than those that are reported.
func (p *pool) failures() error {
	const most = 10
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, q := range p.queues {
		for key, f := range q.failed {
			if len(errs) == most {
				break
			}
			if !isReported(f.err) {
				errs = append(errs, fmt.Errorf("%s: %s: %w", q.name, key, f.err))
			}
		}
	}
	return errors.Join(errs...)
}

func (p *pool) retryFailures() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, q := range p.queues {
		for key := range q.failed {
			q.add(key)
		}
	}
}

// stop starts no more syncs, and waits for those that have begun.
func (p *pool) stop() {
	p.mu.Lock()
	p.stopped = true
	for _, q := range p.queues {
		for _, f := range q.failed {
			f.retry.Stop()
		}
	}
	p.mu.Unlock()
	p.workers.Wait()
}
