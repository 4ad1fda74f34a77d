package testcluster

import (
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"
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
func (c *Cluster) Inject(t testing.TB, fault Fault) (lift func()) {
	t.Helper()
	body := map[string]any{
		"match": fault.Match, "code": fault.Code, "times": fault.Times, "loseResponse": fault.LoseResponse,
		"delay": fault.Delay.String(), "retryAfter": fault.RetryAfter.String(), "lag": fault.Lag.String(),
		"probability": fault.Probability, "seed": fault.Seed,
	}
	var injected faultStatus
	must(t, c.call(http.MethodPost, "faults", body, &injected))
	if fault.Probability > 0 {
		t.Logf("testcluster: to repeat these random faults, set KEELSON_SEED=%d", injected.Seed)
	}
	fault.Match.Verbs = slices.Clone(fault.Match.Verbs)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.injected[injected.ID] = fault
	t.Cleanup(func() {
		t.Helper()
		if c.isClosed() {
			return
		}
		ended, err := c.fault(http.MethodDelete, injected.ID)
		switch {
		case err != nil:
			t.Errorf("testcluster: %v", err)
		case ended.Problem != "":
			t.Errorf("testcluster: %s", ended.Problem)
		case ended.Hits == 0:
			t.Logf("testcluster: this fault never fired: %+v", fault)
		}
	})
	return func() {
		if !c.isClosed() {
			_, err := c.fault(http.MethodDelete, injected.ID)
			c.report(err)
		}
	}
}

type faultStatus struct {
	ID, Hits int
	Seed     int64
	Problem  string
}

func (c *Cluster) fault(method string, id int) (status faultStatus, err error) {
	err = c.call(method, fmt.Sprint("faults?id=", id), nil, &status)
	return status, err
}

// Hits returns how many requests a fault has affected, whether it is lifted or not. It fails the test if none like it was injected.
func (c *Cluster) Hits(t testing.TB, fault Fault) (hits int) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	found := false
	for id, given := range c.injected {
		if reflect.DeepEqual(given, fault) {
			status, err := c.fault(http.MethodGet, id)
			must(t, err)
			hits, found = hits+status.Hits, true
		}
	}
	if !found {
		t.Fatalf("testcluster: this fault was not injected: %+v", fault)
	}
	return hits
}

// DropWatches ends every open watch, as a restarted proxy would. Clients can resume where they were.
func (c *Cluster) DropWatches() { c.report(c.call(http.MethodDelete, "watches", nil, nil)) }

// Compact forgets all history and ends every open watch. A watch or a paged list that
// resumes from any earlier resourceVersion is told 410 Gone, so its client must list again.
func (c *Cluster) Compact() { c.report(c.call(http.MethodPost, "compact", nil, nil)) }

// Outage breaks off every request with no response, until end is called or the test ends. That goes for
// those in progress, for discovery and for the test's own. Afterwards watches can resume where they were.
func (c *Cluster) Outage(t testing.TB) (end func()) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	must(t, c.call(http.MethodPost, "outage", nil, nil))
	c.outages++
	end = sync.OnceFunc(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.outages--
		if c.outages == 0 && !c.closed {
			c.report(c.call(http.MethodDelete, "outage", nil, nil))
		}
	})
	t.Cleanup(end)
	return end
}

// Restart does what clients see of a restart of kube-apiserver: requests in progress are broken off, and watches
// must list again. The objects stay. For a restart that takes time, call it during a [Cluster.Outage].
func (c *Cluster) Restart() { c.report(c.call(http.MethodPost, "restart", nil, nil)) }
