// Package testmode is what a test can do to a server besides using its API: inject faults, read the record of
// requests, set the clock, route webhooks and wait. Package keelsontest calls it in the test's process, and a host
// for tests serves it as subresources, so what goes in and comes out is plain data that JSON can carry.
//
//	controls.go    the hooks into a server, its clock, and waiting
//	exchange.go    one request on its way through those hooks; outages
//	record.go      the record of requests
//	match.go       choosing requests, and refusing a choice that can never hold
//	faults.go      faults; strike.go carries them out
//	privileges.go  the rights that a user needed, and those left unused
//	manifests.go   applying objects; account.go applies an operator's RBAC files
//	routes.go      where webhooks go
//	simulation.go  simulated nodes
package testmode

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/http/filters"
)

// Timeout bounds what would otherwise hang a test.
const Timeout = time.Minute

// Controls are a test's hold on one server. Call Hook before the server starts, and Attach once it has.
// The zero value is ready for that. The other methods are safe for concurrent use.
type Controls struct {
	// attached is closed once plane and ca are set. The server's controllers run before that.
	attached chan struct{}
	plane    *controlplane.ControlPlane
	ca       *pki.Pair
	// makesAccounts says that a controller gives each namespace its ServiceAccount.
	makesAccounts bool
	toEndpoints   bool

	clock  atomic.Pointer[clock.PassiveClock]
	faults faults
	record record
	needs  *needs
	routes routes

	mu      sync.Mutex
	open    map[*exchange]bool
	outages int
	// activity counts the beginnings and ends of the requests that keep a server from being quiet.
	activity int
}

// Fork returns the controls of a fork, which has this server's clock and routes.
func (c *Controls) Fork() *Controls {
	fork := &Controls{needs: &needs{origin: c.needs}}
	fork.clock.Store(c.clock.Load())
	fork.routes.list = c.Routes()
	return fork
}

// Hook gives a server that is about to start the hooks and the settings of a test.
func (c *Controls) Hook(cfg *config.Config, env *controlplane.Environment) {
	c.attached, c.open = make(chan struct{}), map[*exchange]bool{}
	if c.needs == nil {
		c.needs = &needs{}
	}
	c.makesAccounts, c.toEndpoints = slices.Contains(cfg.Lifecycle, "service-account"), cfg.RouteToEndpoints
	cfg.PodDeletionPause = cmp.Or(cfg.PodDeletionPause, config.TestPodDeletionPause)
	env.Now, env.RedirectWebhook = c.Now, c.redirect
	env.TestHooks = filters.TestHooks{Receive: c.receive, Intercept: c.intercept, Answered: c.answered}
}

// Attach tells the controls which server has their hooks.
func (c *Controls) Attach(plane *controlplane.ControlPlane, ca *pki.Pair) {
	c.plane, c.ca = plane, ca
	close(c.attached)
}

// SetClock replaces the server's clock. nil is the machine's.
func (c *Controls) SetClock(source clock.PassiveClock) {
	if source == nil {
		c.clock.Store(nil)
	} else {
		c.clock.Store(&source)
	}
}

// Now returns the server's time.
func (c *Controls) Now() time.Time {
	if source := c.clock.Load(); source != nil {
		return (*source).Now()
	}
	return time.Now()
}

// catchUp expires what is due by an injected clock, so that the first request after a step finds it gone.
func (c *Controls) catchUp() error {
	if c.clock.Load() == nil {
		return nil
	}
	return c.plane.Store().Sweep()
}

// Settle returns once the server's controllers have nothing left to do, and all that is due to expire has.
func (c *Controls) Settle(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if err := c.plane.Store().Sweep(); err != nil {
		return err
	}
	if err := c.plane.Settle(ctx); err != nil {
		return fmt.Errorf("the controllers have not settled: %w", err)
	}
	return nil
}

// DefaultQuiet outlasts the 100 ms at which client-go looks whether its caches have filled.
const DefaultQuiet = 250 * time.Millisecond

// AwaitQuiet returns once the server has settled, and then no client has had a request in progress for a period.
// Open watches and the renewal of Leases do not count.
func (c *Controls) AwaitQuiet(ctx context.Context, period time.Duration) error {
	if period < 0 {
		return fmt.Errorf("the quiet period is %v: it must not be negative", period)
	}
	if period == 0 {
		period = DefaultQuiet
	}
	limit := Timeout + period
	giveUp := time.After(limit)
	seen, since := -1, time.Now()
	for {
		activity, busy := c.busyWith()
		if activity != seen || len(busy) > 0 {
			if err := c.Settle(ctx); err != nil {
				return err
			}
			seen, since = activity, time.Now()
		} else if time.Since(since) >= period {
			return nil
		}
		select {
		case <-time.After(max(period/10, time.Millisecond)):
		case <-ctx.Done():
			return ctx.Err()
		case <-giveUp:
			var lines strings.Builder
			for _, r := range append(c.record.latest(10), busy...) {
				lines.WriteString("\n\t" + r.String())
			}
			return fmt.Errorf("the clients have not been quiet for %v within %v; their last requests were:%s", period, limit, &lines)
		}
	}
}

// busyWith returns the count of activity, and the requests that are in progress.
func (c *Controls) busyWith() (activity int, busy []Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for x := range c.open {
		if x.disturbs() && !x.longRunning {
			busy = append(busy, x.asked)
		}
	}
	return c.activity, busy
}
