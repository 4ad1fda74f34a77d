package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/keelson/keelson/internal/flowcontrol"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

func parse(t testing.TB, method, url string) *request.Request {
	r, err := request.Parse(httptest.NewRequest(method, url, nil))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestStrayRequestsAddNoSeries(t *testing.T) {
	m := New()
	for i := range 100 {
		for _, path := range []string{"/p%d", "/healthz/%d", "/apis/g%d/v1/things", "/api/v1/r%d/name/sub"} {
			span := m.Begin(parse(t, fmt.Sprint("M", i), fmt.Sprintf(path, i)+fmt.Sprint("?dryRun=", i)), nil)
			span.End(http.StatusNotFound, 0)
		}
	}
	if kept := m.requests.outcomes.kept; len(kept) != 1 {
		t.Errorf("the outcomes are %v, want one", kept)
	}
}

func measuredRequest(t testing.TB) func() {
	m, r := New(), parse(t, http.MethodGet, "/api/v1/namespaces/default/pods/web")
	res, ticket := &registry.Resource{Names: registry.Names{Plural: "pods"}}, &flowcontrol.Ticket{Schema: "exempt", Level: "exempt"}
	return func() {
		span := m.Begin(r, res)
		span.Seated(ticket, nil)
		span.End(http.StatusOK, 2600)
	}
}

func TestMeasuringAllocatesNothing(t *testing.T) {
	timer, measure := New().Timer(Admit, "Priority"), measuredRequest(t)
	if allocations := testing.AllocsPerRun(100, func() { measure(); timer.Record("CREATE", false, 1) }); allocations != 0 {
		t.Errorf("a request allocates %v times", allocations)
	}
}

func BenchmarkRequest(b *testing.B) {
	measure := measuredRequest(b)
	for b.Loop() {
		measure()
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		New()
	}
}
