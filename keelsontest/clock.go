package keelsontest

import (
	"context"
	"testing"
	"time"

	"k8s.io/utils/clock"
)

// SetClock replaces [Options.Clock], so that a fork can have a time of its own. nil is the machine's clock.
func (e *Env) SetClock(c clock.PassiveClock) { e.controls.SetClock(c) }

// Settle returns once the server's controllers have nothing left to do, and all that is due to
// expire has. It does not wait for the test's own controllers, nor for finalizers that are theirs.
func (e *Env) Settle(t testing.TB) {
	t.Helper()
	must(t, e.TrySettle())
}

// TrySettle is Settle for TestMain, which has no test to fail.
func (e *Env) TrySettle() error { return e.controls.Settle(context.Background()) }

// AwaitQuiet waits for the test's own controllers. It returns once the server has settled, and then no client has had
// a request in progress for a period, which for 0 is 250 ms. Open watches and the renewal of Leases do not count.
// If that takes a minute longer than the period, it fails the test and shows the last requests.
//
// A controller that waits for longer than the period, as for a requeue, is taken to be quiet.
func (e *Env) AwaitQuiet(t testing.TB, period time.Duration) {
	t.Helper()
	must(t, e.controls.AwaitQuiet(context.Background(), period))
}
