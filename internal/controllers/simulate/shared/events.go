package shared

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/record"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/utils/lru"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
)

// maxPendingEvents bounds the Events of one namespace that wait to be written, as behind a slow webhook. More are dropped.
const maxPendingEvents = 50_000

// A Recorder records one component's Events. It never blocks, so handlers may use it too.
// As in client-go, a repeated Event is counted, similar ones are combined, a flood is cut off, and one that is refused is lost.
type Recorder struct {
	election *election
	writer   *eventWriter
	events   client.Client[*corev1.Event]
	source   corev1.EventSource
}

// NewRecorder returns a recorder that writes with a client.
func (c *Cluster) NewRecorder(events client.Client[*corev1.Event], source corev1.EventSource) *Recorder {
	return &Recorder{election: c.election, writer: c.events, events: events, source: source}
}

// ControllerRecorder returns the recorder of one of kube-controller-manager's controllers.
func (c *Cluster) ControllerRecorder(account, component string) *Recorder {
	return c.NewRecorder(ControllerClient[*corev1.Event](c, account), corev1.EventSource{Component: component})
}

// Reference returns a reference to an object of a kind.
func Reference(kind schema.GroupVersionKind, obj metav1.Object) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: kind.GroupVersion().String(), Kind: kind.Kind,
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(),
	}
}

// Normal records that something has gone as it should.
func (r *Recorder) Normal(about corev1.ObjectReference, reason, format string, args ...any) {
	r.Action(about, corev1.EventTypeNormal, reason, "", fmt.Sprintf(format, args...))
}

// Warning records that something has not.
func (r *Recorder) Warning(about corev1.ObjectReference, reason, format string, args ...any) {
	r.Action(about, corev1.EventTypeWarning, reason, "", fmt.Sprintf(format, args...))
}

// Action records an Event of any type. One with an action has the newer form, that of events.k8s.io, and is not counted.
func (r *Recorder) Action(about corev1.ObjectReference, eventType, reason, action, message string) {
	if r.election != nil && !r.election.leading() {
		return
	}
	w := r.writer
	key := workqueue.Key{Namespace: cmp.Or(about.Namespace, metav1.NamespaceDefault), Name: about.Name}
	now := w.clock.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.backlog[key.Namespace] == maxPendingEvents {
		return
	}
	// Names come from the machine's clock, since a test's may stand still.
	w.serial = max(w.serial+1, time.Now().UnixNano())
	w.pending[key] = append(w.pending[key], pendingEvent{r, about, eventType, reason, action, message, now, w.serial})
	w.backlog[key.Namespace]++
	w.queue.Add(key)
}

type pendingEvent struct {
	recorder                           *Recorder
	about                              corev1.ObjectReference
	eventType, reason, action, message string
	at                                 time.Time
	serial                             int64
}

// flood returns what the Events have in common that are cut off together.
func (p pendingEvent) flood() [5]string {
	return [5]string{p.recorder.source.Component, p.about.Namespace, p.about.Name, string(p.about.UID), p.eventType}
}

// An eventWriter writes the Events about each object in their order.
type eventWriter struct {
	clock      serverClock
	queue      *workqueue.Queue
	correlator *record.EventCorrelator
	// floods has when the correlator last dropped an Event of each flood.
	floods *lru.Cache

	mu      sync.Mutex
	pending map[workqueue.Key][]pendingEvent
	backlog map[string]int
	serial  int64
}

type serverClock struct{ *registry.Registry }

func (c serverClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func newEventWriter(m *workqueue.Manager) *eventWriter {
	w := &eventWriter{clock: serverClock{m.Registry}, pending: map[workqueue.Key][]pendingEvent{}, backlog: map[string]int{}}
	w.correlator = record.NewEventCorrelatorWithOptions(record.CorrelatorOptions{Clock: w.clock})
	w.floods = lru.New(256)
	w.queue = m.NewQueue("events", w.sync)
	return w
}

func (w *eventWriter) sync(ctx context.Context, key workqueue.Key) error {
	w.mu.Lock()
	batch := w.pending[key]
	delete(w.pending, key)
	w.backlog[key.Namespace] -= len(batch)
	if w.backlog[key.Namespace] == 0 {
		delete(w.backlog, key.Namespace)
	}
	w.mu.Unlock()
	for _, p := range batch {
		w.write(ctx, key.Namespace, p)
	}
	return nil
}

func (w *eventWriter) write(ctx context.Context, namespace string, p pendingEvent) {
	at, source, events := metav1.NewTime(p.at), p.recorder.source, p.recorder.events
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, Name: recordutil.GenerateEventName(p.about.Name, p.serial)},
		InvolvedObject: p.about, Type: p.eventType, Reason: p.reason, Message: p.message,
		ReportingController: source.Component, ReportingInstance: source.Host,
	}
	if p.action != "" {
		const longestMessage = 1024
		event.Action, event.EventTime, event.ReportingInstance = p.action, metav1.NewMicroTime(p.at), source.Component+"-keelson"
		event.Message = strings.ToValidUTF8(p.message[:min(len(p.message), longestMessage)], "")
		_, _ = events.Insert(ctx, event) // nothing depends on an Event
		return
	}
	// The correlator costs as much as a write even for what it drops, and a flood lets one Event through only every few minutes.
	if droppedAt, found := w.floods.Get(p.flood()); found && p.at.Sub(droppedAt.(time.Time)) < time.Second {
		return
	}
	event.Source, event.FirstTimestamp, event.LastTimestamp, event.Count = source, at, at, 1
	result, err := w.correlator.EventCorrelate(event)
	if err != nil {
		return
	}
	if result.Skip {
		w.floods.Add(p.flood(), p.at)
		return
	}
	event = result.Event
	if event.Count > 1 {
		_, err := events.Edit(ctx, namespace, event.Name, func(stored *corev1.Event) error {
			stored.Count, stored.LastTimestamp, stored.Message = event.Count, event.LastTimestamp, event.Message
			return nil
		})
		if !apierrors.IsNotFound(err) {
			return
		}
	}
	_, _ = events.Create(ctx, event) // nothing depends on an Event
}
