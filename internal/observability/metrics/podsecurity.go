package metrics

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
)

type podSecurity struct {
	evaluations        cache[PodEvaluation, prometheus.Counter]
	exemptions, errors *prometheus.CounterVec
}

// A PodWrite is a write that Pod security looks at. Resource is "pod" or "controller".
type PodWrite struct{ Operation, Resource, Subresource string }

// A PodEvaluation is the verdict of one standard on a write.
type PodEvaluation struct {
	PodWrite
	Decision, Mode, Level, Version string
}

func definePodSecurity(f *familySet) *podSecurity {
	const prefix = "pod_security_"
	labels := func(more ...string) []string {
		return append([]string{"request_operation", "resource", "subresource"}, more...)
	}
	p := &podSecurity{
		exemptions: f.counter(prefix+"exemptions_total", "Writes that were exempt from Pod security.", labels()...),
		errors:     f.counter(prefix+"errors_total", "Writes whose namespace's policy could not be read.", labels("fatal")...),
	}
	evaluations := f.counter(prefix+"evaluations_total", "Verdicts of the Pod Security Standards.", labels("decision", "mode", "policy_level", "policy_version")...)
	p.evaluations.make = func(e PodEvaluation) prometheus.Counter {
		return evaluations.WithLabelValues(e.Operation, e.Resource, e.Subresource, e.Decision, e.Mode, e.Level, e.Version)
	}
	return p
}

// PodEvaluated records a verdict. m may be nil.
func (m *Metrics) PodEvaluated(e PodEvaluation) {
	if m != nil {
		m.podSecurity().evaluations.get(e).Inc()
	}
}

// PodExempted records a write that is exempt. m may be nil.
func (m *Metrics) PodExempted(w PodWrite) {
	if m != nil {
		m.podSecurity().exemptions.WithLabelValues(w.Operation, w.Resource, w.Subresource).Inc()
	}
}

// PodPolicyFailed records that a write's policy could not be read. If that is not fatal, the strictest one stands in. m may be nil.
func (m *Metrics) PodPolicyFailed(w PodWrite, fatal bool) {
	if m != nil {
		m.podSecurity().errors.WithLabelValues(w.Operation, w.Resource, w.Subresource, strconv.FormatBool(fatal)).Inc()
	}
}
