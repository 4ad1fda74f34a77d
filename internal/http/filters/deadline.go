package filters

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// lateResponse is how long past its deadline a request may take to say that it timed out.
const lateResponse = time.Second

// A deadline is the context of a request that has one. It also makes a blocked write of the response fail, lateResponse after it.
// Most requests never wait for anything, so it calls context.WithDeadline only once it is waited for or has ended.
type deadline struct {
	parent context.Context
	at     time.Time
	late   *time.Timer

	mu sync.Mutex
	// w is nil once it must be left alone.
	w      http.ResponseWriter
	ended  bool
	full   context.Context
	cancel context.CancelFunc
}

// newDeadline returns a context whose end must be called before the handler returns.
func newDeadline(parent context.Context, timeout time.Duration, w http.ResponseWriter) *deadline {
	d := &deadline{parent: parent, at: time.Now().Add(timeout), w: w}
	if earlier, found := parent.Deadline(); found && earlier.Before(d.at) {
		d.at = earlier
	}
	d.late = time.AfterFunc(timeout, d.interruptWrites)
	return d
}

func (d *deadline) interruptWrites() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.w != nil {
		_ = http.NewResponseController(d.w).SetWriteDeadline(time.Now().Add(lateResponse)) // fails only if the connection is gone
	}
}

// spareWrites lets the response outlast the deadline.
func (d *deadline) spareWrites() {
	d.late.Stop()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.w = nil
}

// end cancels the context.
func (d *deadline) end() {
	d.late.Stop()
	d.mu.Lock()
	d.w, d.ended = nil, true
	cancel := d.cancel
	d.mu.Unlock()
	if cancel != nil {
		cancel()
	}
}

func (d *deadline) complete() context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.full == nil {
		d.full, d.cancel = context.WithDeadline(d.parent, d.at)
		if d.ended {
			d.cancel()
		}
	}
	return d.full
}

// Deadline implements context.Context.
func (d *deadline) Deadline() (time.Time, bool) { return d.at, true }

// Done implements context.Context.
func (d *deadline) Done() <-chan struct{} { return d.complete().Done() }

// Err implements context.Context.
func (d *deadline) Err() error {
	d.mu.Lock()
	untouched := d.full == nil && !d.ended
	d.mu.Unlock()
	if untouched && d.parent.Err() == nil && time.Until(d.at) > 0 {
		return nil
	}
	return d.complete().Err()
}

// Value implements context.Context. Through it, package context finds the full context, for its cause and to attach others.
func (d *deadline) Value(key any) any {
	d.mu.Lock()
	source := d.full
	d.mu.Unlock()
	if source == nil {
		source = d.parent
	}
	return source.Value(key)
}
