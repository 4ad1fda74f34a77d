package keelsontest

import (
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

// SetClock replaces [Options.Clock], so that a fork can have a time of its own. nil is the machine's clock.
func (e *Env) SetClock(c clock.PassiveClock) {
	if c == nil {
		e.clock.source.Store(nil)
	} else {
		e.clock.source.Store(&c)
	}
}

type serverClock struct {
	source atomic.Pointer[clock.PassiveClock]
}

func (c *serverClock) now() time.Time {
	if source := c.source.Load(); source != nil {
		return (*source).Now()
	}
	return time.Now()
}

// catchUp expires what is due by an injected clock, so that the first request after a step finds it gone.
func (e *Env) catchUp() error {
	if e.clock.source.Load() == nil {
		return nil
	}
	return e.server.ControlPlane().Store().Sweep()
}
