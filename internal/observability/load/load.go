// Package load counts a server's recent requests by user, verb and resource, in bounded memory.
package load

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// Window is how far back a Meter reaches, in periods.
	Window = 5 * period
	period = time.Minute
	// maxRows bounds the keys of one period, and maxText each part of a key.
	maxRows = 512
	maxText = 160
	// Others is the user of the row that sums those for which there was no room.
	Others = "(others)"
)

// A Key says who asks for what. Resource is the start of the path in a request that is not for a resource.
type Key struct {
	User        string `json:"user"`
	Verb        string `json:"verb,omitempty"`
	Group       string `json:"group,omitempty"`
	Resource    string `json:"resource,omitempty"`
	Subresource string `json:"subresource,omitempty"`
}

func (k Key) clipped() Key {
	clip := func(text string) string { return text[:min(len(text), maxText)] }
	return Key{clip(k.User), clip(k.Verb), clip(k.Group), clip(k.Resource), clip(k.Subresource)}
}

// detached returns a key that keeps no request's memory alive.
func (k Key) detached() Key {
	return Key{strings.Clone(k.User), strings.Clone(k.Verb), strings.Clone(k.Group), strings.Clone(k.Resource), strings.Clone(k.Subresource)}
}

// Counts sum the requests that have ended.
type Counts struct {
	Requests int64 `json:"requests"`
	// Errors are the responses from 400 on. Refused (401, 403), Conflicts (409), Throttled (429) and Failed (from 500 on) are among them.
	Errors    int64 `json:"errors"`
	Refused   int64 `json:"refused"`
	Conflicts int64 `json:"conflicts"`
	Throttled int64 `json:"throttled"`
	Failed    int64 `json:"failed"`
	// Busy leaves out watches and streams, and the time in flow control's queues, which is Queued.
	Busy   time.Duration `json:"busyNanoseconds"`
	Queued time.Duration `json:"queuedNanoseconds"`
	Bytes  int64         `json:"responseBytes"`
	// Watches are those that are open now.
	Watches int64 `json:"watches"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Requests += other.Requests
	c.Errors += other.Errors
	c.Refused += other.Refused
	c.Conflicts += other.Conflicts
	c.Throttled += other.Throttled
	c.Failed += other.Failed
	c.Busy += other.Busy
	c.Queued += other.Queued
	c.Bytes += other.Bytes
	c.Watches += other.Watches
}

// weight ranks a row. A request counts as a millisecond, so that both many quick ones and a few slow ones rank high.
func (c *Counts) weight() time.Duration {
	return time.Duration(c.Requests+c.Watches)*time.Millisecond + c.Busy + c.Queued
}

// A Row is the counts of one key.
type Row struct {
	Key
	Counts
}

// Sort puts the heaviest rows first.
func Sort(rows []Row) {
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.weight(), a.weight()), cmp.Compare(a.User, b.User), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Verb, b.Verb))
	})
}

// A Table sums counts by key.
type Table map[Key]*Counts

// At returns the counts of a key, which it adds if need be.
func (t Table) At(key Key) *Counts {
	counts := t[key]
	if counts == nil {
		counts = &Counts{}
		t[key.detached()] = counts
	}
	return counts
}

// Rows returns a copy of the table, the heaviest first.
func (t Table) Rows() []Row {
	rows := make([]Row, 0, len(t))
	for key, counts := range t {
		rows = append(rows, Row{key, *counts})
	}
	Sort(rows)
	return rows
}

// makeRoom folds the lighter half into one row. So a heavy client that comes late still gets a row, and keeps it.
func (t Table) makeRoom() {
	weights := make([]time.Duration, 0, len(t))
	for _, counts := range t {
		weights = append(weights, counts.weight())
	}
	slices.Sort(weights)
	median := weights[len(weights)/2]
	var folded Counts
	maps.DeleteFunc(t, func(_ Key, counts *Counts) bool {
		light := counts.weight() <= median
		if light {
			folded.Add(*counts)
		}
		return light
	})
	t.At(Key{User: Others}).Add(folded)
}

// A Meter holds the last few minutes. The zero value is ready, and holds nothing while there are no requests.
type Meter struct {
	mu sync.Mutex
	// periods are in order of time. One begins with the first request after the end of the one before.
	periods []periodCounts
	// watches has no more rows than there are open watches.
	watches Table
}

type periodCounts struct {
	began time.Time
	Table
}

// A Result is how one request ended.
type Result struct {
	At           time.Time
	Code, Bytes  int
	Busy, Queued time.Duration
}

// Record counts a request that has ended.
func (m *Meter) Record(key Key, r Result) {
	one := Counts{Requests: 1, Busy: r.Busy, Queued: r.Queued, Bytes: int64(r.Bytes)}
	if r.Code >= http.StatusBadRequest {
		one.Errors = 1
	}
	switch {
	case r.Code == http.StatusUnauthorized, r.Code == http.StatusForbidden:
		one.Refused = 1
	case r.Code == http.StatusConflict:
		one.Conflicts = 1
	case r.Code == http.StatusTooManyRequests:
		one.Throttled = 1
	case r.Code >= http.StatusInternalServerError:
		one.Failed = 1
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.periods) == 0 || r.At.Sub(m.periods[len(m.periods)-1].began) >= period {
		m.expire(r.At)
		m.periods = append(m.periods, periodCounts{r.At, Table{}})
	}
	current := m.periods[len(m.periods)-1].Table
	if len(current) >= maxRows {
		current.makeRoom()
	}
	current.At(key.clipped()).Add(one)
}

// Watching notes that a watch has been opened, with 1, or closed, with -1.
func (m *Meter) Watching(key Key, change int64) {
	key = key.clipped()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.watches == nil {
		m.watches = Table{}
	}
	counts := m.watches.At(key)
	counts.Watches += change
	if counts.Watches == 0 {
		delete(m.watches, key)
	}
	if len(m.watches) == 0 {
		m.watches = nil // a map does not shrink
	}
}

// Expire frees the periods that have left the window.
func (m *Meter) Expire(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expire(now)
}

func (m *Meter) expire(now time.Time) {
	m.periods = slices.DeleteFunc(m.periods, func(p periodCounts) bool { return now.Sub(p.began) >= Window+period })
}

// Since returns the open watches and the requests from a time on. It sums whole periods, so it also returns when the first began, if that is earlier.
func (m *Meter) Since(from time.Time) ([]Row, time.Time) {
	sum, began := Table{}, from
	add := func(t Table) {
		for key, counts := range t {
			sum.At(key).Add(*counts)
		}
	}
	m.mu.Lock()
	add(m.watches)
	for _, p := range slices.Backward(m.periods) {
		if from.Sub(p.began) >= period {
			break
		}
		add(p.Table)
		if p.began.Before(began) {
			began = p.began
		}
	}
	m.mu.Unlock()
	return sum.Rows(), began
}
