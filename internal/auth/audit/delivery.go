package audit

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"time"

	"golang.org/x/time/rate"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// The modes of delivery.
const (
	// Batch delivers in the background, and drops events when the buffer is full.
	Batch = "batch"
	// Blocking makes a request wait for its events.
	Blocking = "blocking"
	// BlockingStrict also refuses a request whose arrival cannot be recorded.
	BlockingStrict = "blocking-strict"
)

// Delivery holds the flags that the log and the webhook share.
type Delivery struct {
	Mode                 string
	BufferSize, MaxBatch int
	MaxWait              time.Duration
	Throttle             bool
	ThrottleQPS          float64
	ThrottleBurst        int
	Truncation           Truncation
}

// Truncation drops the bodies from an event that is too large, and splits a batch that is.
type Truncation struct {
	Enabled                      bool
	MaxEventBytes, MaxBatchBytes int
}

// A sink is where events go. ctx ends when the server will wait no longer.
type sink interface {
	encode(event *auditv1.Event) ([]byte, error)
	send(ctx context.Context, events []json.RawMessage) error
	Close() error
}

// A backend delivers events to a sink.
type backend struct {
	Delivery
	sink sink
	log  *slog.Logger

	sending context.Context
	giveUp  context.CancelFunc
	// These are for the mode Batch.
	buffer           chan json.RawMessage
	closing, stopped chan struct{}
}

// lastDelivery is how long a server that stops waits for its buffered events.
const lastDelivery = time.Second

func (d Delivery) start(to sink, log *slog.Logger) (*backend, error) {
	if d.Mode == Batch && (d.BufferSize <= 0 || d.MaxBatch <= 0 || d.Throttle && (d.ThrottleQPS <= 0 || d.ThrottleBurst <= 0)) {
		return nil, errors.Join(errors.New("the audit's batch sizes and throttle rates must be positive"), to.Close())
	}
	b := &backend{Delivery: d, sink: to, log: log}
	b.sending, b.giveUp = context.WithCancel(context.Background())
	if d.Mode == Batch {
		b.buffer, b.closing, b.stopped = make(chan json.RawMessage, d.BufferSize), make(chan struct{}), make(chan struct{})
		go b.deliverBatches()
	}
	return b, nil
}

// offer reports false if the event could not be recorded and the mode is strict.
func (b *backend) offer(event auditv1.Event) bool {
	data, err := b.encode(&event)
	switch {
	case err != nil:
	case b.Mode != Batch:
		err = b.sink.send(b.sending, []json.RawMessage{data})
	default:
		select {
		case b.buffer <- data:
		default:
			err = errors.New("the buffer is full")
		}
	}
	if err != nil {
		b.log.Error("an audit event is lost", "auditID", event.AuditID, "error", err)
	}
	return err == nil || b.Mode != BlockingStrict
}

func (b *backend) encode(event *auditv1.Event) ([]byte, error) {
	data, err := b.sink.encode(event)
	if err != nil || !b.Truncation.Enabled || len(data) <= b.Truncation.MaxEventBytes {
		return data, err
	}
	annotations := map[string]string{"audit.k8s.io/truncated": "true"}
	maps.Copy(annotations, event.Annotations)
	event.RequestObject, event.ResponseObject, event.Annotations = nil, nil, annotations
	if data, err = b.sink.encode(event); err == nil && len(data) > b.Truncation.MaxEventBytes {
		err = errors.New("it is too large even without its bodies")
	}
	return data, err
}

func (b *backend) deliverBatches() {
	defer close(b.stopped)
	pace := rate.NewLimiter(rate.Inf, 0)
	if b.Throttle {
		pace = rate.NewLimiter(rate.Limit(b.ThrottleQPS), b.ThrottleBurst)
	}
	for batch := b.collect(); len(batch) > 0; batch = b.collect() {
		err := pace.Wait(b.sending)
		if err == nil {
			err = b.sink.send(b.sending, batch)
		}
		if err != nil {
			b.log.Error("audit events are lost", "count", len(batch), "error", err)
		}
	}
}

// collect returns the next batch, which is empty only when the backend is closing and has no more.
func (b *backend) collect() (batch []json.RawMessage) {
	var due <-chan time.Time
	room := b.Truncation.MaxBatchBytes - b.Truncation.MaxEventBytes
	for len(batch) < b.MaxBatch && (room >= 0 || !b.Truncation.Enabled || batch == nil) {
		select {
		case event := <-b.buffer:
			batch, room = append(batch, event), room-len(event)
			if due == nil {
				due = time.After(b.MaxWait)
			}
		case <-due:
			return batch
		case <-b.closing:
			if len(b.buffer) == 0 {
				return batch
			}
		}
	}
	return batch
}

func (b *backend) close() error {
	defer b.giveUp()
	if b.Mode == Batch {
		defer time.AfterFunc(lastDelivery, b.giveUp).Stop()
		close(b.closing)
		<-b.stopped
	}
	return b.sink.Close()
}
