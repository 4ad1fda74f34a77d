package mvcc

import (
	"fmt"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/encoding/codec"
)

// A Write creates, replaces or deletes one object.
type Write struct {
	Collection, Key string
	// Expect is the revision that the key must be at, or 0 if it must be absent.
	Expect int64
	// Data is the encoded object, with any resourceVersion, or nil to delete.
	Data []byte
	// OwnsData lets the store change and keep Data, which it otherwise copies.
	OwnsData bool
	Header
	Author
}

// Commit makes all of the writes or none, and returns their events once readers can see them.
// Their keys must differ. It returns ErrConflict if any key is not as expected.
// With a Remote, the others may have been made even so.
func (s *Store) Commit(writes ...Write) ([]*Event, error) {
	for i := range writes {
		if _, err := s.storageFormatOf(writes[i].Collection); err != nil && writes[i].Data != nil {
			return nil, err
		}
	}
	if s.options.Remote != nil {
		return s.commitRemotely(writes)
	}
	return s.sequencer.commit(writes)
}

// A sequencer gives writes their revisions. With a journal, the writes that
// arrive during one append form the group for the next, and share its fsync.
type sequencer struct {
	store   *Store
	journal Journal
	wake    chan struct{}
	stopped chan struct{}

	mu       sync.Mutex
	revision int64
	open     *group
	// pending holds the groups of the keys whose last write is not yet published.
	pending map[location]*group
	refusal error
	closed  bool
}

type location struct{ collection, key string }

type group struct {
	events  []*Event
	writers int
	done    chan struct{}
	err     error
}

func newGroup() *group { return &group{done: make(chan struct{})} }

func startSequencer(s *Store, journal Journal, marks Watermarks) *sequencer {
	q := &sequencer{store: s, journal: journal, revision: s.Revision()}
	if journal != nil {
		q.wake, q.stopped = make(chan struct{}, 1), make(chan struct{})
		q.open, q.pending = newGroup(), map[location]*group{}
		go q.appendGroups(marks)
	}
	return q
}

func (q *sequencer) commit(writes []Write) ([]*Event, error) {
	q.mu.Lock()
	// A pending write may yet fail, and its revision is not known to anyone, so judge by its outcome.
	for earlier := q.pendingFor(writes); earlier != nil; earlier = q.pendingFor(writes) {
		q.mu.Unlock()
		<-earlier.done
		q.mu.Lock()
	}
	events, err := q.sequence(writes)
	if len(events) == 0 || q.journal == nil {
		q.store.publish(events)
		q.mu.Unlock()
		return events, err
	}
	joined := q.open
	joined.events = append(joined.events, events...)
	joined.writers++
	for _, w := range writes {
		q.pending[location{w.Collection, w.Key}] = joined
	}
	q.mu.Unlock()

	q.nudge()
	<-joined.done
	if joined.err != nil {
		return nil, joined.err
	}
	return events, nil
}

func (q *sequencer) pendingFor(writes []Write) *group {
	for _, w := range writes {
		if earlier := q.pending[location{w.Collection, w.Key}]; earlier != nil {
			return earlier
		}
	}
	return nil
}

// sequence checks the writes and turns them into events. The caller holds mu.
func (q *sequencer) sequence(writes []Write) ([]*Event, error) {
	if q.refusal != nil {
		return nil, q.refusal
	}
	events, now := make([]*Event, len(writes)), q.store.options.Now()
	for i, w := range writes {
		prev := q.store.Get(w.Collection, w.Key)
		if prev == nil && (w.Expect != 0 || w.Data == nil) || prev != nil && prev.Revision != w.Expect {
			return nil, ErrConflict
		}
		event := &Event{Collection: w.Collection, Revision: q.revision + int64(i) + 1, Prev: prev, Time: now, Author: w.Author}
		if w.Data != nil {
			stamp := codec.Stamp
			if w.OwnsData {
				stamp = codec.Restamp
			}
			data, err := stamp(w.Data, event.Revision)
			if err != nil {
				return nil, err
			}
			event.Entry = &Entry{Key: w.Key, Revision: event.Revision, Data: data, Header: w.Header}
		}
		events[i] = event
	}
	q.revision += int64(len(events))
	return events, nil
}

// nudge has the journal brought up to date soon.
func (q *sequencer) nudge() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *sequencer) appendGroups(marks Watermarks) {
	defer close(q.stopped)
	var failure error
	for last, crowd := false, 0; !last; {
		<-q.wake
		q.linger(crowd)
		q.mu.Lock()
		current := q.open
		q.open, last = newGroup(), q.closed
		q.mu.Unlock()
		// A wake-up may find no writer, and one straggler does not mean that the others are gone.
		if current.writers > 0 {
			crowd = max(current.writers, crowd/2)
		}

		batch := q.store.nextBatch(current.events, marks)
		changed := len(batch.Records) > 0 || batch.Watermarks.Forgotten != marks.Forgotten || batch.Watermarks.CompactRevision != marks.CompactRevision
		if failure == nil && changed {
			// After a failed fsync nobody knows what the file holds, so there is no second try.
			if err := q.journal.Append(batch); err != nil {
				failure = fmt.Errorf("the store refuses writes until it is restarted, because one failed: %w", err)
			}
		}
		marks = batch.Watermarks
		if failure == nil {
			q.store.publish(current.events)
		}

		q.mu.Lock()
		for _, event := range current.events {
			delete(q.pending, location{event.Collection, event.Key()})
		}
		if q.refusal == nil {
			q.refusal = failure
		}
		q.mu.Unlock()
		current.err = failure
		close(current.done)
	}
}

// linger leaves a group open while writers keep joining it, if recent ones had many. An append
// costs as much CPU as a whole write, whatever its size, and with many writers CPU is what they wait for.
func (q *sequencer) linger(crowd int) {
	const manyWriters, mostRounds, round = 5, 8, 1500 * time.Microsecond
	if crowd < manyWriters {
		return
	}
	for rounds, before := min(crowd/2, mostRounds), 0; rounds > 0; rounds-- {
		q.mu.Lock()
		joined := q.open.writers
		q.mu.Unlock()
		if joined == before {
			return
		}
		before = joined
		time.Sleep(round)
	}
}

func (q *sequencer) err() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.refusal
}

func (q *sequencer) close() error {
	q.mu.Lock()
	again := q.closed
	q.closed, q.refusal = true, ErrClosed
	q.mu.Unlock()
	if again || q.journal == nil {
		return nil
	}
	q.nudge()
	<-q.stopped
	return q.journal.Close()
}
