package metrics

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

func emptyState() State {
	return State{
		Version:        func() version.Info { return version.Info{} },
		Objects:        func() map[schema.GroupResource]int { return nil },
		PriorityLevels: func() []PriorityLevel { return nil },
		Available:      func() map[string]bool { return nil },
		Queues:         func() []Queue { return nil },
		StorageBytes:   func() map[string]int64 { return nil },
	}
}

func expectLines(t *testing.T, m *Metrics, state State, lines ...string) {
	t.Helper()
	response := httptest.NewRecorder()
	m.Handler(state, nil).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, line := range lines {
		if !strings.Contains(response.Body.String(), "\n"+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
}

func TestInFlightIsTheRecentPeak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := New()
		const family = `apiserver_current_inflight_requests{request_kind="readOnly"} `
		first, second, upgraded := m.Begin(Target{}, false, true), m.Begin(Target{}, false, true), m.Begin(Target{}, false, true)
		time.Sleep(time.Minute)
		first.End(Result{})
		upgraded.Upgraded()
		time.Sleep(time.Second)
		expectLines(t, m, emptyState(), family+"3")
		time.Sleep(time.Second)
		expectLines(t, m, emptyState(), family+"1")
		second.End(Result{})
		upgraded.End(Result{})
		time.Sleep(2 * time.Second)
		expectLines(t, m, emptyState(), family+"0",
			`apiserver_longrunning_requests{component="",group="",resource="",scope="",subresource="",verb="",version=""} 0`)
	})
}

func TestWatchEventsFallInTheirBuckets(t *testing.T) {
	m := New()
	pods := m.Watches(schema.GroupVersionResource{Version: "v1", Resource: "pods"})
	for _, bytes := range []int{1024, 1025, 200_000} {
		pods.Sent(bytes)
	}
	pods.CutOff()
	const labels = `group="",resource="pods",version="v1"`
	expectLines(t, m, emptyState(),
		`apiserver_watch_events_sizes_bucket{`+labels+`,le="1024"} 1`, `apiserver_watch_events_sizes_bucket{`+labels+`,le="131072"} 2`,
		`apiserver_watch_events_sizes_sum{`+labels+`} 202049`, `apiserver_watch_events_total{`+labels+`} 3`,
		`apiserver_terminated_watchers_total{group="",resource="pods"} 1`)
}

func TestQueuesOfOneNameAreAddedUp(t *testing.T) {
	counts, state := &QueueCounts{}, emptyState()
	counts.Adds.Add(2)
	counts.Synced(time.Minute)
	counts.Waited(time.Second / 2)
	queue := Queue{Name: "q", Counts: counts, Depth: 3, Unfinished: 4 * time.Second, Longest: time.Second}
	state.Queues = func() []Queue { return []Queue{queue, queue} }
	expectLines(t, New(), state, `workqueue_adds_total{name="q"} 4`, `workqueue_depth{name="q"} 6`,
		`workqueue_unfinished_work_seconds{name="q"} 8`, `workqueue_longest_running_processor_seconds{name="q"} 1`,
		`workqueue_work_duration_seconds_bucket{name="q",le="10"} 0`, `workqueue_work_duration_seconds_sum{name="q"} 120`,
		`workqueue_queue_duration_seconds_bucket{name="q",le="1"} 2`)
}

func TestEtcdErrorsAreCountedApart(t *testing.T) {
	m, pods := New(), schema.GroupResource{Resource: "pods"}
	m.AskedEtcd("create", pods, time.Second, nil)
	m.AskedEtcd("create", pods, time.Second, errors.New("down"))
	const labels = `{group="",operation="create",resource="pods"} `
	expectLines(t, m, emptyState(), "etcd_requests_total"+labels+"2", "etcd_request_errors_total"+labels+"1", "etcd_request_duration_seconds_sum"+labels+"2")
}
