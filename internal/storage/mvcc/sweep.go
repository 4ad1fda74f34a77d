package mvcc

import (
	"errors"
	"slices"
)

// An expiry is an entry that has a time to live.
type expiry struct {
	collection string
	entry      *Entry
}

func (a expiry) before(b expiry) bool {
	if a.entry.Expires != b.entry.Expires {
		return a.entry.Expires < b.entry.Expires
	}
	return a.entry.Revision < b.entry.Revision
}

// Sweep does what the passing of time calls for: it deletes expired entries, drops old history and what
// readers no longer use, and has the journal look at its disk. The store's owner calls it every second or so.
func (s *Store) Sweep() error {
	now := s.options.Now()
	t := s.begin()
	t.expireHistory(now)
	expiries := s.expiries.Clone()
	t.publish()
	s.sequencer.nudge()

	s.sweepReadCaches(now)
	s.sweepBacklogs()
	s.cache.sweep()
	s.packer.Sweep()

	var expired []Write
	expiries.Ascend(func(e expiry) bool {
		due := e.entry.Expires <= now.UnixNano()
		if due {
			expired = append(expired, Write{
				Collection: e.collection, Key: e.entry.Key, Expect: e.entry.Revision, Author: Author{Verb: "expire"},
			})
		}
		return due
	})
	for batch := range slices.Chunk(expired, 256) {
		// A conflict means that an entry was renewed. The others wait for the next sweep.
		if _, err := s.Commit(batch...); err != nil && !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return nil
}
