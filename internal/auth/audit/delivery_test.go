package audit

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// A memorySink keeps each batch as a letter for each event: B with its body, T truncated.
type memorySink struct {
	batches []string
	failure error
}

func (*memorySink) encode(event *auditv1.Event) ([]byte, error) { return json.Marshal(event) }

func (*memorySink) Close() error { return nil }

func (s *memorySink) send(_ context.Context, events []json.RawMessage) error {
	if s.failure != nil {
		return s.failure
	}
	var batch strings.Builder
	for _, event := range events {
		if strings.Contains(string(event), "requestObject") {
			batch.WriteByte('B')
		}
		if strings.Contains(string(event), "audit.k8s.io/truncated") {
			batch.WriteByte('T')
		}
	}
	s.batches = append(s.batches, batch.String())
	return nil
}

func TestDelivery(t *testing.T) {
	event := auditv1.Event{RequestObject: &runtime.Unknown{Raw: []byte(`"` + strings.Repeat("x", 1000) + `"`), ContentType: runtime.ContentTypeJSON}}
	batching := func(most int, truncation Truncation) Delivery {
		return Delivery{Mode: Batch, BufferSize: 10, MaxBatch: most, MaxWait: time.Hour, Truncation: truncation}
	}
	down := errors.New("down")
	for name, c := range map[string]struct {
		delivery Delivery
		failure  error
		batches  []string
		served   bool
	}{
		"blocking sends each event":           {Delivery{Mode: Blocking}, nil, []string{"B", "B", "B"}, true},
		"blocking serves despite a failure":   {Delivery{Mode: Blocking}, down, nil, true},
		"strict does not":                     {Delivery{Mode: BlockingStrict}, down, nil, false},
		"closing sends the last batch":        {batching(2, Truncation{}), nil, []string{"BB", "B"}, true},
		"a large event loses its bodies":      {batching(5, Truncation{true, 500, 5000}), nil, []string{"TTT"}, true},
		"one that is still too large is lost": {batching(5, Truncation{true, 10, 5000}), nil, nil, true},
		"a large batch is split":              {batching(5, Truncation{true, 1500, 3000}), nil, []string{"BB", "B"}, true},
	} {
		to := &memorySink{failure: c.failure}
		b, err := c.delivery.start(&backend{sink: to, reporter: reporter{log: slog.New(slog.DiscardHandler)}})
		if err != nil {
			t.Fatal(err)
		}
		for range 3 {
			if served := b.offer(event); served != c.served {
				t.Errorf("%s: served is %v", name, served)
			}
		}
		if err := b.close(); err != nil || !slices.Equal(to.batches, c.batches) {
			t.Errorf("%s: got %v, %v", name, to.batches, err)
		}
	}
}
