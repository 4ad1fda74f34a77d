package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// resources has the series, besides those of requests and watches, that are named after a resource.
type resources struct {
	deprecated  cache[deprecatedUse, prometheus.Gauge]
	conversions cache[conversion, prometheus.Observer]
	etcd        cache[etcdRequest, etcdSeries]
}

type deprecatedUse struct {
	schema.GroupVersionResource
	subresource, removedIn string
}

func (d deprecatedUse) labels() []string {
	return []string{d.Group, d.Version, d.Resource, d.subresource, d.removedIn}
}

type conversion struct {
	definition, from, to string
	succeeded            bool
}

func (c conversion) labels() []string {
	return []string{c.definition, c.from, c.to, strconv.FormatBool(c.succeeded)}
}

type etcdRequest struct {
	schema.GroupResource
	operation string
}

func (e etcdRequest) labels() []string { return []string{e.operation, e.Group, e.Resource} }

type etcdSeries struct {
	timedCount
	errors prometheus.Counter
}

func defineResources(f *familySet) *resources {
	r := &resources{}
	deprecated := f.gauge("apiserver_requested_deprecated_apis",
		"[STABLE] Gauge of deprecated APIs that have been requested, broken out by API group, version, resource, subresource, and removed_release.",
		"group", "version", "resource", "subresource", "removed_release")
	r.deprecated.make = func(d deprecatedUse) prometheus.Gauge { return deprecated.WithLabelValues(d.labels()...) }
	r.deprecated.drop = func(d deprecatedUse) { deprecated.DeleteLabelValues(d.labels()...) }

	conversions := f.histogram("apiserver_crd_conversion_webhook_duration_seconds", "How long a conversion webhook took.",
		prometheus.ExponentialBuckets(0.001, 2, 15), "crd_name", "from_version", "to_version", "succeeded")
	r.conversions.make = func(c conversion) prometheus.Observer { return conversions.WithLabelValues(c.labels()...) }
	r.conversions.drop = func(c conversion) { conversions.DeleteLabelValues(c.labels()...) }

	labels := []string{"operation", "group", "resource"}
	count := f.counter("etcd_requests_total", "Requests to etcd.", labels...)
	errors := f.counter("etcd_request_errors_total", "Requests to etcd that failed.", labels...)
	duration := f.histogram("etcd_request_duration_seconds", "How long requests to etcd took.", requestBuckets(), labels...)
	r.etcd.make = func(e etcdRequest) etcdSeries {
		values := e.labels()
		return etcdSeries{timedCount{count.WithLabelValues(values...), duration.WithLabelValues(values...)}, errors.WithLabelValues(values...)}
	}
	r.etcd.drop = func(e etcdRequest) {
		count.DeleteLabelValues(e.labels()...)
		errors.DeleteLabelValues(e.labels()...)
		duration.DeleteLabelValues(e.labels()...)
	}
	return r
}

// UsedDeprecated records a request for a deprecated resource. removedIn is a release, such as "1.38", or empty. m may be nil.
func (m *Metrics) UsedDeprecated(resource schema.GroupVersionResource, subresource, removedIn string) {
	if m != nil {
		m.resources().deprecated.get(deprecatedUse{resource, subresource, removedIn}).Set(1)
	}
}

// Converted records a call of a definition's conversion webhook. m may be nil.
func (m *Metrics) Converted(definition, from, to string, succeeded bool, took time.Duration) {
	if m != nil {
		m.resources().conversions.get(conversion{definition, from, to, succeeded}).Observe(took.Seconds())
	}
}

// AskedEtcd records a request to etcd. The resource is zero if it was about no one resource.
func (m *Metrics) AskedEtcd(operation string, resource schema.GroupResource, took time.Duration, err error) {
	series := m.resources().etcd.get(etcdRequest{resource, operation})
	series.record(took)
	if err != nil {
		series.errors.Inc()
	}
}
