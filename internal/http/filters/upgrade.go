package filters

import "context"

// allowUpgrade lets a request that has a deadline outlive it, if it becomes a stream in time. Until then it
// is a request like any other, so asking for an upgrade evades neither the deadline nor flow control.
// stopInterrupt keeps the deadline from the connection. The caller must call release.
func (c *Config) allowUpgrade(x *exchange, stopInterrupt func()) (release func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(x.r.Context()))
	liftDeadline := context.AfterFunc(x.r.Context(), cancel)
	forgetServer := context.AfterFunc(c.Running, cancel)
	x.r.UpgradeContext = ctx
	x.w.onHijack = func() {
		liftDeadline()
		stopInterrupt()
		x.ticket.Release()
		x.span.Upgraded()
	}
	return func() {
		forgetServer()
		cancel()
	}
}
