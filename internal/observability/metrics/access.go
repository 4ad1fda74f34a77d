package metrics

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// access has the series of authentication and authorization.
type access struct {
	logins, decisions cache[string, timedCount] // by result
	users             cache[string, prometheus.Counter]
}

// A timedCount is a counter and a histogram of the same events.
type timedCount struct {
	count    prometheus.Counter
	duration prometheus.Observer
}

func (t timedCount) record(took time.Duration) {
	t.count.Inc()
	t.duration.Observe(took.Seconds())
}

func defineAccess(f *familySet) *access {
	byResult := func(count *prometheus.CounterVec, duration *prometheus.HistogramVec) func(string) timedCount {
		return func(result string) timedCount {
			return timedCount{count.WithLabelValues(result), duration.WithLabelValues(result)}
		}
	}
	a, seconds := &access{}, prometheus.ExponentialBuckets(0.001, 2, 15)
	a.logins.make = byResult(f.counter("authentication_attempts", "Requests by the result of their authentication.", "result"),
		f.histogram("authentication_duration_seconds", "How long authentication took.", seconds, "result"))
	a.decisions.make = byResult(f.counter("authorization_attempts_total", "Requests by the result of their authorization.", "result"),
		f.histogram("authorization_duration_seconds", "How long authorization took.", seconds, "result"))
	users := f.counter("authenticated_user_requests", "Authenticated requests, by a few well-known user names.", "username")
	a.users.make = func(name string) prometheus.Counter { return users.WithLabelValues(name) }
	return a
}

// Authenticated records a request whose user was found.
func (m *Metrics) Authenticated(user string, took time.Duration) {
	a := m.access()
	a.logins.get("success").record(took)
	a.users.get(userLabel(user)).Inc()
}

// userLabel sorts users into the few classes that kube-apiserver does.
func userLabel(name string) string {
	for _, known := range [...]string{"admin", "client", "kube_proxy", "kubelet", "system:serviceaccount:kube-system:default"} {
		if name == known {
			return known
		}
	}
	if strings.Contains(name, "@") {
		return "email_id"
	}
	return "other"
}

// Unauthenticated records a request that had no credentials, as "failure", or bad ones, as "error".
func (m *Metrics) Unauthenticated(result string, took time.Duration) {
	m.access().logins.get(result).record(took)
}

// Authorized records a request's result: "allowed", "denied", "no-opinion" or "error".
func (m *Metrics) Authorized(result string, took time.Duration) {
	m.access().decisions.get(result).record(took)
}

// outsiders has the series of the issuers and webhooks that access depends on. Their names come from the operator's files.
type outsiders struct {
	jwts, reviewDurations *prometheus.HistogramVec
	reviews, failedOpen   *prometheus.CounterVec
}

func defineOutsiders(f *familySet) *outsiders {
	const prefix = "apiserver_authorization_webhook_"
	return &outsiders{
		jwts: f.histogram("apiserver_authentication_jwt_authenticator_latency_seconds", "How long an issuer's tokens took to verify.",
			append([]float64{0.001}, prometheus.DefBuckets...), "result", "jwt_issuer_hash"),
		reviews:         f.counter(prefix+"evaluations_total", "Calls of an authorization webhook.", "name", "result"),
		reviewDurations: f.histogram(prefix+"duration_seconds", "How long an authorization webhook took.", prometheus.DefBuckets, "name", "result"),
		failedOpen:      f.counter(prefix+"evaluations_fail_open_total", "Failures of an authorization webhook that count as no opinion.", "name", "result"),
	}
}

// VerifiedJWT records the check of a token that names an issuer. m may be nil.
func (m *Metrics) VerifiedJWT(issuerHash string, accepted bool, took time.Duration) {
	if m == nil {
		return
	}
	result := "failure"
	if accepted {
		result = "success"
	}
	m.outsiders().jwts.WithLabelValues(result, issuerHash).Observe(took.Seconds())
}

// ReviewedAccess records a call of an authorization webhook: a "success", "timeout", "canceled" or "error". m may be nil.
func (m *Metrics) ReviewedAccess(name, result string, failsOpen bool, took time.Duration) {
	if m == nil {
		return
	}
	o := m.outsiders()
	o.reviews.WithLabelValues(name, result).Inc()
	o.reviewDurations.WithLabelValues(name, result).Observe(took.Seconds())
	if failsOpen && result != "success" {
		o.failedOpen.WithLabelValues(name, result).Inc()
	}
}
