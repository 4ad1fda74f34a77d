package metrics

import (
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
}

type collector State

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

	byName := gauge("apiserver_storage_objects", "Objects stored.", "resource")
	byGroup := gauge("apiserver_resource_objects", "Objects stored.", "group", "resource")
	for resource, count := range c.Objects() {
		byName(float64(count), resource.String())
		byGroup(float64(count), resource.Group, resource.Resource)
	}

	nominal := gauge("apiserver_flowcontrol_nominal_limit_seats", "A level's share of the seats.", "priority_level")
	inUse := gauge("apiserver_flowcontrol_current_executing_seats", "Seats that a level's requests hold.", "priority_level")
	waiting := gauge("apiserver_flowcontrol_current_inqueue_requests", "Requests in a level's queues.", "priority_level")
	for _, load := range c.PriorityLevels() {
		nominal(float64(load.NominalSeats), load.Level)
		inUse(float64(load.SeatsInUse), load.Level)
		waiting(float64(load.Waiting), load.Level)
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
	Level                                      string
	NominalSeats, SeatsInUse, Running, Waiting int
}
