package keelsontest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/request"
)

// A Fault delays or fails the authorized requests that it matches, before they have any effect.
type Fault struct {
	Match Match
	// Delay holds each request for this long, or until the fault is lifted.
	Delay time.Duration
	// Code then fails it with this HTTP status. 409 is a conflict, or for a create "already exists".
	// By default the request goes on.
	Code int
	// Times is how many requests are affected. By default all are, until the fault is lifted.
	Times int
}

// Inject puts a fault in force until lift is called or the test ends.
// A request that matches several meets the earliest that is not used up.
func (e *Env) Inject(t testing.TB, fault Fault) (lift func()) {
	t.Helper()
	must(t, fault.validate())
	fault.Match.Verbs = slices.Clone(fault.Match.Verbs)
	f, added := &e.faults, &activeFault{Fault: fault, lifted: make(chan struct{})}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.active = append(f.active, added)
	lift = func() { f.lift(func(other *activeFault) bool { return other == added }) }
	t.Cleanup(lift)
	return lift
}

func (f Fault) validate() error {
	verbs := append(Writes(), "get", "list", "watch")
	for _, verb := range f.Match.Verbs {
		if !slices.Contains(verbs, verb) {
			return fmt.Errorf("Fault.Match.Verbs has %q: choose among %s", verb, strings.Join(verbs, ", "))
		}
	}
	switch resource := f.Match.Resource; {
	case resource != strings.ToLower(resource) || strings.Contains(resource, "."):
		return fmt.Errorf("Fault.Match.Resource is %q: it must be a plural in lower case, without its group, such as deployments", resource)
	case f.Delay < 0 || f.Times < 0:
		return errors.New("Fault.Delay and Fault.Times must not be negative")
	case f.Code == 0 && f.Delay == 0:
		return errors.New("the Fault would do nothing: set Code or Delay")
	case f.Code != 0 && (f.Code < 400 || f.Code > 599):
		return fmt.Errorf("Fault.Code is %d: it must be from 400 to 599", f.Code)
	}
	return nil
}

type faults struct {
	mu     sync.Mutex
	active []*activeFault
}

type activeFault struct {
	Fault
	hits   int
	lifted chan struct{}
}

func (f *faults) lift(chosen func(*activeFault) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, fault := range f.active {
		if chosen(fault) {
			close(fault.lifted)
		}
	}
	f.active = slices.DeleteFunc(f.active, chosen)
}

func (f *faults) liftAll() { f.lift(func(*activeFault) bool { return true }) }

// claim returns the fault that a request meets, or nil.
func (f *faults) claim(r Request) *activeFault {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, fault := range f.active {
		if fault.Match.selects(r) && (fault.Times == 0 || fault.hits < fault.Times) {
			fault.hits++
			return fault
		}
	}
	return nil
}

func (f *activeFault) strike(r *request.Request) error {
	select {
	case <-time.After(f.Delay):
	case <-f.lifted:
	case <-r.Context().Done():
		return r.Context().Err()
	}
	if f.Code == 0 {
		return nil
	}
	const cause = "a fault injected by the test"
	resource := schema.GroupResource{Group: r.Group, Resource: r.Resource}
	err := apierrors.NewGenericServerResponse(f.Code, r.Method, resource, r.Name, cause, 0, false)
	if !strings.Contains(err.ErrStatus.Message, cause) {
		err.ErrStatus.Message += ": " + cause
	}
	return err
}

func (e *Env) intercept(w http.ResponseWriter, r *request.Request, next request.Handler) error {
	if !r.IsResourceRequest() {
		return next(w, r)
	}
	if fault := e.faults.claim(describe(r)); fault != nil {
		if err := fault.strike(r); err != nil {
			return err
		}
	}
	if err := e.catchUp(); err != nil {
		return err
	}
	if r.Verb == "watch" {
		defer e.watches.enter(r)()
	}
	return next(w, r)
}

// DropWatches ends every open watch, as a restarted proxy would. Clients can resume where they were.
func (e *Env) DropWatches() {
	e.watches.mu.Lock()
	open := slices.Collect(maps.Keys(e.watches.open))
	e.watches.mu.Unlock()
	for _, w := range open {
		w.end()
	}
	for _, w := range open {
		<-w.ended
	}
}

// Compact forgets all history and ends every open watch. A watch or a paged list that
// resumes from any earlier resourceVersion is told 410 Gone, so its client must list again.
func (e *Env) Compact() {
	e.server.ControlPlane().Store().CompactAll()
	e.DropWatches()
}

type watches struct {
	mu   sync.Mutex
	open map[*openWatch]bool
}

type openWatch struct {
	end   context.CancelFunc
	ended chan struct{}
}

// enter makes a watch one that DropWatches can end.
func (s *watches) enter(r *request.Request) (leave func()) {
	ctx, cancel := context.WithCancel(r.Context())
	r.Request = r.WithContext(ctx)
	w := &openWatch{cancel, make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[*openWatch]bool{}
	}
	s.open[w] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, w)
		cancel()
		close(w.ended)
	}
}
