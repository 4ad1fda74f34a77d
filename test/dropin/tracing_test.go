package dropin

import (
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	collectorv1 "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"

	"github.com/keelson/keelson/test/harness"
)

// A collector takes spans by OTLP, and records them by their trace and name.
type collector struct {
	collectorv1.UnimplementedTraceServiceServer
	port  int
	spans record
}

func startCollector(t *testing.T) *collector {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	c, server := &collector{port: listener.Addr().(*net.TCPAddr).Port}, grpc.NewServer()
	collectorv1.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }() // which reports the Stop
	t.Cleanup(server.Stop)
	return c
}

func (c *collector) Export(_ context.Context, batch *collectorv1.ExportTraceServiceRequest) (*collectorv1.ExportTraceServiceResponse, error) {
	for _, source := range batch.GetResourceSpans() {
		for _, scope := range source.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				text := "parent=" + hex.EncodeToString(span.GetParentSpanId())
				for _, attribute := range slices.Concat(source.GetResource().GetAttributes(), span.GetAttributes()) {
					text += " " + attribute.GetKey() + "=" + attribute.GetValue().GetStringValue()
				}
				c.spans.set(hex.EncodeToString(span.GetTraceId())+" "+span.GetName(), text)
				c.spans.set(span.GetName(), text)
			}
		}
	}
	return &collectorv1.ExportTraceServiceResponse{}, nil
}

func (c *collector) flag(t *testing.T, a *authority, perMillion int) string {
	return "--tracing-config-file=" + a.write(t, "tracing.yaml",
		"apiVersion: apiserver.config.k8s.io/v1\nkind: TracingConfiguration\nendpoint: 127.0.0.1:%d\nsamplingRatePerMillion: %d", c.port, perMillion)
}

const parentSpan = "00f067aa0ba902b7"

// tracing returns a caller whose requests are in a sampled trace, and the trace's ID.
func (c caller) tracing(digit string) (caller, string) {
	id := strings.Repeat(digit, 32)
	c.header = http.Header{"Traceparent": {"00-" + id + "-" + parentSpan + "-01"}}
	return c, id
}

// flag: tracing-config-file
func TestTraces(t *testing.T) {
	t.Parallel()
	a, c, seen := newAuthority(t), startCollector(t), &record{}
	s := start(t, c.flag(t, a, 0))
	stranger, refused := as(t, s, "alice").tracing("1")
	stranger.expect(http.MethodGet, "/api/v1/namespaces/default/secrets/a", "", http.StatusForbidden, "")
	as(t, s, "admin").expect(http.MethodGet, "/api/v1/nodes", "", http.StatusOK, "")

	admin, id := as(t, s, "admin").tracing("2")
	admin.addWebhook(a, "Validating", "a", fmt.Sprintf(`"url":"%s/"`, startWebhook(t, a, seen).URL))
	admin.callWebhooks(seen, "/")
	admin.addExtension(a)
	for name, got := range map[string]string{"webhook": seen.get("/"), "extension server": admin.expect(http.MethodGet, gadgetsPath, "", http.StatusOK, "")} {
		if !strings.Contains(got, "trace=00-"+id) || strings.Contains(got, parentSpan) {
			t.Errorf("the %s is not below the request's span: %s", name, got)
		}
	}
	const create = " POST /api/v1/namespaces/{:namespace}/configmaps"
	for _, text := range []string{"parent=" + parentSpan, "service.name=apiserver", "http.target=/api/v1/namespaces/default/configmaps", "audit-id="} {
		c.spans.await(t, id+create, text)
	}
	c.spans.await(t, id+" HTTP POST", "parent=")
	// Spans are sent in order, so these would have come by now.
	for _, key := range []string{refused + " GET /api/v1/namespaces/{:namespace}/secrets/{:name}", "GET /api/v1/nodes"} {
		if span := c.spans.get(key); span != "" {
			t.Errorf("%s was sampled: %s", key, span)
		}
	}
}

func TestSampledSpansAreSentAtTheEnd(t *testing.T) {
	t.Parallel()
	a, c := newAuthority(t), startCollector(t)
	s := harness.Start(t, c.flag(t, a, 1_000_000))
	alice := as(t, s, "alice")
	alice.expect(http.MethodGet, "/api/v1/nodes/%ff", "", http.StatusForbidden, "")
	alice.expect(http.MethodGet, "/apis/apps/v1/deployments", "", http.StatusForbidden, "")
	harness.Must(t, s.Stop())
	c.spans.await(t, "GET /apis/apps/v1/deployments", "http.request.method=GET")
	expectRefusal(t, "line 4: samplingRatePerMillion", c.flag(t, a, 1_000_001))
}

func TestTracePassesThroughAServerThatExportsNone(t *testing.T) {
	t.Parallel()
	a, seen := newAuthority(t), &record{}
	admin, id := as(t, start(t), "admin").tracing("3")
	admin.addWebhook(a, "Mutating", "a", fmt.Sprintf(`"url":"%s/"`, startWebhook(t, a, seen).URL))
	admin.callWebhooks(seen, "/")
	if got := seen.get("/"); !strings.Contains(got, "trace=00-"+id) {
		t.Errorf("the webhook got %s", got)
	}
}
