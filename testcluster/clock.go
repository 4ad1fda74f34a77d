package testcluster

import (
	"net/http"
	"sync"
	"time"
)

// A Clock stands still until it is set or stepped, and tells the clusters that follow it before such a call returns.
// It is a PassiveClock of k8s.io/utils/clock, so the test's own controllers can follow it too.
type Clock struct {
	mu        sync.Mutex
	now       time.Time
	followers map[*Cluster]bool
}

// NewClock returns a clock that shows a time.
func NewClock(now time.Time) *Clock { return &Clock{now: now} }

// Now returns the clock's time.
func (k *Clock) Now() time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.now
}

// Since returns how far the clock is past a time.
func (k *Clock) Since(t time.Time) time.Duration { return k.Now().Sub(t) }

// Step moves the clock on.
func (k *Clock) Step(d time.Duration) { k.move(func(now time.Time) time.Time { return now.Add(d) }) }

// SetTime sets the clock.
func (k *Clock) SetTime(t time.Time) { k.move(func(time.Time) time.Time { return t }) }

func (k *Clock) move(to func(time.Time) time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.now = to(k.now)
	for c := range k.followers {
		c.report(k.tell(c))
	}
}

func (k *Clock) tell(c *Cluster) error {
	return c.call(http.MethodPost, "clock", map[string]time.Time{"time": k.now}, nil)
}

func (k *Clock) forget(c *Cluster) {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.followers, c)
}

// SetClock replaces [Options.Clock], so that a fork can have a time of its own. nil is the machine's clock.
func (c *Cluster) SetClock(clock *Clock) { c.report(c.follow(clock)) }

func (c *Cluster) follow(clock *Clock) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock.forget(c)
	c.clock = clock
	if clock == nil {
		return c.call(http.MethodDelete, "clock", nil, nil)
	}
	clock.mu.Lock()
	defer clock.mu.Unlock()
	if clock.followers == nil {
		clock.followers = map[*Cluster]bool{}
	}
	clock.followers[c] = true
	return clock.tell(c)
}
