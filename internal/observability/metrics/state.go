package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/observability/fastpath"
)

// State is what a scrape reads from the server, so that requests need not keep it current.
type State struct {
	// Objects counts those of each resource.
	Objects        func() map[schema.GroupResource]int
	PriorityLevels func() []PriorityLevel
	Version        func() version.Info
	// Available says of each APIService whether it is.
	Available func() map[string]bool
	Queues    func() []Queue
	// StorageBytes returns the size of each database that answers, by its ID.
	StorageBytes func() map[string]int64
	// Backups, if any are scheduled, returns the time of the newest and how many have failed.
	Backups func() (lastSuccess time.Time, failures int64)
}

type collector struct {
	State
	metrics *Metrics
}

// Describe sends nothing, which lets Collect send any series.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, labels ...string) func(float64, ...string) {
		family := prometheus.NewDesc(name, help, labels, nil)
		return func(value float64, values ...string) {
			out <- prometheus.MustNewConstMetric(family, prometheus.GaugeValue, value, values...)
		}
	}

	v := c.Version()
	gauge("kubernetes_build_info", "The version served, in its labels.",
		"build_date", "compiler", "git_commit", "git_tree_state", "git_version", "go_version", "major", "minor", "platform",
	)(1, v.BuildDate, v.Compiler, v.GitCommit, v.GitTreeState, v.GitVersion, v.GoVersion, v.Major, v.Minor, v.Platform)

	byName := gauge("apiserver_storage_objects",
		"[STABLE] [DEPRECATED, consider using apiserver_resource_objects instead] Number of stored objects at the time of last check split by kind. In case of a fetching error, the value will be -1.",
		"resource")
	byGroup := gauge("apiserver_resource_objects", "Objects stored.", "group", "resource")
	for resource, count := range c.Objects() {
		byName(float64(count), resource.String())
		byGroup(float64(count), resource.Group, resource.Resource)
	}

	size := gauge("apiserver_storage_size_bytes", "[STABLE] Size of the storage database file physically allocated in bytes.", "storage_cluster_id")
	for id, bytes := range c.StorageBytes() {
		size(float64(bytes), id)
	}

	inFlight := gauge("apiserver_current_inflight_requests",
		"[STABLE] Maximal number of currently used inflight request limit of this apiserver per request kind in last second.", "request_kind")
	inFlight(float64(c.metrics.requests.reading.peak(time.Now())), "readOnly")
	inFlight(float64(c.metrics.requests.mutating.peak(time.Now())), "mutating")
	c.metrics.collectWatches(out)
	collectQueues(out, c.Queues())

	nominal := gauge("apiserver_flowcontrol_nominal_limit_seats", "A level's share of the seats.", "priority_level")
	inUse := gauge("apiserver_flowcontrol_current_executing_seats", "Seats that requests hold.", "flow_schema", "priority_level")
	waiting := gauge("apiserver_flowcontrol_current_inqueue_requests", "Requests in a level's queues.", "flow_schema", "priority_level")
	loads := map[[2]string]FlowLoad{}
	for names := range c.metrics.flow.series.all() {
		loads[names] = FlowLoad{} // a flow that is idle now still has its series
	}
	for _, level := range c.PriorityLevels() {
		nominal(float64(level.NominalSeats), level.Level)
		for flowSchema, load := range level.Flows {
			loads[[2]string{flowSchema, level.Level}] = load
		}
	}
	for names, load := range loads {
		inUse(float64(load.SeatsInUse), names[:]...)
		waiting(float64(load.Waiting), names[:]...)
	}

	declined := prometheus.NewDesc("keelson_fast_path_declines_total", "How often a fast path left the work to the library, in this process.", []string{"path"}, nil)
	for path, count := range fastpath.Declines() {
		out <- prometheus.MustNewConstMetric(declined, prometheus.CounterValue, float64(count), path)
	}

	unavailable := gauge("aggregator_unavailable_apiservice", "Whether an APIService is unavailable.", "name")
	for name, available := range c.Available() {
		unavailable(oneIf(!available), name)
	}
}

// A PriorityLevel is the state of one priority level.
type PriorityLevel struct {
	Level        string
	NominalSeats int
	// Flows has the FlowSchemas that have requests in the level.
	Flows map[string]FlowLoad
}

// A FlowLoad is what the requests of one FlowSchema hold and want.
type FlowLoad struct{ SeatsInUse, Waiting int }
