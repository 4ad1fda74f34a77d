package etcd_test

import (
	"regexp"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

func TestRequestsToEtcdAreCounted(t *testing.T) {
	t.Parallel()
	r := start(t, onEtcd(startEtcd(t, 1)[0].url()))
	r.create(t, "a")
	scrape, err := r.probe(t, "/metrics")
	harness.Must(t, err)
	const labels = `{group="",operation="create",resource="configmaps"} `
	for _, series := range []string{
		"etcd_requests_total" + labels + "[1-9]", "etcd_request_duration_seconds_count" + labels + "[1-9]", "etcd_request_errors_total" + labels + "0",
		`apiserver_storage_size_bytes{storage_cluster_id="etcd-0"} [1-9]`,
	} {
		if !regexp.MustCompile(series).MatchString(scrape) {
			t.Errorf("the scrape lacks %s", series)
		}
	}
}
