// Package metrics keeps one server's Prometheus series, under kube-apiserver's names, labels and buckets.
// Its stable families also have its help.
//
// A series is made when it is first used, and the registry at the first scrape. No label
// takes its value from a request's text: each is a constant, or a name that the server holds.
// Prune drops the series of names that it no longer holds.
package metrics

import (
	"net/http"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Metrics are one server's series.
type Metrics struct {
	requests  requests
	flow      flow
	admission admission

	unavailable cache[[2]string, prometheus.Counter] // by name and reason
	health      *prometheus.GaugeVec
	healthRuns  *prometheus.CounterVec

	watches cache[schema.GroupVersionResource, *Watches]

	// These groups are defined at their first use, so that they add nothing to a start.
	access      func() *access
	outsiders   func() *outsiders
	audit       func() *Audit
	podSecurity func() *podSecurity
	resources   func() *resources

	// /metrics serves these and the lazy groups' families, besides the state that it reads at each scrape.
	familySet
	lazy []func() []prometheus.Collector
}

// New returns series that are all empty.
func New() *Metrics {
	m := &Metrics{}
	m.defineRequests()
	m.defineFlow()
	m.defineAdmission()
	m.access, m.outsiders, m.audit = lazily(m, defineAccess), lazily(m, defineOutsiders), lazily(m, defineAudit)
	m.podSecurity, m.resources = lazily(m, definePodSecurity), lazily(m, defineResources)
	m.watches.make = func(schema.GroupVersionResource) *Watches { return &Watches{} }
	m.watches.drop = func(schema.GroupVersionResource) {} // a scrape reads the cache itself
	unavailable := m.counter("aggregator_unavailable_apiservice_total", "How often an APIService was marked unavailable.", "name", "reason")
	m.unavailable.make = func(labels [2]string) prometheus.Counter { return unavailable.WithLabelValues(labels[:]...) }
	m.unavailable.drop = func(labels [2]string) { unavailable.DeleteLabelValues(labels[:]...) }
	m.health = m.gauge("kubernetes_healthcheck", "[STABLE] This metric records the result of a single healthcheck.", "name", "type")
	m.healthRuns = m.counter("kubernetes_healthchecks_total", "[STABLE] This metric records the results of all healthcheck.", "name", "status", "type")
	return m
}

// Checked records the outcome of a health check that ran for an endpoint, such as "readyz".
func (m *Metrics) Checked(endpoint, check string, passed bool) {
	status := "error"
	if passed {
		status = "success"
	}
	m.health.WithLabelValues(check, endpoint).Set(oneIf(passed))
	m.healthRuns.WithLabelValues(check, status, endpoint).Inc()
}

// Unavailable records that an APIService was marked so. m may be nil.
func (m *Metrics) Unavailable(service, reason string) {
	if m != nil {
		m.unavailable.get([2]string{service, reason}).Inc()
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// Handler serves every series, except the families named in omit.
func (m *Metrics) Handler(state State, omit []string) http.Handler {
	return handler(omit, func(r *prometheus.Registry) {
		r.MustRegister(m.families...)
		for _, families := range m.lazy {
			r.MustRegister(families()...)
		}
		r.MustRegister(backupFamilies(state.Backups)...)
		r.MustRegister(collector{state, m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	})
}

// HealthHandler serves the series of the health checks alone.
func (m *Metrics) HealthHandler() http.Handler {
	return handler(nil, func(r *prometheus.Registry) { r.MustRegister(m.health, m.healthRuns) })
}

func handler(omit []string, fill func(*prometheus.Registry)) http.Handler {
	registry := sync.OnceValue(func() *prometheus.Registry {
		r := prometheus.NewRegistry()
		fill(r)
		return r
	})
	return promhttp.HandlerFor(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := registry().Gather()
		return slices.DeleteFunc(families, func(f *dto.MetricFamily) bool { return slices.Contains(omit, f.GetName()) }), err
	}), promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}
