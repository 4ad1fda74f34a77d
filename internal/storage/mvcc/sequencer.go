package mvcc

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"unique"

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
	return s.CommitContext(context.Background(), writes...)
}

// CommitContext is Commit that stops waiting for the journal at ctx's deadline. The writes may then yet be made.
// It does not stop for a cancellation, so that a client that hangs up leaves no outcome unknown.
func (s *Store) CommitContext(ctx context.Context, writes ...Write) ([]*Event, error) {
	for i := range writes {
		if _, err := s.storageFormatOf(writes[i].Collection); err != nil && writes[i].Data != nil {
			return nil, err
		}
		if limit := int64(s.options.MaxObjects); limit > 0 && writes[i].Expect == 0 && s.Objects() >= limit {
			return nil, fmt.Errorf("%w: the cluster has reached its limit of %d objects: delete some, or raise the limit", ErrNoSpace, limit)
		}
	}
	if s.options.Remote != nil {
		return s.commitRemotely(writes)
	}
	events, err := s.sequencer.commit(ctx, writes)
	if errors.Is(err, errNoRoom) {
		// Space may have been freed since the journal last looked.
		if err := s.sequencer.flush(ctx); err != nil {
			return nil, err
		}
		return s.sequencer.commit(ctx, writes)
	}
	return events, err
}

// A sequencer checks the preconditions of writes and gives them their revisions.
//
// Without a journal it publishes each write at once. With one, a write joins the open group, and one goroutine
// takes that group, appends it with one fsync and publishes it, while the next group gathers. So groups are durable
// and visible in the order of their revisions. A key has at most one write that is not yet published: the next waits
// for its outcome, and is then checked against what readers see. That is why a group can fail without affecting
// any other. Its revisions are then skipped; nobody has seen them.
type sequencer struct {
	store   *Store
	journal Journal
	wake    chan struct{}
	stopped chan struct{}

	// refusal, if set, is why no write will ever be made. full is why the journal cannot take even an empty batch.
	refusal, full atomic.Pointer[error]
	// stalled is closed while a call to the journal is overdue. It is replaced when that call returns.
	stalled atomic.Pointer[chan struct{}]

	mu       sync.Mutex
	revision int64
	open     *group
	// pending holds the groups of the keys whose last write is not yet published.
	pending map[location]*group
	room    room
	// plainBytes is the unpacked size of the live objects after the writes so far. It is right only if the journal has a quota.
	plainBytes int64
	closed     bool
}

type location struct{ collection, key string }

type group struct {
	events  []*Event
	writers int
	// growth and plainGrowth are what the events add to the live objects, packed and unpacked.
	growth, plainGrowth int64
	done                chan struct{}
	err                 error
}

func newGroup() *group { return &group{done: make(chan struct{})} }

func startSequencer(s *Store, journal Journal, marks Watermarks) *sequencer {
	q := &sequencer{store: s, journal: journal, revision: s.Revision()}
	q.stalled.Store(new(make(chan struct{})))
	if journal != nil {
		q.wake, q.stopped = make(chan struct{}, 1), make(chan struct{})
		q.open, q.pending = newGroup(), map[location]*group{}
		q.measureRoom()
		if q.room.space.Quota > 0 {
			q.plainBytes = s.countPlainBytes()
		}
		go (&appender{sequencer: q, marks: marks}).run()
	}
	return q
}

func (q *sequencer) commit(ctx context.Context, writes []Write) ([]*Event, error) {
	q.mu.Lock()
	for earlier := q.pendingFor(writes); earlier != nil; earlier = q.pendingFor(writes) {
		q.mu.Unlock()
		if err := q.await(ctx, earlier.done); err != nil {
			return nil, err
		}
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
	if err := q.await(ctx, joined.done); err != nil {
		return nil, err
	}
	if joined.err != nil {
		return nil, joined.err
	}
	return events, nil
}

// flush returns once the journal is up to date, and its room has been measured.
func (q *sequencer) flush(ctx context.Context) error {
	q.mu.Lock()
	open, closed := q.open, q.closed
	q.mu.Unlock()
	if closed {
		return ErrClosed
	}
	q.nudge()
	return q.await(ctx, open.done)
}

// await waits for the journal's goroutine, unless that stalls or ctx passes its deadline.
func (q *sequencer) await(ctx context.Context, done <-chan struct{}) error {
	for ended := ctx.Done(); ; ended = nil {
		select {
		case <-done:
			return nil
		case <-*q.stalled.Load():
			return q.errStalled()
		case <-ended:
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return ctx.Err()
		}
	}
}

func (q *sequencer) errStalled() error {
	return fmt.Errorf("%w: the disk has not completed a write in %v", ErrUnavailable, q.store.options.StallTimeout)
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
	if err := q.refused(); err != nil {
		return nil, err
	}
	events, now := make([]*Event, len(writes)), q.store.options.Now()
	for i, w := range writes {
		prev := q.store.Get(w.Collection, w.Key)
		if prev == nil && (w.Expect != 0 || w.Data == nil) || prev != nil && prev.Revision != w.Expect {
			return nil, ErrConflict
		}
		event := &Event{Collection: w.Collection, Revision: q.revision + int64(i) + 1, Prev: prev, Time: now, author: unique.Make(w.Author)}
		if w.Data != nil {
			stamp := codec.Stamp
			if w.OwnsData {
				stamp = codec.Restamp
			}
			data, err := stamp(w.Data, event.Revision)
			if err != nil {
				return nil, err
			}
			event.Entry = q.store.newEntry(&w, event.Revision, data, prev)
		}
		events[i] = event
	}
	if err := q.claimRoom(events); err != nil {
		return nil, err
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

// refused returns why no write is to be started now, or nil.
func (q *sequencer) refused() error {
	if refusal := q.refusal.Load(); refusal != nil {
		return *refusal
	}
	select {
	case <-*q.stalled.Load():
		return q.errStalled()
	default:
		return nil
	}
}

func (q *sequencer) err() error {
	err := q.refused()
	if full := q.full.Load(); err == nil && full != nil {
		return *full
	}
	return err
}

func (q *sequencer) close() error {
	q.mu.Lock()
	again := q.closed
	q.closed = true
	q.refusal.Store(new(ErrClosed))
	q.mu.Unlock()
	if again || q.journal == nil {
		return nil
	}
	q.nudge()
	if err := q.await(context.Background(), q.stopped); err != nil {
		go func() {
			<-q.stopped
			_ = q.journal.Close() // the caller has been told of the stall, and is gone
		}()
		return err
	}
	return q.journal.Close()
}
