package mvcc

import (
	"iter"
	"time"
)

// EventsSince yields the retained events from a time on, one collection after another, and in each the newest first.
// It holds up no writer while it is read.
func (s *Store) EventsSince(from time.Time) iter.Seq[*Event] {
	return func(yield func(*Event) bool) {
		for _, part := range s.parts {
			for _, c := range part.current.Load().collections.all() {
				for position := c.history.end() - 1; position >= c.history.start; position-- {
					event := c.history.at(position)
					if event == nil || event.Time.Before(from) {
						break
					}
					if !yield(event) {
						return
					}
				}
			}
		}
	}
}

// HistoryBytes returns what the event counts towards the history's limit.
func (e *Event) HistoryBytes() int64 { return e.retained }
