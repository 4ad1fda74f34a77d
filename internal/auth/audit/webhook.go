package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/egress"
)

// WebhookConfig holds the --audit-webhook-* flags.
type WebhookConfig struct {
	Kubeconfig     string
	InitialBackoff time.Duration
	Delivery
}

type webhookSink struct {
	url     string
	client  *http.Client
	backoff time.Duration
	log     *slog.Logger
	// closing, if it is not nil, is closed when the server stops.
	closing <-chan struct{}
}

func (c WebhookConfig) open(dialer egress.Dialer, trouble reporter) (*backend, error) {
	if c.Kubeconfig == "" {
		return nil, nil
	}
	config, err := egress.ReadKubeconfig(c.Kubeconfig, dialer)
	var client *http.Client
	if err == nil {
		config.Timeout = 30 * time.Second
		client, err = rest.HTTPClientFor(config)
	}
	if err != nil {
		return nil, fmt.Errorf("--audit-webhook-config-file: %w", err)
	}
	to := &webhookSink{url: config.Host, client: client, backoff: c.InitialBackoff, log: trouble.log}
	b, err := c.start(&backend{name: "webhook", sink: to, reporter: trouble, concurrent: true})
	if err != nil {
		return nil, err
	}
	to.closing = b.closing
	return b, nil
}

func (*webhookSink) encode(event *auditv1.Event) ([]byte, error) {
	item := *event
	item.TypeMeta = metav1.TypeMeta{}
	return json.Marshal(item)
}

// send tries again after any failure: a 404 or a 401 may come from a proxy, or from a collector that is being replaced.
func (s *webhookSink) send(ctx context.Context, events []json.RawMessage) error {
	items, err := json.Marshal(events)
	if err != nil {
		return err
	}
	list := fmt.Appendf(nil, `{"kind":"EventList","apiVersion":%q,"metadata":{},"items":%s}`, auditv1.SchemeGroupVersion, items)
	const tries = 5
	for try, pause := 1, s.backoff; ; try, pause = try+1, pause*3/2 {
		err := s.post(ctx, list)
		if err == nil || try == tries || ctx.Err() != nil {
			return err
		}
		s.log.Warn("the audit webhook failed, and will be tried again", "count", len(events), "error", err)
		select {
		case <-time.After(pause):
		case <-s.closing: // the pause would outlast the server
		case <-ctx.Done():
			return err
		}
	}
}

func (s *webhookSink) post(ctx context.Context, list []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(list))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 1<<20)) // so that the connection is used again
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the audit webhook answers %s", response.Status)
	}
	return nil
}

func (s *webhookSink) Close() error {
	utilnet.CloseIdleConnectionsFor(s.client.Transport)
	return nil
}
