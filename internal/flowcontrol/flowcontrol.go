// Package flowcontrol limits how many requests run at once, and shares that fairly.
//
// FlowSchemas put each request in a priority level, which owns a share of the
// server's seats and may borrow those that others are willing to lend and do
// not use. A request that finds no seat waits in one of its flow's few queues,
// and the queue that has had the least service goes next. So a flood fills only
// its own queues in its own level.
//
// A request that finds a seat takes one lock twice, and no queue is involved.
package flowcontrol

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

// Config holds the flags of flow control.
type Config struct {
	// Fair is --enable-priority-and-fairness. Without it, the two limits apply apart, and nothing waits.
	Fair bool
	// MaxReading and MaxMutating are the limits. With Fair, their sum is the server's seats.
	MaxReading, MaxMutating int
}

// The reasons for which a request is turned away.
var (
	ErrNoSeat    = errors.New("concurrency-limit")
	ErrQueueFull = errors.New("queue-full")
	ErrWaitedOut = errors.New("time-out")
)

// A Controller admits one server's requests.
type Controller struct {
	config   Config
	registry *registry.Registry
	schemas  *registry.View[schemaSet]
	// reading and mutating are the limits without Fair.
	reading, mutating *level

	mu     sync.Mutex
	levels map[string]*level
	// backlogged has every level in which a request waits, so that a release need not look at the others.
	backlogged map[*level]bool
}

// New returns a controller that follows the registry's FlowSchemas and PriorityLevelConfigurations.
func New(config Config, reg *registry.Registry) (*Controller, error) {
	if config.MaxReading < 0 || config.MaxMutating < 0 || config.Fair && config.MaxReading+config.MaxMutating == 0 {
		return nil, errors.New("--max-requests-inflight and --max-mutating-requests-inflight must not be negative, and one must be positive")
	}
	c := &Controller{
		config: config, registry: reg, levels: map[string]*level{}, backlogged: map[*level]bool{},
		reading:  &level{name: "readOnly", limits: limits{nominal: config.MaxReading, exempt: config.MaxReading == 0}},
		mutating: &level{name: "mutating", limits: limits{nominal: config.MaxMutating, exempt: config.MaxMutating == 0}},
	}
	c.schemas = c.newView()
	return c, nil
}

// A Ticket is a request's place. The zero Ticket is that of a request that flow control passes over.
type Ticket struct {
	// Schema and Level name where the request was put.
	Schema, Level string
	// Waited is how long it was in a queue.
	Waited time.Duration

	controller *Controller
	place      place

	// The rest is for the dumps. The request's own goroutine may replace its http.Request, so the path is a copy.
	request *request.Request
	schema  *schema
	path    string
	arrived time.Time
	// waiter is set if the request had to wait.
	waiter         *waiter
	previous, next *Ticket
}

// Acquire waits for a request's seats, and fills in its ticket, which must not be copied.
// Its error is one of the three reasons, and then the ticket only has the names.
func (c *Controller) Acquire(ticket *Ticket, header http.Header, r *request.Request) error {
	// A watch takes its turn, so that a stampede of them is spread out, but streams hold no seat.
	if r.LongRunning() && (r.Verb != "watch" || !c.config.Fair) {
		return nil
	}
	s, assigned := c.classify(r)
	if s == nil {
		return nil
	}
	if s.uid != nil {
		header["X-Kubernetes-Pf-Flowschema-Uid"], header["X-Kubernetes-Pf-Prioritylevel-Uid"] = s.uid, assigned.uid
	}
	*ticket = Ticket{
		Schema: s.name, Level: assigned.level.name, place: place{level: assigned.level, seats: c.width(r)},
		request: r, schema: s, path: r.URL.Path, arrived: time.Now(),
	}
	c.mu.Lock()
	w, err := c.seat(&ticket.place, s, r)
	if err == nil {
		ticket.waiter = w
		assigned.level.enlist(ticket)
	} else {
		assigned.level.rejected++
	}
	c.mu.Unlock()
	if w != nil {
		err = c.wait(r.Context(), w, ticket)
	}
	if err != nil {
		return err
	}
	ticket.controller = c
	if r.Verb == "watch" {
		ticket.Release()
	}
	return nil
}

// wait gives up after a quarter of the request's time, which leaves it time to be served.
func (c *Controller) wait(ctx context.Context, w *waiter, ticket *Ticket) error {
	began, timeout := time.Now(), 15*time.Second
	if deadline, found := ctx.Deadline(); found {
		timeout = min(deadline.Sub(began)/4, time.Minute)
	}
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-w.seated:
	case <-timer.C:
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	ticket.place, ticket.Waited = w.place, time.Since(began)
	if w.leave() {
		w.level.delist(ticket)
		w.level.rejected++
		if errors.Is(ctx.Err(), context.Canceled) {
			w.level.cancelled++
		} else {
			w.level.timedOut++
		}
		c.dispatch()
		return ErrWaitedOut
	}
	return nil
}

// Release frees the ticket's seats. A second call does nothing.
func (t *Ticket) Release() {
	if c := t.controller; c != nil {
		t.controller = nil
		c.mu.Lock()
		defer c.mu.Unlock()
		t.place.level.delist(t)
		t.place.vacate()
		c.dispatch()
	}
}

// width returns how many seats a request takes: one, and more for a list of many objects, or a watch that begins with them.
func (c *Controller) width(r *request.Request) int {
	const objectsPerSeat, most = 1000, 10
	listsFirst := r.Verb == "watch" && r.Level.AtLeast(35) && (r.Flag("sendInitialEvents") || cmp.Or(r.Query.Get("resourceVersion"), "0") == "0")
	if r.Verb != "list" && !listsFirst || r.Name != "" || !c.config.Fair || r.Query.Has("limit") {
		return 1
	}
	res := c.registry.Version(runtimeschema.GroupVersion{Group: r.Group, Version: r.Version}).Resource(r.Resource)
	if res == nil {
		return 1
	}
	return min(1+c.registry.Count(res)/objectsPerSeat, most)
}
