package metrics

import (
	"sort"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// A familySet defines families, and keeps them for /metrics to serve.
type familySet struct{ families []prometheus.Collector }

func (f *familySet) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return register(f, prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels))
}

func (f *familySet) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return register(f, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels))
}

func (f *familySet) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return register(f, prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels))
}

func register[C prometheus.Collector](f *familySet, family C) C {
	f.families = append(f.families, family)
	return family
}

// lazily returns a function that defines a group of families at its first call, or at the first scrape.
func lazily[G any](m *Metrics, define func(*familySet) *G) func() *G {
	set := &familySet{}
	group := sync.OnceValue(func() *G { return define(set) })
	m.lazy = append(m.lazy, func() []prometheus.Collector {
		group()
		return set.families
	})
	return group
}

// A tally is a histogram's counts and nothing else: its zero value is ready, and the caller holds the bounds.
type tally struct {
	// counts has one for each bound, and then one for what is above all.
	counts [11]atomic.Uint64
	sum    atomic.Int64
}

// add counts an amount, of which perUnit make one unit of the bounds.
func (t *tally) add(bounds []float64, amount int64, perUnit float64) {
	t.counts[sort.SearchFloat64s(bounds, float64(amount)/perUnit)].Add(1)
	t.sum.Add(amount)
}

// histogramOf adds tallies up, and also returns their count.
func histogramOf(family *prometheus.Desc, bounds []float64, perUnit float64, tallies []*tally, labels ...string) (prometheus.Metric, uint64) {
	var count uint64
	var sum int64
	buckets := map[float64]uint64{}
	for i := range len(bounds) + 1 {
		for _, t := range tallies {
			count += t.counts[i].Load()
		}
		if i < len(bounds) {
			buckets[bounds[i]] = count
		}
	}
	for _, t := range tallies {
		sum += t.sum.Load()
	}
	return prometheus.MustNewConstHistogram(family, count, float64(sum)/perUnit, buckets, labels...), count
}
