package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A follower keeps the replica current, and knows whether it is a copy of the etcd that is there now.
//
// An etcd that is restored from a snapshot gives out the same revisions again, for other writes, and says nothing of
// it. But it does break the watch. So each new watch begins at the last event that the replica has applied, the
// witness, and the replica is trusted again only once etcd has repeated that event and added none that it should have had.
// A lower revision than the replica's, or a refused write that finds a key in a state that the replica never saw, contradicts
// it too. After any contradiction all is read again. Consistent reads and writes wait while there is no trust.
type follower struct {
	trust atomic.Pointer[trust]
	// mu orders the ends of trust, and guards contradiction, which is why all must be read again.
	mu            sync.Mutex
	contradiction error
	// vainWatches counts those in a row that stalled before their first event.
	vainWatches atomic.Int64

	// The rest is the following goroutine's own. Up to lastEvent, events may have come after the witness.
	witness   witness
	lastEvent int64
}

// A trust is one watch's time in charge of the replica. watch is set before begun is closed.
type trust struct {
	begun, ended chan struct{}
	watch        *watch
}

// A witness is an event, in few bytes. The zero value is none.
type witness struct {
	key      string
	revision int64
	sum      uint32
	deleted  bool
}

func witnessOf(kv *mvccpb.KeyValue, deleted bool) witness {
	w := witness{key: string(kv.Key), revision: kv.ModRevision, deleted: deleted}
	if !deleted {
		w.sum = crc32.ChecksumIEEE(kv.Value)
	}
	return w
}

// distrust ends the present trust, and leaves one that has yet to begin. The caller holds mu.
func (f *follower) distrust() {
	if former := f.trust.Swap(&trust{begun: make(chan struct{}), ended: make(chan struct{})}); former != nil {
		close(former.ended)
	}
}

// contradict has all read again, for something that etcd said under a trust. If that has ended, the next watch finds out by itself.
func (r *Remote) contradict(under *trust, cause error) {
	f := &r.follower
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.trust.Load() == under {
		f.contradiction = fmt.Errorf("%w: %w", errContradicted, cause)
		f.distrust()
		under.watch.end(f.contradiction)
	}
}

var errContradicted = errors.New("etcd contradicts this server's copy, as after a restore")

func (r *Remote) awaitTrust(ctx context.Context) (*trust, error) {
	for {
		current := r.follower.trust.Load()
		select {
		case <-current.begun:
			return current, nil
		case <-current.ended:
		case <-ctx.Done():
			return nil, r.failure(cmp.Or(r.members.preferred.Load().lastFailure(), errors.New("this server has lost its watch of it")))
		}
	}
}

// startTimeout is how long a start waits for etcd, which may be starting too.
const startTimeout = 20 * time.Second

// Follow implements mvcc.Remote.
func (r *Remote) Follow(replica mvcc.Replica) error {
	r.replica = replica
	defer context.AfterFunc(r.starting, r.stop)()
	deadline := time.Now().Add(startTimeout)
	for err := r.load(); err != nil; err = r.load() {
		if errors.Is(err, ErrUnfinished) {
			return err
		}
		if time.Now().After(deadline) || !r.pause(retryPause) {
			return r.unreachable(err)
		}
	}
	if err := r.members.checkVersion(r.running); err != nil {
		return err
	}
	r.workers.Go(r.follow)
	r.workers.Go(r.serveBarriers)
	r.workers.Go(r.retryUnreadable)
	if r.config.CompactEvery > 0 {
		r.workers.Go(r.compact)
	}
	return nil
}

func (r *Remote) unreachable(err error) error {
	return fmt.Errorf("%w: check --etcd-servers and the --etcd-*file flags", r.failure(err))
}

// load replaces the replica's content with etcd's.
func (r *Remote) load() error {
	r.unreadable.mu.Lock()
	defer r.unreadable.mu.Unlock()
	r.unreadable.byKey = map[string]unreadableValue{}
	var content []mvcc.Update
	var newest witness
	revision, err := r.scan(func(kv *mvccpb.KeyValue, _ int) error {
		prepared := len(content)
		content = r.appendUpdate(content, kv, false, r.config.Timeout)
		r.replica.Prepare(content[prepared:])
		if kv.ModRevision > newest.revision {
			newest = witnessOf(kv, false)
		}
		return nil
	})
	if err == nil {
		r.replica.Replace(content, revision)
		r.follower.witness, r.follower.lastEvent = newest, revision
	}
	return err
}

func (r *Remote) follow() {
	f := &r.follower
	for checked := true; ; {
		err := r.watchOnce(checked)
		f.mu.Lock()
		f.distrust()
		if f.contradiction != nil {
			err, f.contradiction = f.contradiction, nil
		}
		f.mu.Unlock()

		checked = false
		switch {
		case r.running.Err() != nil:
			return
		case errors.Is(err, errWitnessCompacted):
			checked = true // as far as it can be
		case errors.Is(err, rpctypes.ErrCompacted), errors.Is(err, errContradicted):
			r.config.Logger.Warn("reading all of etcd again", "cause", err)
			for err := r.load(); err != nil && r.pause(retryPause); err = r.load() {
				r.config.Logger.Warn("cannot read etcd", "error", err)
			}
			checked = true
		default:
			r.config.Logger.Warn("cannot follow etcd", "error", err)
			r.pause(retryPause / 10)
		}
	}
}

var errWitnessCompacted = errors.New("etcd no longer has the last event")

// watchOnce applies etcd's changes until that fails. Unless the replica has just been checked, the watch must first bear it out.
func (r *Remote) watchOnce(checked bool) (err error) {
	f, known := &r.follower, r.replica.Revision()
	ctx, end := context.WithCancelCause(r.running)
	defer end(nil)
	defer func() {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	from := known + 1
	if !checked {
		if err := r.checkRevision(known); err != nil {
			return err
		}
		if f.witness.revision != 0 {
			from = f.witness.revision
		}
	}
	w, err := r.openWatch(ctx, end, from)
	if err != nil {
		return err
	}
	var events []*mvccpb.Event
	upTo := known
	if from <= known {
		if events, upTo, err = r.checkWitness(ctx, w, known); err != nil {
			return err
		}
	}
	current := f.trust.Load()
	current.watch = w
	close(current.begun)
	for ; err == nil; events, upTo, err = w.next() {
		if err := r.apply(w, events, upTo, known); err != nil {
			return err
		}
	}
	if errors.Is(context.Cause(ctx), errStalled) && w.member == r.members.preferred.Load() {
		f.vainWatches.Store(min(f.vainWatches.Load()+1, 5)) // etcd may just need longer to gather the events
	}
	return err
}

// checkRevision waits for a member that answers, and fails if etcd is behind the replica.
func (r *Remote) checkRevision(known int64) error {
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	revision, err := r.revision(ctx)
	if err == nil && revision < known {
		return fmt.Errorf("%w: %w", errContradicted, errWentBack(known, revision))
	}
	return err
}

// checkWitness returns the first response of a watch that begins at the witness, if that is in it.
func (r *Remote) checkWitness(ctx context.Context, w *watch, known int64) ([]*mvccpb.Event, int64, error) {
	f := &r.follower
	receiving, received := w.member.whileReceiving(ctx, reopenAfter<<f.vainWatches.Load())
	defer received()
	defer context.AfterFunc(receiving, func() { w.end(errStalled) })()
	// An etcd that lacks the witness may have nothing else to send either.
	defer time.AfterFunc(writeAfter, w.requestProgress).Stop()
	for {
		events, upTo, err := w.next()
		switch {
		case errors.Is(err, rpctypes.ErrCompacted):
			return nil, 0, errWitnessCompacted
		case receiving.Err() != nil:
			// Nor can it be made to say so through its gRPC proxy.
			if f.vainWatches.Add(1) > 1 {
				f.mu.Lock()
				defer f.mu.Unlock()
				f.contradiction = fmt.Errorf("%w: it has sent nothing after revision %d", errContradicted, known)
			}
			return nil, 0, errStalled
		case err != nil:
			return nil, 0, err
		case upTo < f.witness.revision:
			continue
		}
		if !slices.ContainsFunc(events, func(e *mvccpb.Event) bool { return witnessOf(e.Kv, e.Type == mvccpb.DELETE) == f.witness }) {
			return nil, 0, fmt.Errorf("%w: revision %d is no longer a write of %s", errContradicted, f.witness.revision, f.witness.key)
		}
		return events, upTo, nil
	}
}

// apply publishes the events that come after known, which is where the replica was when the watch began.
func (r *Remote) apply(w *watch, events []*mvccpb.Event, upTo, known int64) error {
	f, before := &r.follower, r.replica.Revision()
	for len(events) > 0 && events[0].Kv.ModRevision <= known {
		if kv := events[0].Kv; kv.ModRevision > f.lastEvent {
			return fmt.Errorf("%w: it now has a write of %s at revision %d", errContradicted, kv.Key, kv.ModRevision)
		}
		events = events[1:]
	}
	if upTo <= before {
		return nil
	}
	if upTo-before > int64(len(events)) {
		w.lastSkip.Store(time.Now().UnixNano())
	}
	w.responses.Add(1)
	f.vainWatches.Store(0)

	r.unreadable.mu.Lock()
	defer r.unreadable.mu.Unlock()
	updates := make([]mvcc.Update, 0, len(events))
	for _, event := range events {
		updates = r.appendUpdate(updates, event.Kv, event.Type == mvccpb.DELETE, formatTimeout)
	}
	if len(events) > 0 {
		last := events[len(events)-1]
		f.witness, f.lastEvent = witnessOf(last.Kv, last.Type == mvccpb.DELETE), last.Kv.ModRevision
	}
	r.replica.Apply(updates, upTo)
	return nil
}

// appendUpdate adds a key's new state, if it is an object's. The caller holds unreadable.mu.
func (r *Remote) appendUpdate(updates []mvcc.Update, kv *mvccpb.KeyValue, deleted bool, timeout time.Duration) []mvcc.Update {
	etcdKey, update := string(kv.Key), mvcc.Update{Revision: kv.ModRevision}
	delete(r.unreadable.byKey, etcdKey)
	if found, ok := r.inFlight.Load(etcdKey); ok {
		if sent := found.(*sentWrite); (sent.Data == nil) == deleted && (deleted || sent.value == string(kv.Value)) {
			update.Write = sent.Write
			return append(updates, update)
		}
	}
	var known bool
	if update.Collection, update.Key, known = r.locate(etcdKey); !known {
		return updates
	}
	if !deleted {
		r.read(&update, etcdKey, kv.Value, timeout)
	}
	return append(updates, update)
}
