package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type flow struct {
	series   cache[[2]string, *flowSeries]   // by schema and level
	refusals cache[[3]string, refusalSeries] // by schema, level and reason
}

type refusalSeries struct {
	count prometheus.Counter
	wait  prometheus.Observer
}

type flowSeries struct {
	dispatched      prometheus.Counter
	executing       prometheus.Gauge
	wait, execution prometheus.Observer
}

func (m *Metrics) defineFlow() {
	const prefix, schema, level = "apiserver_flowcontrol_", "flow_schema", "priority_level"
	seconds := []float64{0, 0.005, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30}
	dispatched := m.counter(prefix+"dispatched_requests_total", "Requests that got a seat.", schema, level)
	executing := m.gauge(prefix+"current_executing_requests", "Requests that hold a seat.", schema, level)
	execution := m.histogram(prefix+"request_execution_seconds", "How long requests held their seats.", seconds, schema, level, "type")
	waits := m.histogram(prefix+"request_wait_duration_seconds", "How long requests were in a queue.", seconds, schema, level, "execute")
	rejected := m.counter(prefix+"rejected_requests_total", "Requests that were turned away.", schema, level, "reason")
	m.flow.series.make = func(names [2]string) *flowSeries {
		return &flowSeries{
			dispatched: dispatched.WithLabelValues(names[0], names[1]),
			executing:  executing.WithLabelValues(names[0], names[1]),
			wait:       waits.WithLabelValues(names[0], names[1], "true"),
			execution:  execution.WithLabelValues(names[0], names[1], "regular"),
		}
	}
	m.flow.series.drop = func(names [2]string) {
		dispatched.DeleteLabelValues(names[0], names[1])
		executing.DeleteLabelValues(names[0], names[1])
		waits.DeleteLabelValues(names[0], names[1], "true")
		execution.DeleteLabelValues(names[0], names[1], "regular")
	}
	m.flow.refusals.make = func(labels [3]string) refusalSeries {
		return refusalSeries{rejected.WithLabelValues(labels[:]...), waits.WithLabelValues(labels[0], labels[1], "false")}
	}
	m.flow.refusals.drop = func(labels [3]string) {
		rejected.DeleteLabelValues(labels[:]...)
		waits.DeleteLabelValues(labels[0], labels[1], "false")
	}
}

// Seated records how flow control classified the request, how long it waited, and why it got no seat if it got none.
func (s *Span) Seated(flowSchema, level string, waited time.Duration, refusal error) {
	s.queued, s.rejected = waited, refusal != nil
	m := &s.metrics.flow
	switch {
	case flowSchema == "":
	case refusal != nil:
		series := m.refusals.get([3]string{flowSchema, level, refusal.Error()})
		series.count.Inc()
		series.wait.Observe(waited.Seconds())
	default:
		series := m.series.get([2]string{flowSchema, level})
		series.dispatched.Inc()
		series.wait.Observe(waited.Seconds())
		if !s.longRunning { // a watch gives its seat back at once
			s.flow = series
			series.executing.Inc()
		}
	}
}

func (f *flowSeries) left(after time.Duration) {
	if f != nil {
		f.executing.Dec()
		f.execution.Observe(after.Seconds())
	}
}
