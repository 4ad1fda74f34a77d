package workqueue

import "time"

// A Timer calls a function once the server's clock has passed a time.
type Timer struct {
	manager *Manager
	at      time.Time
	// order tells apart the timers of one instant.
	order int64
	fire  func()
}

func (t *Timer) before(other *Timer) bool {
	if t.at.Equal(other.at) {
		return t.order < other.order
	}
	return t.at.Before(other.at)
}

// After has fire called, as a handler is, once the server's clock is past a time. A reset stops all timers.
// The caller is a handler, or is within Current.
func (m *Manager) After(at time.Time, fire func()) *Timer {
	m.timersSet++
	t := &Timer{manager: m, at: at, order: m.timersSet, fire: fire}
	m.timers.ReplaceOrInsert(t)
	select {
	case m.timerSet <- struct{}{}:
	default:
	}
	return t
}

// Stop keeps a timer, which may be nil, from firing. The caller is a handler, or is within Current.
func (t *Timer) Stop() {
	if t != nil {
		t.manager.timers.Delete(t)
	}
}

func (m *Manager) fireTimers() {
	for {
		t, found := m.timers.Min()
		if !found || !m.Registry.Now().After(t.at) {
			return
		}
		m.timers.DeleteMin()
		t.fire()
	}
}

// clockPoll is how soon a step of a test's clock is noticed, if nothing is written and nobody calls Settle.
const clockPoll = time.Second

// nextTimer returns a channel that receives when a timer may be due, or nil if there is none.
func (m *Manager) nextTimer() <-chan time.Time {
	t, found := m.timers.Min()
	if !found {
		return nil
	}
	return time.After(min(t.at.Sub(m.Registry.Now()), clockPoll))
}
