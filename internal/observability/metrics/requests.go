package metrics

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type requests struct {
	outcomes          cache[outcome, *outcomeSeries]
	reading, mutating inFlight
	longRunning       cache[Target, prometheus.Gauge]
	terminations      *prometheus.CounterVec
	certificates      prometheus.Histogram
}

type outcome struct {
	Target
	code   int
	dryRun bool
	// bodyVerb is the API's, if the request has a body for a resource.
	bodyVerb string
}

func (o outcome) dryRunLabel() string {
	if o.dryRun {
		return "All"
	}
	return ""
}

// outcomeSeries are those that an outcome feeds. The last three may be nil.
type outcomeSeries struct {
	total                       prometheus.Counter
	duration                    prometheus.Observer
	sli, responseSize, bodySize prometheus.Observer
}

func requestBuckets() []float64 {
	return []float64{0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60}
}

func (m *Metrics) defineRequests() {
	seconds := requestBuckets()
	total := m.counter("apiserver_request_total",
		"[STABLE] Counter of apiserver requests broken out for each verb, dry run value, group, version, resource, scope, component, and HTTP response code.",
		targetLabels("dry_run", "code")...)
	duration := m.histogram("apiserver_request_duration_seconds",
		"[STABLE] Response latency distribution in seconds for each verb, dry run value, group, version, resource, subresource, scope and component.",
		seconds, targetLabels("dry_run")...)
	sli := m.histogram("apiserver_request_sli_duration_seconds", "How long requests took, less their time in queues and admission webhooks.",
		seconds[2:], targetLabels()...)
	responseSize := m.histogram("apiserver_response_sizes",
		"[STABLE] Response size distribution in bytes for each group, version, verb, resource, subresource, scope and component.",
		prometheus.ExponentialBuckets(1000, 10, 7), targetLabels()...)
	bodySize := m.histogram("apiserver_request_body_size_bytes", "The bytes in the bodies of writes.",
		prometheus.LinearBuckets(50_000, 100_000, 31), "group", "resource", "verb")
	m.requests.outcomes.make = func(o outcome) *outcomeSeries {
		dryRun := o.dryRunLabel()
		s := &outcomeSeries{total: total.WithLabelValues(o.values(dryRun, strconv.Itoa(o.code))...), duration: duration.WithLabelValues(o.values(dryRun)...)}
		if !o.dryRun {
			s.sli = sli.WithLabelValues(o.values()...)
		}
		if o.Target.Verb == http.MethodGet || o.Target.Verb == "LIST" {
			s.responseSize = responseSize.WithLabelValues(o.values()...)
		}
		if o.bodyVerb != "" {
			s.bodySize = bodySize.WithLabelValues(o.Group, o.Resource, o.bodyVerb)
		}
		return s
	}
	m.requests.outcomes.drop = func(o outcome) {
		total.DeleteLabelValues(o.values(o.dryRunLabel(), strconv.Itoa(o.code))...)
		duration.DeleteLabelValues(o.values(o.dryRunLabel())...)
		sli.DeleteLabelValues(o.values()...)
		responseSize.DeleteLabelValues(o.values()...)
		bodySize.DeleteLabelValues(o.Group, o.Resource, o.bodyVerb)
		m.requests.terminations.DeleteLabelValues(o.values(strconv.Itoa(o.code))...)
	}

	longRunning := m.gauge("apiserver_longrunning_requests",
		"[STABLE] Gauge of all active long-running apiserver requests broken out by verb, group, version, resource, scope and component. Not all requests are tracked this way.",
		targetLabels()...)
	m.requests.longRunning.make = func(t Target) prometheus.Gauge { return longRunning.WithLabelValues(t.values()...) }
	m.requests.longRunning.drop = func(t Target) { longRunning.DeleteLabelValues(t.values()...) }
	m.requests.terminations = m.counter("apiserver_request_terminations_total", "Requests that the server ended to defend itself.", targetLabels("code")...)
	const hour, day = 3600, 24 * 3600
	m.requests.certificates = register(&m.familySet, prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "apiserver_client_certificate_expiration_seconds", Help: "The life left in the certificates that come with requests.",
		Buckets: []float64{0, hour / 2, hour, 2 * hour, 6 * hour, 12 * hour, day, 2 * day, 4 * day, 7 * day, 30 * day, 90 * day, 180 * day, 360 * day},
	}))
}

// A Span measures one request, from Begin to End.
type Span struct {
	metrics     *Metrics
	longRunning bool
	target      Target
	began       time.Time
	// One of these counts the request as open.
	open     prometheus.Gauge
	inFlight *inFlight

	// These are set by Seated.
	flow     *flowSeries
	queued   time.Duration
	rejected bool
}

// Begin starts to measure a request.
func (m *Metrics) Begin(target Target, longRunning, readOnly bool) Span {
	s := Span{metrics: m, target: target, longRunning: longRunning, began: time.Now()}
	if longRunning {
		s.open = m.requests.longRunning.get(target)
		s.open.Inc()
		return s
	}
	s.inFlight = &m.requests.mutating
	if readOnly {
		s.inFlight = &m.requests.reading
	}
	s.inFlight.enter(s.began)
	return s
}

// Upgraded records that a request has become a stream, and so is long-running from now on.
func (s *Span) Upgraded() {
	s.leave(time.Since(s.began))
	s.inFlight, s.flow = nil, nil
	s.open = s.metrics.requests.longRunning.get(s.target)
	s.open.Inc()
}

func (s *Span) leave(took time.Duration) {
	if s.inFlight != nil {
		s.inFlight.leave(s.began.Add(took))
	} else {
		s.open.Dec()
	}
	s.flow.left(took - s.queued)
}

// A Result is how a request ended.
type Result struct {
	Code          int
	ResponseBytes int
	BodyBytes     int64
	// APIVerb is the verb as authorization names it, and GroupVersion is zero unless the path named a resource.
	APIVerb      string
	GroupVersion schema.GroupVersion
	DryRun       bool
	InWebhooks   time.Duration
	// TimedOut says that the server gave up on the request.
	TimedOut bool
	// CertificateExpiry is zero unless an authenticated client showed a certificate.
	CertificateExpiry time.Time
}

// End records the result, and returns how long the request took.
func (s *Span) End(r Result) time.Duration {
	m, took := &s.metrics.requests, time.Since(s.began)
	s.leave(took)
	o := outcome{Target: s.target, code: r.Code, dryRun: r.DryRun}
	if o.Resource != "" && r.BodyBytes > 0 {
		o.bodyVerb = r.APIVerb
	} else if o.Resource == "" && !r.GroupVersion.Empty() && r.Code < http.StatusMultipleChoices {
		// Only an extension server answers so, which bounds these two by the APIServices.
		o.Component, o.Group, o.Version = "aggregator", r.GroupVersion.Group, r.GroupVersion.Version
	}
	series := m.outcomes.get(o)
	series.total.Inc()
	series.duration.Observe(took.Seconds())
	observe(series.sli, max(took-s.queued-r.InWebhooks, 0).Seconds())
	observe(series.responseSize, float64(r.ResponseBytes))
	observe(series.bodySize, float64(r.BodyBytes))
	if s.rejected || r.TimedOut {
		m.terminations.WithLabelValues(o.values(strconv.Itoa(r.Code))...).Inc()
	}
	if !r.CertificateExpiry.IsZero() {
		m.certificates.Observe(r.CertificateExpiry.Sub(s.began).Seconds())
	}
	return took
}

func observe(series prometheus.Observer, value float64) {
	if series != nil {
		series.Observe(value)
	}
}
