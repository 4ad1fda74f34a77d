package mvcc

import (
	"slices"
	"sort"
	"sync/atomic"
)

// An eventLog is a sequence of events in the order of their revisions. Each has a
// position, which counts from the first event that the log ever had.
//
// Successive versions of a log share one array. Only the writer appends, beyond the end of every version
// that a reader can hold. Trimmed slots are cleared once the version without them is published, so that
// the array keeps no dropped event alive. A reader that meets a cleared slot has been overtaken by compaction.
type eventLog struct {
	slots []slot
	// start is the position of slots[0], and arrayStart that of the array's first slot, or an earlier one.
	start, arrayStart int64
}

type slot struct {
	revision int64
	event    atomic.Pointer[Event]
}

func (l *eventLog) len() int { return len(l.slots) }

// end is the position that the next event will have.
func (l *eventLog) end() int64 { return l.start + int64(len(l.slots)) }

// at returns the event at a position, or nil if it has been trimmed since.
func (l *eventLog) at(position int64) *Event { return l.slots[position-l.start].event.Load() }

// after returns the position of the first event after a revision.
func (l *eventLog) after(revision int64) int64 {
	return l.start + int64(sort.Search(len(l.slots), func(i int) bool { return l.slots[i].revision > revision }))
}

// read returns the events from a position on. It reports false if any has been trimmed.
func (l *eventLog) read(from int64) ([]*Event, bool) {
	if from < l.start {
		return nil, false
	}
	events := make([]*Event, l.end()-from)
	for i := range events {
		events[i] = l.at(from + int64(i))
		if events[i] == nil {
			return nil, false
		}
	}
	return events, true
}

func (l *eventLog) reserve(events int) { l.slots = slices.Grow(l.slots, events) }

func (l *eventLog) append(event *Event) {
	l.slots = append(l.slots, slot{revision: event.Revision})
	l.slots[len(l.slots)-1].event.Store(event)
}

// trim removes the events before a position, and returns their slots for the caller to clear.
func (l *eventLog) trim(position int64) []slot {
	count := position - l.start
	trimmed := l.slots[:count]
	l.slots, l.start = l.slots[count:], position
	if l.start-l.arrayStart > int64(len(l.slots)) {
		l.slots, l.arrayStart = append([]slot(nil), l.slots...), l.start // most of the array was unused
	}
	return trimmed
}
