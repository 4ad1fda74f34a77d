package metrics

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestPruneDropsEverySeriesOfAnOwnerThatIsGone(t *testing.T) {
	m := New()
	use := func(name string) {
		for _, verb := range []string{http.MethodGet, "WATCH"} {
			for _, refusal := range []error{nil, errors.New("queue-full")} {
				span := m.Begin(Target{Component: "apiserver", Group: name, Resource: "things", Verb: verb, Version: "v1"}, verb == "WATCH", true)
				span.Seated(name, "level", 0, refusal)
				span.End(Result{Code: http.StatusOK, BodyBytes: 1, APIVerb: "get"})
			}
		}
		span := m.Begin(Target{Verb: http.MethodGet}, false, true)
		span.Seated("schema", name, 0, nil)
		span.End(Result{Code: http.StatusOK, GroupVersion: schema.GroupVersion{Group: name, Version: "v1"}})
		resource := schema.GroupVersionResource{Resource: name + "s", Group: name, Version: "v1"}
		m.Watches(resource).Sent(1)
		m.UsedDeprecated(resource, "", "")
		m.Converted(name, "v1", "v2", true, 1)
		m.AskedEtcd("get", resource.GroupResource(), 1, nil)
		m.Unavailable(name, "FailedDiscoveryCheck")
		m.Called(WebhookCall{Name: name, Refusal: http.StatusForbidden})
		m.Called(WebhookCall{Name: name, Mutating: true, Failed: true, FailsOpen: true})
	}
	count := func(name string) int {
		response := httptest.NewRecorder()
		scrape := m.Handler(emptyState(), nil)
		scrape.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return strings.Count(response.Body.String(), `"`+name+`"`)
	}
	use("kept")
	use("gone")
	all := count("kept")
	m.Prune(func(owner Owner) bool { return !strings.HasSuffix(owner.Name, "gone") })
	if kept, gone := count("kept"), count("gone"); all == 0 || kept != all || gone != 0 {
		t.Errorf("of %d lines each, %d are left of the owners that exist and %d of the others", all, kept, gone)
	}
	use("gone")
	if again := count("gone"); again != all {
		t.Errorf("a successor has %d lines, want %d", again, all)
	}
}
