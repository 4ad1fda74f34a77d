package metrics

import (
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// The two steps of admission.
const (
	Admit    = "admit"
	Validate = "validate"
)

type admission struct {
	steps, plugins, webhooks *prometheus.HistogramVec
	rejections, failedOpen   *prometheus.CounterVec
	// calls is by the call without its duration.
	calls cache[WebhookCall, callSeries]
}

// callSeries are those that a call feeds. failures is nil if it went well.
type callSeries struct {
	duration prometheus.Observer
	failures prometheus.Counter
}

func (m *Metrics) defineAdmission() {
	const prefix = "apiserver_admission_"
	seconds := []float64{0.005, 0.025, 0.1, 0.5, 1, 2.5, 10, 25}
	m.admission = admission{
		steps: m.histogram(prefix+"step_admission_duration_seconds",
			"[STABLE] Admission sub-step latency histogram in seconds, broken out for each operation and API resource and step type (validate or admit).",
			seconds[:6], "type", "operation", "rejected"),
		plugins: m.histogram(prefix+"controller_admission_duration_seconds",
			"[STABLE] Admission controller latency histogram in seconds, identified by name and broken out for each operation and API resource and type (validate or admit).",
			seconds[:6], "name", "type", "operation", "rejected"),
		webhooks: m.histogram(prefix+"webhook_admission_duration_seconds",
			"[STABLE] Admission webhook latency histogram in seconds, identified by name and broken out for each operation and API resource and type (validate or admit).",
			seconds, "name", "type", "operation", "rejected"),
		rejections: m.counter(prefix+"webhook_rejection_count", "Writes that a webhook refused, or that failed with it.",
			"name", "type", "operation", "error_type", "rejection_code"),
		failedOpen: m.counter(prefix+"webhook_fail_open_count", "Failures of a webhook that its policy ignored.", "name", "type"),
	}
	m.admission.calls.make, m.admission.calls.drop = m.admission.makeCall, m.admission.dropCall
}

// A Timer records the runs of a step of admission, or of one plugin in it. A nil Timer records nothing.
type Timer struct {
	family *prometheus.HistogramVec
	labels []string
	// admitted holds the series of writes that pass, by operation. Every write meets a score of Timers.
	admitted [4]atomic.Pointer[prometheus.Observer]
}

// Timer returns the timer of a plugin, or of the whole step if plugin is empty. m may be nil.
func (m *Metrics) Timer(step, plugin string) *Timer {
	switch {
	case m == nil:
		return nil
	case plugin == "":
		return &Timer{family: m.admission.steps, labels: []string{step}}
	}
	return &Timer{family: m.admission.plugins, labels: []string{plugin, step}}
}

// Record notes one run.
func (t *Timer) Record(operation string, rejected bool, took time.Duration) {
	if t == nil {
		return
	}
	slot := slices.Index([]string{"CREATE", "UPDATE", "DELETE", "CONNECT"}, operation)
	if rejected || slot < 0 {
		t.series(operation, rejected).Observe(took.Seconds())
		return
	}
	series := t.admitted[slot].Load()
	if series == nil {
		series = new(t.series(operation, false))
		t.admitted[slot].Store(series)
	}
	(*series).Observe(took.Seconds())
}

func (t *Timer) series(operation string, rejected bool) prometheus.Observer {
	return t.family.WithLabelValues(slices.Concat(t.labels, []string{operation, strconv.FormatBool(rejected)})...)
}

// A WebhookCall is the outcome of asking an admission webhook.
type WebhookCall struct {
	Name      string
	Mutating  bool
	Operation string
	Took      time.Duration
	// Failed says that there was no valid response, and FailsOpen that the write then goes on.
	Failed, FailsOpen bool
	// Refusal is the status with which the webhook refused the write, or 0.
	Refusal int
}

// Called records a call. m may be nil.
func (m *Metrics) Called(c WebhookCall) {
	if m == nil {
		return
	}
	took := c.Took
	c.Took, c.Refusal = 0, min(c.Refusal, 600)
	series := m.admission.calls.get(c)
	series.duration.Observe(took.Seconds())
	if series.failures != nil {
		series.failures.Inc()
	}
}

// labelsOf returns the labels of a call's duration, and the family and labels of its failure, if it has one.
func (a *admission) labelsOf(c WebhookCall) (duration []string, failures *prometheus.CounterVec, failure []string) {
	step := "validating"
	if c.Mutating {
		step = Admit
	}
	rejected := c.Refusal != 0 || c.Failed && !c.FailsOpen
	duration = []string{c.Name, step, c.Operation, strconv.FormatBool(rejected)}
	switch {
	case c.Refusal != 0:
		return duration, a.rejections, []string{c.Name, step, c.Operation, "no_error", strconv.Itoa(c.Refusal)}
	case rejected:
		return duration, a.rejections, []string{c.Name, step, c.Operation, "calling_webhook_error", "0"}
	case c.Failed:
		return duration, a.failedOpen, []string{c.Name, step}
	}
	return duration, nil, nil
}

func (a *admission) makeCall(c WebhookCall) callSeries {
	duration, failures, failure := a.labelsOf(c)
	series := callSeries{duration: a.webhooks.WithLabelValues(duration...)}
	if failures != nil {
		series.failures = failures.WithLabelValues(failure...)
	}
	return series
}

func (a *admission) dropCall(c WebhookCall) {
	duration, failures, failure := a.labelsOf(c)
	a.webhooks.DeleteLabelValues(duration...)
	if failures != nil {
		failures.DeleteLabelValues(failure...)
	}
}
