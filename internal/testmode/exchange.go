package testmode

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/request"
)

// An exchange is a request that is in progress.
type exchange struct {
	// asked is the request as it arrived, before its user is known. It does not change.
	asked       Request
	longRunning bool
	cancel      context.CancelCauseFunc
	ended       chan struct{}
	// watching is set once a watch is past its faults.
	watching, changed atomic.Bool

	// These belong to the request's own goroutine.
	recorded, injected bool
	// storedName is the name that the server gave the object of a create.
	storedName atomic.Pointer[string]
}

type exchangeKey struct{}

func exchangeOf(r *request.Request) *exchange {
	return r.Context().Value(exchangeKey{}).(*exchange)
}

// disturbs reports whether the request keeps a server from being quiet. A leader renews its Lease for ever.
func (x *exchange) disturbs() bool {
	return x.asked.Group != "coordination.k8s.io" || x.asked.Resource != "leases"
}

var errBrokenOff = errors.New("the test has broken the request off")

// breakOff ends a request with no response, as a broken connection would.
func breakOff() { panic(http.ErrAbortHandler) }

// receive gets each request before it is authenticated.
func (c *Controls) receive(w http.ResponseWriter, r *request.Request, next func()) {
	<-c.attached
	x := &exchange{asked: describe(c.plane.Registry(), w, r), longRunning: r.LongRunning(), ended: make(chan struct{})}
	ctx := registry.OnWrite(context.WithValue(r.Context(), exchangeKey{}, x), func(collection, name string) {
		x.changed.Store(true)
		if main := servedAs(c.plane.Registry(), r); main != nil && main.Storage.Collection == collection {
			x.storedName.Store(&name)
		}
	})
	ctx, x.cancel = context.WithCancelCause(ctx)
	r.Request = r.WithContext(ctx)
	down := c.enter(x)
	defer c.leave(x)
	defer c.answered(r, 0) // if nothing else has been
	if down {
		x.injected = true
		breakOff()
	}
	next()
	if errors.Is(context.Cause(ctx), errBrokenOff) {
		breakOff()
	}
}

func (c *Controls) enter(x *exchange) (down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[x] = true
	if x.disturbs() {
		c.activity++
	}
	return c.outages > 0
}

func (c *Controls) leave(x *exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, x)
	if x.disturbs() {
		c.activity++
	}
	x.cancel(nil)
	close(x.ended)
}

// intercept gets each request that is authorized.
func (c *Controls) intercept(w http.ResponseWriter, r *request.Request, next request.Handler) error {
	if !r.IsResourceRequest() {
		return next(w, r)
	}
	x := exchangeOf(r)
	asked := x.asked
	asked.User = r.User.GetName()
	serve := func(w http.ResponseWriter, r *request.Request) error {
		if err := c.catchUp(); err != nil {
			return err
		}
		x.watching.Store(r.Verb == "watch")
		if r.Verb == "watch" && r.Header.Get("Upgrade") == "" {
			w = &laggingWriter{ResponseWriter: w, ctx: r.Context(), faults: &c.faults, watch: asked}
		}
		return next(w, r)
	}
	strike, struck := c.faults.claim(asked)
	if !struck {
		return serve(w, r)
	}
	x.injected = true
	return strike.carryOut(w, r, serve)
}

// answered is told a request's status before its client is.
func (c *Controls) answered(r *request.Request, code int) {
	x := exchangeOf(r)
	if x.recorded || !r.IsResourceRequest() {
		return
	}
	x.recorded = true
	done := x.asked
	done.Code, done.Changed, done.Injected = code, x.changed.Load(), x.injected
	if errors.Is(context.Cause(r.Context()), errBrokenOff) {
		done.Code, done.Injected = 0, true
	}
	if name := x.storedName.Load(); name != nil && done.Verb == "create" && done.Name == "" {
		done.Name = *name
	}
	if r.User != nil {
		done.User = r.User.GetName()
		c.needs.add(r.User, done)
	}
	if code == http.StatusCreated && done.Changed && done.Group == "" && done.Resource == "namespaces" && c.makesAccounts {
		c.awaitAccount(r.Context(), done.Name)
	}
	c.record.add(done)
}

// awaitAccount waits for a new namespace's ServiceAccount, without which its Pods are refused.
func (c *Controls) awaitAccount(ctx context.Context, namespace string) {
	reg := c.plane.Registry()
	accounts, late := client.For[*corev1.ServiceAccount](reg), time.After(100*time.Millisecond)
	for {
		advanced := reg.Advanced(reg.Revision())
		if accounts.Entry(namespace, "default") != nil {
			return
		}
		select {
		case <-advanced:
		case <-late:
			// Either the machine is busy or admission refuses the account, which is no reason to fail the namespace.
			bounded, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			_ = c.plane.Settle(bounded)
			return
		}
	}
}

// end cancels the chosen requests, and waits for those that are watches.
func (c *Controls) end(cause error, chosen func(*exchange) bool) {
	var watches []*exchange
	c.mu.Lock()
	for x := range c.open {
		if !chosen(x) {
			continue
		}
		x.cancel(cause)
		if x.watching.Load() {
			watches = append(watches, x)
		}
	}
	c.mu.Unlock()
	for _, x := range watches {
		<-x.ended
	}
}

// DropWatches ends every open watch in good order.
func (c *Controls) DropWatches() {
	c.end(nil, func(x *exchange) bool { return x.watching.Load() })
}

// Compact forgets all history, and ends every open watch.
func (c *Controls) Compact() {
	c.plane.Store().CompactAll()
	c.DropWatches()
}

// Outage breaks off every request, those in progress too, until end is called. That may be called again.
func (c *Controls) Outage() (end func()) {
	change := func(by int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.outages += by
	}
	change(1)
	c.end(errBrokenOff, func(*exchange) bool { return true })
	return sync.OnceFunc(func() { change(-1) })
}

// Restart does what clients see of a restart: their requests are broken off, and their watches cannot resume.
func (c *Controls) Restart() {
	defer c.Outage()()
	c.plane.Store().CompactAll()
}
