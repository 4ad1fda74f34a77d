// Package filters holds the steps that every request takes before a handler sees it.
package filters

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/keelson/keelson/internal/auth/audit"
	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/flowcontrol"
	"github.com/keelson/keelson/internal/http/rest"
	"github.com/keelson/keelson/internal/observability/load"
	"github.com/keelson/keelson/internal/observability/logs"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/observability/tracing"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

// Config is what the filters are made of.
type Config struct {
	Headers        Headers
	RequestTimeout time.Duration
	// WriteLatency holds each write before it is handled.
	WriteLatency time.Duration
	// Running ends when the server stops, and long-running requests end with it.
	Running context.Context

	Registry      *registry.Registry
	Authenticator *authn.Authenticator
	Authorizer    *authz.Chain
	Auditor       *audit.Auditor
	FlowControl   *flowcontrol.Controller
	Metrics       *metrics.Metrics
	Load          *load.Meter
	Tracer        *tracing.Tracer
	Log           *slog.Logger
	TestHooks     TestHooks

	// limitedLog is Log for what any client can cause at will.
	limitedLog *slog.Logger
}

// TestHooks let a test into a server. Any may be nil.
type TestHooks struct {
	// Receive gets each request before it is authenticated, and calls next or panics with http.ErrAbortHandler.
	Receive func(w http.ResponseWriter, r *request.Request, next func())
	// Intercept gets each authorized request, and hands it on to next or does not.
	Intercept func(w http.ResponseWriter, r *request.Request, next request.Handler) error
	// Answered is told a request's status before its client is.
	Answered func(r *request.Request, code int)
}

// An exchange is a request and its response, on their way through the filters.
type exchange struct {
	w responseWriter
	// raw is the request as it came. r is nil if unparsed says why.
	raw      *http.Request
	r        *request.Request
	unparsed error
	// auditID is the value of the response's header.
	auditID [1]string
	// span measures the request, from withMetrics on.
	span metrics.Span
	// ticket is its place in flow control.
	ticket flowcontrol.Ticket
}

// fail answers with an error.
func (x *exchange) fail(err error) { rest.SendError(&x.w, x.r, err) }

type (
	handler func(x *exchange)
	// A filter answers a request itself, or passes it to next.
	filter func(x *exchange, next handler)
)

// New returns a handler that takes each request through the filters, and then to last.
func New(c Config, last request.Handler) http.Handler {
	c.limitedLog = logs.Limited(c.Log)
	inOrder := []filter{
		c.withPanicRecovery,
		c.withHeaders,
		c.withRequestInfo,
		c.withDeadline,
		c.withTestHook(),
		c.withMetrics,
		c.withAuthentication,
		c.withTracing,
		c.withAudit,
		c.withImpersonation,
		c.withFlowControl,
		c.withAuthorization,
		c.withBarrier,
		c.withWatchCount,
		c.withWriteLatency(),
	}
	inOrder = slices.DeleteFunc(inOrder, func(step filter) bool { return step == nil })
	first := c.dispatch(last)
	for _, step := range slices.Backward(inOrder) {
		next := first
		first = func(x *exchange) { step(x, next) }
	}
	stacks := newStackPool(c.Running, first)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{w: responseWriter{ResponseWriter: w}, raw: r}
		x.r, x.unparsed = request.Parse(r)
		// HTTP/1.1 keeps a goroutine for the connection, and a long-running request grows its stack only once.
		if r.ProtoMajor == 2 && x.unparsed == nil && !x.r.LongRunning() {
			stacks.run(x)
		} else {
			first(x)
		}
	})
}

// dispatch returns the end of the filters, which calls the handler and sends its error.
func (c *Config) dispatch(last request.Handler) handler {
	serve := last
	if intercept := c.TestHooks.Intercept; intercept != nil {
		serve = func(w http.ResponseWriter, r *request.Request) error { return intercept(w, r, last) }
	}
	return func(x *exchange) {
		if err := serve(&x.w, x.r); err != nil {
			x.fail(err)
		}
	}
}
