package audit

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/keelson/keelson/internal/observability/metrics"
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

// A reporter is told of trouble. Its log is rate-limited.
type reporter struct {
	log    *slog.Logger
	series *metrics.Audit
}

// lost reports events that are given up. plugin is kube-apiserver's name for the stage that lost them.
func (r reporter) lost(plugin string, count int, err error) {
	r.series.Lost(plugin, count)
	r.log.Error("audit events are lost", "plugin", plugin, "count", count, "error", err)
}

// A backend delivers events to a sink.
type backend struct {
	Delivery
	reporter
	name string
	sink sink
	// concurrent lets batches overtake each other, so that one that is being tried again holds up no others.
	concurrent bool

	sending context.Context
	giveUp  context.CancelFunc
	// These are for the mode Batch.
	buffer           chan json.RawMessage
	closing, stopped chan struct{}
}

const (
	// lastDelivery is how long a server that stops waits for its buffered events.
	lastDelivery = 5 * time.Second
	// Concurrent batches may hold sendingBytes together, and then the buffer fills.
	// Each is charged batchOverhead more than its events, for its goroutine and its request.
	sendingBytes  = 64 << 20
	batchOverhead = 16 << 10
)

// start completes a backend that has its name, sink and reporter.
func (d Delivery) start(b *backend) (*backend, error) {
	if d.Mode == Batch && (d.BufferSize <= 0 || d.MaxBatch <= 0 || d.Throttle && (d.ThrottleQPS <= 0 || d.ThrottleBurst <= 0)) {
		return nil, errors.Join(errors.New("the audit's batch sizes and throttle rates must be positive"), b.sink.Close())
	}
	b.Delivery = d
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
	plugin := b.name
	switch {
	case errors.Is(err, errTooLarge):
		plugin = "truncate"
	case err != nil:
	case b.Mode != Batch:
		err = b.sink.send(b.sending, []json.RawMessage{data})
	default:
		select {
		case b.buffer <- data:
		default:
			plugin, err = "buffered", errors.New("the buffer is full")
		}
	}
	if err != nil {
		b.lost(plugin, 1, err)
	}
	return err == nil || b.Mode != BlockingStrict
}

var errTooLarge = errors.New("the event is too large even without its bodies")

func (b *backend) encode(event *auditv1.Event) ([]byte, error) {
	data, err := b.sink.encode(event)
	if err != nil || !b.Truncation.Enabled || len(data) <= b.Truncation.MaxEventBytes {
		return data, err
	}
	annotations := map[string]string{"audit.k8s.io/truncated": "true"}
	maps.Copy(annotations, event.Annotations)
	event.RequestObject, event.ResponseObject, event.Annotations = nil, nil, annotations
	if data, err = b.sink.encode(event); err == nil && len(data) > b.Truncation.MaxEventBytes {
		err = errTooLarge
	}
	return data, err
}

func (b *backend) deliverBatches() {
	defer close(b.stopped)
	pace := rate.NewLimiter(rate.Inf, 0)
	if b.Throttle {
		pace = rate.NewLimiter(rate.Limit(b.ThrottleQPS), b.ThrottleBurst)
	}
	room := semaphore.NewWeighted(sendingBytes)
	var senders sync.WaitGroup
	defer senders.Wait()
	for batch := b.collect(); len(batch) > 0; batch = b.collect() {
		share := shareOf(batch)
		err := pace.Wait(b.sending)
		if err == nil {
			err = room.Acquire(b.sending, share)
		}
		if err != nil {
			b.lost(b.name, len(batch), err)
			continue
		}
		deliver := func() {
			defer room.Release(share)
			if err := b.sink.send(b.sending, batch); err != nil {
				b.lost(b.name, len(batch), err)
			}
		}
		if b.concurrent {
			senders.Go(deliver)
		} else {
			deliver()
		}
	}
}

// shareOf returns how much of sendingBytes a batch takes.
func shareOf(batch []json.RawMessage) int64 {
	bytes := batchOverhead
	for _, event := range batch {
		bytes += len(event)
	}
	return int64(min(bytes, sendingBytes))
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
