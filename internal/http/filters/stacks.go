package filters

import (
	"context"
	"iter"
	"sync"
)

// maxIdleStacks bounds a pool. The garbage collector shrinks the stacks in it.
const maxIdleStacks = 64

// A stackPool runs a handler on stacks that have grown already. HTTP/2 starts a goroutine for each request,
// and to grow its stack would cost a twentieth of a get.
type stackPool struct {
	handle handler

	mu     sync.Mutex
	idle   []*stack
	closed bool
}

// A stack is a coroutine, so that to enter and leave it does not involve the scheduler.
type stack struct {
	exchange *exchange
	resume   func() (struct{}, bool)
	stop     func()
}

// newStackPool returns a pool that keeps stacks until ctx ends.
func newStackPool(ctx context.Context, handle handler) *stackPool {
	p := &stackPool{handle: handle}
	context.AfterFunc(ctx, p.close)
	return p
}

// run calls the handler. A panic reaches the caller, and ends the stack.
func (p *stackPool) run(x *exchange) {
	s := p.take()
	s.exchange = x
	s.resume()
	s.exchange = nil
	if !p.keep(s) {
		s.stop()
	}
}

func (p *stackPool) take() *stack {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		s := p.idle[last]
		p.idle[last] = nil
		p.idle = p.idle[:last]
		return s
	}
	s := &stack{}
	s.resume, s.stop = iter.Pull(func(pause func(struct{}) bool) {
		for more := true; more; more = pause(struct{}{}) {
			p.handle(s.exchange)
		}
	})
	return s
}

func (p *stackPool) keep(s *stack) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) == maxIdleStacks {
		return false
	}
	p.idle = append(p.idle, s)
	return true
}

func (p *stackPool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		s.stop()
	}
	p.idle, p.closed = nil, true
}
