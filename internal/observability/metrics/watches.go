package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var eventBytes = [...]float64{1 << 10, 2 << 10, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 128 << 10}

// Watches has the series of the watches of one resource in one version. A nil Watches records nothing.
type Watches struct {
	sizes  tally
	cutOff atomic.Uint64
}

// Watches returns the series of a resource's watches. m may be nil.
func (m *Metrics) Watches(resource schema.GroupVersionResource) *Watches {
	if m == nil {
		return nil
	}
	return m.watches.get(resource)
}

// Sent records an event.
func (w *Watches) Sent(bytes int) {
	if w != nil {
		w.sizes.add(eventBytes[:], int64(bytes), 1)
	}
}

// CutOff records a watch that was ended because its client did not keep up.
func (w *Watches) CutOff() {
	if w != nil {
		w.cutOff.Add(1)
	}
}

func (m *Metrics) collectWatches(out chan<- prometheus.Metric) {
	labels := []string{"group", "resource", "version"}
	total := prometheus.NewDesc("apiserver_watch_events_total", "Events sent to watchers.", labels, nil)
	sizes := prometheus.NewDesc("apiserver_watch_events_sizes", "The bytes in the events sent to watchers.", labels, nil)
	cutOff := map[schema.GroupResource]uint64{}
	for resource, w := range m.watches.all() {
		histogram, count := histogramOf(sizes, eventBytes[:], 1, []*tally{&w.sizes}, resource.Group, resource.Resource, resource.Version)
		out <- histogram
		out <- prometheus.MustNewConstMetric(total, prometheus.CounterValue, float64(count), resource.Group, resource.Resource, resource.Version)
		cutOff[resource.GroupResource()] += w.cutOff.Load()
	}
	terminated := prometheus.NewDesc("apiserver_terminated_watchers_total", "Watches that were ended because they fell behind.", labels[:2], nil)
	for resource, count := range cutOff {
		out <- prometheus.MustNewConstMetric(terminated, prometheus.CounterValue, float64(count), resource.Group, resource.Resource)
	}
}
