package audit

import (
	"context"
	"encoding/json"
	"net/http"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// These are for an Auditor with one backend, and let the tests of the flags do without a server.

// Offer hands the backend an event, and reports whether its request would be served.
func (a *Auditor) Offer(event auditv1.Event) bool { return a.backends[0].offer(event) }

// Intercept has the backend's batches go to a function.
func (a *Auditor) Intercept(receive func(batch []json.RawMessage) error) {
	a.backends[0].sink = interceptedSink{a.backends[0].sink, receive}
}

type interceptedSink struct {
	sink
	receive func([]json.RawMessage) error
}

func (s interceptedSink) send(_ context.Context, batch []json.RawMessage) error {
	return s.receive(batch)
}

// SetTransport replaces the network below the webhook.
func (a *Auditor) SetTransport(transport http.RoundTripper) {
	a.backends[0].sink.(*webhookSink).client = &http.Client{Transport: transport}
}
