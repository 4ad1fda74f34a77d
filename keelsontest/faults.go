package keelsontest

import (
	"reflect"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/testmode"
)

// A Fault delays or fails the authorized requests that it matches. Unless it has LoseResponse, one that fails has no effect.
type Fault struct {
	Match Match
	// Delay holds each request for this long, or until the fault is lifted.
	Delay time.Duration
	// Code then fails it with this HTTP status. 409 is a conflict, or for a create "already exists".
	// By default the request goes on.
	Code int
	// Times is how many requests are affected. By default all are, until the fault is lifted.
	Times int

	// RetryAfter, rounded up to seconds, is sent with Code. After 429 or 5xx, client-go then waits and tries again by itself.
	RetryAfter time.Duration
	// LoseResponse has the request carried out, and then answered with Code or, by default, broken off with no response.
	LoseResponse bool
	// Lag holds the events of matching watches, open ones too, for at least this long or until the fault is
	// lifted, so that caches are stale. Initial events are not held. Each batch of events counts as one hit.
	Lag time.Duration

	// Probability, from 0 to 1, is the share of the matching requests that is affected. By default all are.
	// A fault that says nothing else draws each time among errors, conflicts, short delays and lost responses.
	Probability float64
	// Seed repeats those draws for each verb and object. The default is $KEELSON_SEED, or else random. It is logged.
	Seed int64
}

// Inject puts a fault in force until lift is called or the test ends.
// A request that matches several meets the earliest that is not used up.
//
// A match that can never hold fails the test: at once, or at its end if a CRD could have made it hold.
// Any other fault that has never fired by then is logged.
func (e *Env) Inject(t testing.TB, fault Fault) (lift func()) {
	t.Helper()
	injected, err := e.controls.Inject(testmode.Fault{
		Match: testmode.Match(fault.Match), Code: fault.Code, Times: fault.Times, LoseResponse: fault.LoseResponse,
		Delay: metav1.Duration{Duration: fault.Delay}, RetryAfter: metav1.Duration{Duration: fault.RetryAfter}, Lag: metav1.Duration{Duration: fault.Lag},
		Probability: fault.Probability, Seed: fault.Seed,
	})
	must(t, err)
	if fault.Probability > 0 {
		t.Logf("keelsontest: to repeat these random faults, set %s=%d", testmode.SeedVariable, injected.Seed)
	}
	fault.Match.Verbs = slices.Clone(fault.Match.Verbs)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.injected == nil {
		e.injected = map[int]Fault{}
	}
	e.injected[injected.ID] = fault
	lift = func() { e.controls.Lift(injected.ID) }
	t.Cleanup(func() {
		t.Helper()
		lift()
		if ended, _ := e.controls.Fault(injected.ID); ended.Problem != "" {
			t.Errorf("keelsontest: %s", ended.Problem)
		} else if ended.Hits == 0 {
			t.Logf("keelsontest: this fault never fired: %v", ended.Fault)
		}
	})
	return lift
}

// Hits returns how many requests a fault has affected, whether it is lifted or not. It fails the test if none like it was injected.
func (e *Env) Hits(t testing.TB, fault Fault) (hits int) {
	t.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	found := false
	for id, given := range e.injected {
		if reflect.DeepEqual(given, fault) {
			injected, _ := e.controls.Fault(id)
			hits, found = hits+injected.Hits, true
		}
	}
	if !found {
		t.Fatalf("keelsontest: this fault was not injected: %+v", fault)
	}
	return hits
}

// DropWatches ends every open watch, as a restarted proxy would. Clients can resume where they were.
func (e *Env) DropWatches() { e.controls.DropWatches() }

// Compact forgets all history and ends every open watch. A watch or a paged list that
// resumes from any earlier resourceVersion is told 410 Gone, so its client must list again.
func (e *Env) Compact() { e.controls.Compact() }

// Outage breaks off every request with no response, until end is called or the test ends. That goes for
// those in progress, for discovery and for the test's own. Afterwards watches can resume where they were.
func (e *Env) Outage(t testing.TB) (end func()) {
	end = e.controls.Outage()
	t.Cleanup(end)
	return end
}

// Restart does what clients see of a restart of kube-apiserver: requests in progress are broken off, and watches
// must list again. The objects stay. For a restart that takes time, call it during an [Env.Outage].
func (e *Env) Restart() { e.controls.Restart() }
