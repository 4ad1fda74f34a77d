package flowcontrol

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/observability/metrics"
)

// Loads returns the state of every level.
func (c *Controller) Loads() []metrics.PriorityLevel {
	c.mu.Lock()
	defer c.mu.Unlock()
	var loads []metrics.PriorityLevel
	for _, l := range c.levels {
		flows := map[string]metrics.FlowLoad{}
		for t := l.tickets; t != nil; t = t.next {
			load := flows[t.Schema]
			if t.position() < 0 {
				load.SeatsInUse += t.place.seats
			} else {
				load.Waiting++
			}
			flows[t.Schema] = load
		}
		loads = append(loads, metrics.PriorityLevel{Level: l.name, NominalSeats: l.nominal, Flows: flows})
	}
	return loads
}

// position returns how many requests are ahead of a ticket in its queue, or -1 if it has its seats.
func (t *Ticket) position() int {
	if t.waiter == nil {
		return -1
	}
	return slices.Index(t.waiter.queue.waiters, t.waiter)
}

// A Table is one of kube-apiserver's dumps, as rows of cells. The first row has the headings.
type Table [][]string

// Print writes the table in aligned columns.
func (t Table) Print(out io.Writer) error {
	aligned := tabwriter.NewWriter(out, 8, 0, 1, ' ', 0)
	for _, row := range t {
		for i, cell := range row {
			// Names and paths come from clients, and must not forge rows or steer a terminal.
			if strings.ContainsFunc(cell, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
				row[i] = strconv.Quote(cell)
			}
		}
		if _, err := fmt.Fprintln(aligned, strings.Join(row, ",\t")); err != nil {
			return err
		}
	}
	return aligned.Flush()
}

// table returns the headings and then the rows of each level, by name.
func (c *Controller) table(headings string, rowsOf func(*level) Table) Table {
	c.mu.Lock()
	defer c.mu.Unlock()
	rows := Table{strings.Fields(headings)}
	for _, name := range slices.Sorted(maps.Keys(c.levels)) {
		rows = append(rows, rowsOf(c.levels[name])...)
	}
	return rows
}

// DumpLevels returns a row for each priority level.
func (c *Controller) DumpLevels() Table {
	const headings = "PriorityLevelName ActiveQueues IsIdle IsQuiescing WaitingRequests ExecutingRequests " +
		"DispatchedRequests RejectedRequests TimedoutRequests CancelledRequests"
	return c.table(headings, func(l *level) Table {
		row := []string{l.name, strconv.Itoa(len(l.queues)), strconv.FormatBool(l.running+l.waiting == 0), strconv.FormatBool(l.deleted)}
		return Table{append(row, numbers(l.waiting, l.running, l.dispatched, l.rejected, l.timedOut, l.cancelled)...)}
	})
}

// DumpQueues returns a row for each queue.
func (c *Controller) DumpQueues() Table {
	const headings = "PriorityLevelName Index PendingRequests ExecutingRequests SeatsInUse NextDispatchR InitialSeatsSum MaxSeatsSum TotalWorkSum"
	return c.table(headings, func(l *level) (rows Table) {
		inUse := map[*queue]int{}
		for t := l.tickets; t != nil; t = t.next {
			if t.waiter != nil && t.position() < 0 {
				inUse[t.waiter.queue] += t.place.seats
			}
		}
		for number := range l.queueCount {
			q, wanted := cmp.Or(l.queues[number], &queue{}), 0
			for _, w := range q.waiters {
				wanted += w.seats
			}
			rows = append(rows, slices.Concat(
				[]string{l.name}, numbers(number, len(q.waiters), q.running, inUse[q]), []string{seatSeconds(q.service)},
				numbers(wanted, wanted), []string{seatSeconds(expectedService * time.Duration(wanted))}))
		}
		return rows
	})
}

// DumpRequests returns a row for each request that waits or holds a seat, the oldest first.
func (c *Controller) DumpRequests(details bool) Table {
	// The misspelt heading is kube-apiserver's.
	headings := "PriorityLevelName FlowSchemaName QueueIndex RequestIndexInQueue FlowDistingsher ArriveTime " +
		"InitialSeats FinalSeats AdditionalLatency StartTime"
	if details {
		headings += " UserName Verb APIPath Namespace Name APIVersion Resource SubResource"
	}
	return c.table(headings, func(l *level) (rows Table) {
		for t := l.tickets; t != nil; t = t.next {
			r, queueIndex, started := t.request, -1, t.arrived
			if t.waiter != nil {
				queueIndex, started = t.waiter.queue.number, t.waiter.since
			}
			row := []string{
				l.name, t.Schema, strconv.Itoa(queueIndex), strconv.Itoa(t.position()), t.schema.distinguish(r), timestamp(t.arrived),
				strconv.Itoa(t.place.seats), "0", "0s", timestamp(started),
			}
			if details {
				version := runtimeschema.GroupVersion{Group: r.Group, Version: r.Version}
				row = append(row, r.User.GetName(), r.Verb, t.path, r.Namespace, r.Name, version.String(), r.Resource, r.Subresource)
			}
			rows = append(rows, row)
		}
		slices.Reverse(rows)
		return rows
	})
}

func numbers(values ...int) (cells []string) {
	for _, value := range values {
		cells = append(cells, strconv.Itoa(value))
	}
	return cells
}

func seatSeconds(service time.Duration) string { return fmt.Sprintf("%.8fss", service.Seconds()) }

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
