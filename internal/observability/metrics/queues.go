package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// QueueCounts is what a work queue has done. The zero value is ready.
type QueueCounts struct {
	Adds, Retries atomic.Uint64
	waits, syncs  tally
}

// The odd bounds are kube-apiserver's, whose labels queries match as text.
var queueSeconds = [...]float64{1e-08, 1e-07, 1e-06, 9.999999999999999e-06, 9.999999999999999e-05, 0.001, 0.01, 0.1, 1, 10}

// Waited records how long a key was in the queue.
func (c *QueueCounts) Waited(d time.Duration) { c.waits.add(queueSeconds[:], int64(d), 1e9) }

// Synced records how long a key's sync took.
func (c *QueueCounts) Synced(d time.Duration) { c.syncs.add(queueSeconds[:], int64(d), 1e9) }

// A Queue is the state of a work queue. Queues of the same name are added up.
type Queue struct {
	Name   string
	Counts *QueueCounts
	Depth  int
	// Unfinished is how long the syncs in progress have taken together, and Longest the longest of them.
	Unfinished, Longest time.Duration
}

func collectQueues(out chan<- prometheus.Metric, queues []Queue) {
	type total struct {
		Queue
		adds, retries uint64
		waits, syncs  []*tally
	}
	totals := map[string]total{}
	for _, q := range queues {
		t := totals[q.Name]
		t.Depth += q.Depth
		t.Unfinished += q.Unfinished
		t.Longest = max(t.Longest, q.Longest)
		t.adds += q.Counts.Adds.Load()
		t.retries += q.Counts.Retries.Load()
		t.waits, t.syncs = append(t.waits, &q.Counts.waits), append(t.syncs, &q.Counts.syncs)
		totals[q.Name] = t
	}
	family := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("workqueue_"+name, help, []string{"name"}, nil)
	}
	depth, adds := family("depth", "Keys that wait in a queue."), family("adds_total", "Keys added to a queue.")
	retries := family("retries_total", "Syncs that failed and will be tried again.")
	unfinished := family("unfinished_work_seconds", "How long the syncs in progress have taken together.")
	longest := family("longest_running_processor_seconds", "How long the oldest sync in progress has taken.")
	waits, syncs := family("queue_duration_seconds", "How long keys waited."), family("work_duration_seconds", "How long syncs took.")
	for name, t := range totals {
		out <- prometheus.MustNewConstMetric(depth, prometheus.GaugeValue, float64(t.Depth), name)
		out <- prometheus.MustNewConstMetric(adds, prometheus.CounterValue, float64(t.adds), name)
		out <- prometheus.MustNewConstMetric(retries, prometheus.CounterValue, float64(t.retries), name)
		out <- prometheus.MustNewConstMetric(unfinished, prometheus.GaugeValue, t.Unfinished.Seconds(), name)
		out <- prometheus.MustNewConstMetric(longest, prometheus.GaugeValue, t.Longest.Seconds(), name)
		waited, _ := histogramOf(waits, queueSeconds[:], 1e9, t.waits, name)
		synced, _ := histogramOf(syncs, queueSeconds[:], 1e9, t.syncs, name)
		out <- waited
		out <- synced
	}
}
