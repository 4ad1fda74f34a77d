package mvcc

import (
	"slices"
	"strings"
	"time"
)

// A KeyHistory is what the history holds of one key.
type KeyHistory struct {
	// Base is the entry from before the first of Events, or nil if there was none. Its own event is gone.
	Base   *Entry
	Events []*Event
	// Events has every write to the key after CompactRevision, and after Since, up to Revision.
	// CompactRevision and Since are zero if the collection has lost no history.
	CompactRevision, Revision int64
	Since                     time.Time
}

// KeyHistory returns the retained revisions of a key.
func (s *Store) KeyHistory(collection, key string) KeyHistory {
	for {
		// A try fails only if the oldest events are trimmed while it reads them.
		if past, complete := s.Of(collection).keyHistory(collection, key); complete {
			return past
		}
	}
}

func (s *Store) keyHistory(collection, key string) (KeyHistory, bool) {
	current := s.current.Load()
	c := current.collection(collection)
	events, complete := s.eventsWith(c, 0, attribute{kind: keyAttribute}, key)
	if !complete {
		return KeyHistory{}, false
	}
	past := KeyHistory{Base: c.entries.get(key), CompactRevision: current.compactRevisionOf(c), Revision: current.revision}
	if past.CompactRevision > 0 {
		past.Since = s.completeSince(c)
	}
	past.Events = slices.DeleteFunc(events, func(e *Event) bool { return e.Key() != key })
	if len(past.Events) > 0 {
		past.Base = past.Events[0].Prev
	}
	return past, true
}

// NamespaceHistory is KeyHistory for the writes after a revision to all keys of a namespace, or to
// all of the collection if that is "". It has no Base: each event has the entry that it replaced.
func (s *Store) NamespaceHistory(collection, namespace string, after int64) KeyHistory {
	s = s.Of(collection)
	for {
		current := s.current.Load()
		c := current.collection(collection)
		events, complete := c.history.read(c.history.after(after))
		if !complete {
			continue // the oldest were trimmed meanwhile
		}
		// Only what this collection has lost counts, or every quiet one would seem to lack events.
		past := KeyHistory{CompactRevision: c.trimmedRevision, Revision: current.revision}
		switch {
		case c.trimmedRevision == 0:
		case c.trimmedRevision == current.removedRevision && c.trimmedAt.IsZero():
			past.Since = s.options.Now().Add(-s.options.HistoryAge) // a collection is removed only when its history has expired
		default:
			past.Since = s.completeSince(c)
		}
		prefix := Key(namespace, "")
		for _, event := range events {
			if strings.HasPrefix(event.Key(), prefix) {
				past.Events = append(past.Events, event)
			}
		}
		return past
	}
}

// completeSince returns a time after which a collection's history lacks no event.
func (s *Store) completeSince(c *collection) time.Time {
	if !c.trimmedAt.IsZero() {
		return c.trimmedAt
	}
	if oldest := c.oldest(); oldest != nil {
		return oldest.Time
	}
	return s.options.Now()
}

// Retention returns the bounds of the history.
func (s *Store) Retention() (age time.Duration, bytes int) {
	return s.options.HistoryAge, s.options.HistoryBytes
}
