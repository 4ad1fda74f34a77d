package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type flow struct {
	series   cache[[2]string, *flowSeries] // by schema and level
	waits    *prometheus.HistogramVec
	rejected *prometheus.CounterVec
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
	m.flow.waits = m.histogram(prefix+"request_wait_duration_seconds", "How long requests were in a queue.", seconds, schema, level, "execute")
	m.flow.rejected = m.counter(prefix+"rejected_requests_total", "Requests that were turned away.", schema, level, "reason")
	m.flow.series.make = func(names [2]string) *flowSeries {
		return &flowSeries{
			dispatched: dispatched.WithLabelValues(names[0], names[1]),
			executing:  executing.WithLabelValues(names[0], names[1]),
			wait:       m.flow.waits.WithLabelValues(names[0], names[1], "true"),
			execution:  execution.WithLabelValues(names[0], names[1], "regular"),
		}
	}
}

// Seated records how flow control classified the request, how long it waited, and why it got no seat if it got none.
func (s *Span) Seated(flowSchema, level string, waited time.Duration, refusal error) {
	s.queued, s.rejected = waited, refusal != nil
	m := &s.metrics.flow
	switch {
	case flowSchema == "":
	case refusal != nil:
		m.rejected.WithLabelValues(flowSchema, level, refusal.Error()).Inc()
		m.waits.WithLabelValues(flowSchema, level, "false").Observe(waited.Seconds())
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
