package mvcc

import (
	"slices"
	"time"
)

// A KeyHistory is what the history holds of one key.
type KeyHistory struct {
	// Base is the entry from before the first of Events, or nil if there was none. Its own event is gone.
	Base   *Entry
	Events []*Event
	// Events has every write to the key after Floor, and after Since, up to Revision.
	// CompactRevision and Since are zero if the collection has lost no history.
	CompactRevision, Revision int64
	Since                     time.Time
}

// KeyHistory returns the retained revisions of a key.
func (s *Store) KeyHistory(collection, key string) KeyHistory {
	s.mu.RLock()
	past := KeyHistory{CompactRevision: s.compactRevision, Revision: s.Revision()}
	if c := s.collections[collection]; c != nil {
		// The search can be long, so it is made in a copy, without the lock.
		past.Base, past.Events, past.CompactRevision = c.get(key), slices.Clone(c.history), s.compactRevisionOf(c)
	}
	if past.CompactRevision > 0 {
		past.Since = s.completeSince()
	}
	s.mu.RUnlock()

	past.Events = slices.DeleteFunc(past.Events, func(e *Event) bool { return e.Key() != key })
	if len(past.Events) > 0 {
		past.Base = past.Events[0].Prev
	}
	return past
}

// completeSince returns a time after which the history lacks no event. The caller holds mu.
func (s *Store) completeSince() time.Time {
	switch {
	case !s.trimmedAt.IsZero() && s.trimmed >= s.compactRevision:
		return s.trimmedAt
	case len(s.history) > 0:
		return s.history[0].Time
	}
	return s.options.Now()
}

// Retention returns the bounds of the history.
func (s *Store) Retention() (age time.Duration, bytes int) {
	return s.options.HistoryAge, s.options.HistoryBytes
}
