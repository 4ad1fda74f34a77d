package metrics

import "github.com/prometheus/client_golang/prometheus"

// Audit has the series of the audit. A nil Audit records nothing.
type Audit struct {
	events, rejected prometheus.Counter
	levels           cache[string, prometheus.Counter]
	errors           *prometheus.CounterVec
}

func defineAudit(f *familySet) *Audit {
	const prefix = "apiserver_audit_"
	a := &Audit{
		events:   f.counter(prefix+"event_total", "Audit events that were handed to the backends.").WithLabelValues(),
		rejected: f.counter(prefix+"requests_rejected_total", "Requests that were refused because they could not be audited.").WithLabelValues(),
		errors:   f.counter(prefix+"error_total", "Audit events that were lost.", "plugin"),
	}
	levels := f.counter(prefix+"level_total", "Requests by their audit level.", "level")
	a.levels.make = func(level string) prometheus.Counter { return levels.WithLabelValues(level) }
	return a
}

// Audit returns the series of the audit. m may be nil.
func (m *Metrics) Audit() *Audit {
	if m == nil {
		return nil
	}
	return m.audit()
}

// Began records the level that the policy gives a request.
func (a *Audit) Began(level string) {
	if a != nil {
		a.levels.get(level).Inc()
	}
}

// Emitted records an event.
func (a *Audit) Emitted() {
	if a != nil {
		a.events.Inc()
	}
}

// Rejected records a request that is refused because its arrival could not be recorded.
func (a *Audit) Rejected() {
	if a != nil {
		a.rejected.Inc()
	}
}

// Lost records events that a plugin has lost: "log", "webhook", "buffered" or "truncate".
func (a *Audit) Lost(plugin string, events int) {
	if a != nil {
		a.errors.WithLabelValues(plugin).Add(float64(events))
	}
}
