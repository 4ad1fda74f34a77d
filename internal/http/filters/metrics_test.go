package filters

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/request"
)

func TestStrayRequestsAddNoSeries(t *testing.T) {
	m := metrics.New()
	for i := range 100 {
		for _, path := range []string{"/p%d", "/healthz/%d", "/apis/g%d/v1/things", "/api/v1/r%d/name/sub"} {
			r, err := request.Parse(httptest.NewRequest(fmt.Sprint("M", i), fmt.Sprintf(path, i)+fmt.Sprint("?dryRun=", i), nil))
			if err != nil {
				t.Fatal(err)
			}
			span := m.Begin(targetOf(r, nil), r.LongRunning(), r.IsReadOnly())
			span.End(resultOf(r, http.StatusNotFound, 0))
		}
	}
	scraped := httptest.NewRecorder()
	m.Handler(metrics.State{
		Version:        func() version.Info { return version.Info{} },
		Objects:        func() map[schema.GroupResource]int { return nil },
		PriorityLevels: func() []metrics.PriorityLevel { return nil },
		Queues:         func() []metrics.Queue { return nil },
		StorageBytes:   func() map[string]int64 { return nil },
		Available:      func() map[string]bool { return nil },
	}, nil).ServeHTTP(scraped, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if series := strings.Count(scraped.Body.String(), "\napiserver_request_total{"); series != 1 {
		t.Errorf("there are %d series of requests, want one:\n%s", series, scraped.Body)
	}
}
