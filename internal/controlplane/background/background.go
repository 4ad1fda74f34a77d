// Package background runs goroutines that last as long as their owner.
package background

import (
	"context"
	"sync"

	"github.com/keelson/keelson/internal/observability/panics"
)

// A Group is goroutines that share one context, which Stop ends.
type Group struct {
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewGroup returns a group whose context has the values of ctx, and does not end with it.
func NewGroup(ctx context.Context) *Group {
	g := &Group{}
	g.ctx, g.stop = context.WithCancel(context.WithoutCancel(ctx))
	return g
}

// Context returns the context that Stop ends.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs work, which must return soon after its context ends.
func (g *Group) Go(work func(ctx context.Context)) {
	g.running.Go(func() {
		defer panics.Contain(g.ctx)
		work(g.ctx)
	})
}

// Stop ends the context. It does not wait.
func (g *Group) Stop() { g.stop() }

// Wait returns once all work has.
func (g *Group) Wait() { g.running.Wait() }
