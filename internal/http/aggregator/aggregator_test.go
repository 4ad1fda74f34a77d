package aggregator

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/request"
)

// registered returns an APIService whose Service is default/s.
func registered(version, group string, groupPriority, versionPriority int) string {
	return fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: %[1]s.%[2]s}, spec: {
		version: %[1]s, group: %[2]s, groupPriorityMinimum: %[3]d, versionPriority: %[4]d, service: {namespace: default, name: s}}}`,
		version, group, groupPriority, versionPriority)
}

// newAggregator returns one that is not running, and so connects to nothing.
func newAggregator(t *testing.T, given ...string) *Aggregator {
	reg := ruletest.Registry(t, time.Now, given...)
	return New(Config{Registry: reg, Resolver: &egress.Resolver{Registry: reg}, Log: slog.New(slog.DiscardHandler)})
}

func TestRouting(t *testing.T) {
	a := newAggregator(t, registered("v1", "a.test", 1, 1), registered("v1", "apiregistration.k8s.io", 1, 1))
	const passedOn = http.StatusTeapot
	handler := a.Handler(func(w http.ResponseWriter, _ *request.Request) error {
		w.WriteHeader(passedOn)
		return nil
	})
	for _, c := range []struct {
		name, path string
		want       int
	}{
		{"a version is unavailable until it is checked", "/apis/a.test/v1", http.StatusServiceUnavailable},
		{"so are its resources", "/apis/a.test/v1/things", http.StatusServiceUnavailable},
		{"the group's document is local", "/apis/a.test", passedOn},
		{"another version is local", "/apis/a.test/v2/things", passedOn},
		{"OpenAPI that was not announced is local", "/openapi/v3/apis/a.test/v1", passedOn},
		{"APIServices themselves are always local", "/apis/apiregistration.k8s.io/v1/apiservices", passedOn},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := httptest.NewRecorder()
			err := handler(w, &request.Request{Request: httptest.NewRequest(http.MethodGet, c.path, nil)})
			if err != nil || w.Code != c.want {
				t.Errorf("got %d, %v; want %d", w.Code, err, c.want)
			}
		})
	}
}

func TestOrderOfDiscovery(t *testing.T) {
	for _, c := range []struct {
		name        string
		given, want []string
	}{
		{"groups go by priority", []string{registered("v1", "a.test", 1, 1), registered("v1", "b.test", 2, 1)}, []string{"b.test/v1", "a.test/v1"}},
		{"and then by name", []string{registered("v1", "b.test", 1, 1), registered("v2", "a.test", 1, 1)}, []string{"a.test/v2", "b.test/v1"}},
		{"versions go by priority", []string{registered("v1", "a.test", 1, 2), registered("v2", "a.test", 1, 1)}, []string{"a.test/v1", "a.test/v2"}},
		{"and then by maturity", []string{registered("v1alpha1", "a.test", 1, 1), registered("v1beta1", "a.test", 1, 1)}, []string{"a.test/v1beta1", "a.test/v1alpha1"}},
		{
			"a group has the highest priority of its versions",
			[]string{registered("v1", "a.test", 2, 1), registered("v1", "b.test", 3, 1), registered("v2", "b.test", 1, 1)},
			[]string{"b.test/v2", "b.test/v1", "a.test/v1"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got []string
			for _, group := range newAggregator(t, c.given...).Directory().Groups {
				for _, version := range group.Versions {
					if version.Local == nil {
						got = append(got, version.GroupVersion.String())
					}
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestReasonsForUnavailability(t *testing.T) {
	service := func(port int) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {clusterIP: None, ports: [{port: %d}]}}`, port)
	}
	const emptySlice = `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4,
		metadata: {name: s, labels: {kubernetes.io/service-name: s}}}`
	for want, given := range map[string][]string{
		"ServiceNotFound":   nil,
		"ServicePortError":  {service(80)},
		"EndpointsNotFound": {service(443)},
		"MissingEndpoints":  {service(443), emptySlice},
	} {
		a := newAggregator(t, append(given, registered("v1", "a.test", 1, 1))...)
		got := a.snapshot().backend(schema.GroupVersion{Group: "a.test", Version: "v1"}).diagnose(t.Context())
		if got.Status != "False" || got.Reason != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestOnlyTheAuthenticatedIdentityIsForwarded(t *testing.T) {
	r := &http.Request{Header: http.Header{
		"Accept": {"a"}, "Impersonate-User": {"b"}, "X-Remote-User": {"b"}, "X-Remote-Group": {"b"}, "X-Remote-Extra-B": {"b"},
	}}
	identify(r, &user.DefaultInfo{Name: "alice", Groups: []string{"team"}})
	want := http.Header{"Accept": {"a"}, "X-Remote-User": {"alice"}, "X-Remote-Group": {"team"}}
	if !reflect.DeepEqual(r.Header, want) {
		t.Errorf("got %v, want %v", r.Header, want)
	}
}
