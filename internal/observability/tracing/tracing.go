// Package tracing exports a span for each sampled request, and for its calls to webhooks, to an OpenTelemetry collector.
// It neither reads nor sets OpenTelemetry's globals.
package tracing

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"k8s.io/component-base/tracing"
	tracingv1 "k8s.io/component-base/tracing/api/v1"
)

// A Tracer makes the spans of one server. The nil Tracer makes none.
type Tracer struct {
	provider tracing.TracerProvider
	tracer   trace.Tracer
	log      *slog.Logger
}

// Deps are what a Tracer needs besides its settings.
type Deps struct {
	// Instance tells this server's spans from those of other replicas.
	Instance string
	// Dial, if set, connects to a collector that is not on a Unix socket.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	Log  *slog.Logger
}

// New returns a tracer, which connects to the collector once it has spans to send.
func New(ctx context.Context, config *tracingv1.TracingConfiguration, deps Deps) (*Tracer, error) {
	var options []otlptracegrpc.Option
	endpoint := "localhost:4317"
	if config.Endpoint != nil {
		endpoint = *config.Endpoint
	}
	if deps.Dial != nil && !strings.HasPrefix(endpoint, "unix") {
		// The name is left for the far end of the tunnel to resolve.
		config = config.DeepCopy()
		config.Endpoint = new("passthrough:///" + endpoint[strings.LastIndexByte(endpoint, '/')+1:])
		dial := func(ctx context.Context, address string) (net.Conn, error) { return deps.Dial(ctx, "tcp", address) }
		options = append(options, otlptracegrpc.WithDialOption(grpc.WithContextDialer(dial)))
	}
	identity := resource.WithAttributes(attribute.String("service.name", "apiserver"), attribute.String("service.instance.id", deps.Instance))
	provider, err := tracing.NewProvider(ctx, config, options, []resource.Option{identity})
	if err != nil {
		return nil, fmt.Errorf("cannot export traces to %s: %w", endpoint, err)
	}
	return &Tracer{provider, provider.Tracer("keelson"), deps.Log}, nil
}

// Close sends the last spans. A collector that is away holds it up for a second, and is no reason to fail.
func (t *Tracer) Close() {
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.log.Warn("cannot export the last spans", "error", err)
	}
}

// A Request describes what a span is about.
type Request struct {
	*http.Request
	// Name has no names of objects in it, since collectors index it.
	Name    string
	AuditID string
	// Trusted says that the client may choose to be sampled, and to be the span's parent.
	Trusted bool
}

// Start begins a request's span. It returns the request's new context, and a function to call with the response's status.
func (t *Tracer) Start(r Request) (context.Context, func(code int)) {
	ctx := Continue(r.Request)
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}
	if !r.Trusted {
		options = append(options, trace.WithNewRoot(), trace.WithLinks(trace.LinkFromContext(ctx)))
	}
	ctx, span := t.tracer.Start(ctx, r.Name, options...)
	if !span.IsRecording() {
		return ctx, func(int) {}
	}
	client, _, _ := net.SplitHostPort(r.RemoteAddr)
	span.SetAttributes(
		attribute.String("http.request.method", r.Method), text("url.path", r.URL.Path), text("http.target", r.URL.RequestURI()),
		text("user_agent.original", r.UserAgent()), attribute.String("client.address", client), text("audit-id", r.AuditID),
	)
	return ctx, func(code int) {
		span.SetAttributes(attribute.Int("http.response.status_code", code))
		if code >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}
}

// text makes an attribute of a client's text. One that is too long or not UTF-8 would lose the whole batch that it is in.
func text(key, value string) attribute.KeyValue {
	const longest = 1024
	return attribute.String(key, strings.ToValidUTF8(value[:min(len(value), longest)], "?"))
}

// Continue returns a request's context, with the trace that its headers name.
func Continue(r *http.Request) context.Context {
	return tracing.Propagators().Extract(r.Context(), propagation.HeaderCarrier(r.Header))
}

// Propagate names, in the headers of a request that is passed on, the span that its context has.
func Propagate(r *http.Request) {
	if trace.SpanContextFromContext(r.Context()).IsValid() {
		tracing.Propagators().Inject(r.Context(), propagation.HeaderCarrier(r.Header))
	}
}

// Transport returns a transport that makes a span of each call that is part of a trace, and names it in the call's headers.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	parent := trace.SpanFromContext(r.Context())
	if !parent.SpanContext().IsValid() {
		return t.next.RoundTrip(r)
	}
	return otelhttp.NewTransport(t.next, otelhttp.WithTracerProvider(parent.TracerProvider()),
		otelhttp.WithPropagators(tracing.Propagators()), otelhttp.WithMeterProvider(noop.NewMeterProvider())).RoundTrip(r)
}
