package filters

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// requestLevel is that of the line logged for each request, which -v=3 shows.
const requestLevel = slog.Level(-3)

// withMetrics measures and logs a request.
func (c *Config) withMetrics(x *exchange, next handler) {
	r := x.r
	x.span = c.Metrics.Begin(targetOf(r, c.resourceOf(r)), r.LongRunning(), r.IsReadOnly())
	defaultCode := http.StatusInternalServerError // the status of a request that panics before it answers
	defer func() {
		code := cmp.Or(x.w.code, defaultCode)
		took := x.span.End(resultOf(r, code, x.w.bytes))
		c.recordLoad(x, code, took)
		if c.Log.Enabled(r.Context(), requestLevel) {
			c.logRequest(x, code, took)
		}
	}()
	next(x)
	defaultCode = http.StatusOK
}

func (c *Config) logRequest(x *exchange, code int, took time.Duration) {
	r := x.r
	line := []slog.Attr{
		slog.String("verb", r.Verb), slog.String("URI", r.RequestURI), slog.Duration("latency", took), slog.String("userAgent", r.UserAgent()),
		slog.String("audit-ID", x.auditID[0]), slog.String("srcIP", r.RemoteAddr),
	}
	if r.User != nil {
		line = append(line, slog.String("user", r.User.GetName()))
	}
	if r.Impersonator != nil {
		line = append(line, slog.String("impersonator", r.Impersonator.GetName()))
	}
	if x.ticket.Schema != "" {
		line = append(line, slog.String("apf_pl", x.ticket.Level), slog.String("apf_fs", x.ticket.Schema))
	}
	c.Log.LogAttrs(r.Context(), requestLevel, "HTTP", append(line, slog.Int("resp", code))...)
}

// resourceOf returns the resource or subresource that a request addresses, or nil.
func (c *Config) resourceOf(r *request.Request) *resource.Resource {
	if !r.IsResourceRequest() {
		return nil
	}
	res := c.Registry.Version(schema.GroupVersion{Group: r.Group, Version: r.Version}).Resource(r.Resource)
	if res == nil || r.Subresource == "" {
		return res
	}
	return res.Sub(r.Subresource)
}

func resultOf(r *request.Request, code, bytes int) metrics.Result {
	result := metrics.Result{
		Code: code, ResponseBytes: bytes, BodyBytes: r.ContentLength, APIVerb: r.Verb, DryRun: r.Query.Has("dryRun"),
		InWebhooks: time.Duration(r.Notes.InWebhooks.Load()),
		TimedOut:   code == http.StatusGatewayTimeout && r.Context().Err() != nil,
	}
	if r.IsResourceRequest() {
		result.GroupVersion = schema.GroupVersion{Group: r.Group, Version: r.Version}
	}
	// A stranger's certificate must not set off the alert for those that expire.
	if r.User != nil && r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		result.CertificateExpiry = r.TLS.PeerCertificates[0].NotAfter
	}
	return result
}

// targetOf names a request by its resource, and leaves the names empty if it has none.
func targetOf(r *request.Request, res *resource.Resource) metrics.Target {
	t := metrics.Target{Verb: verbOf(r)}
	if !r.IsResourceRequest() {
		t.Component, t.Subresource = routeOf(r.URL.Path)
		return t
	}
	if res == nil {
		return t
	}
	t.Component, t.Resource, t.Subresource = "apiserver", res.Plural, res.Subresource
	t.Group, t.Version = r.Group, r.Version
	switch {
	case r.Name != "" || r.Verb == "create":
		t.Scope = "resource"
	case r.Namespace != "":
		t.Scope = "namespace"
	default:
		t.Scope = "cluster"
	}
	if r.Verb != "watch" && r.LongRunning() {
		t.Verb = http.MethodConnect
	}
	return t
}

func verbOf(r *request.Request) string {
	switch {
	case r.Verb == "list":
		return "LIST"
	case r.Verb == "watch":
		return "WATCH"
	case r.Method == http.MethodPatch && strings.HasPrefix(r.Header.Get("Content-Type"), string(types.ApplyYAMLPatchType)):
		return "APPLY"
	}
	for _, method := range [...]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if r.Method == method {
			return method
		}
	}
	return "other"
}

func routeOf(path string) (component, subresource string) {
	switch path {
	case "/api":
		return "apiserver", "api"
	case "/apis":
		return "apiserver", "apis"
	case "/openapi/v3":
		return "", "openapi/v3"
	}
	for _, probe := range [...]string{"/healthz", "/livez", "/readyz"} {
		if path == probe {
			return "", probe
		}
	}
	if strings.HasPrefix(path, "/openapi/v3/") {
		return "", "openapi/v3/"
	}
	return "", ""
}
