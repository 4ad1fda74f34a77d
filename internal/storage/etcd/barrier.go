package etcd

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A barrier makes reads from the replica linearizable. It learns etcd's revision with a linearizable
// request, and holds its callers until the replica has applied everything up to that revision.
//
// One request is with etcd at a time, and the callers that arrive meanwhile share the next. A caller never joins a
// request that has been sent already: etcd may have read its revision before a write that the caller knows to be
// complete. So each caller sees every write that any server had acknowledged when it called, and the load on
// etcd does not grow with the number of readers. next is the request that has not been sent, if anyone waits for one.
type barrier struct {
	mu    sync.Mutex
	next  *barrierRequest
	asked chan struct{}
}

type barrierRequest struct {
	done chan struct{}
	err  error
}

// Barrier implements mvcc.Remote.
func (r *Remote) Barrier(ctx context.Context) error {
	b := &r.barrier
	b.mu.Lock()
	q := b.next
	if q == nil {
		q = &barrierRequest{done: make(chan struct{})}
		b.next = q
		b.asked <- struct{}{}
	}
	b.mu.Unlock()
	select {
	case <-q.done:
		return q.err
	case <-ctx.Done():
		return r.failure(ctx.Err())
	case <-r.running.Done():
		return mvcc.ErrClosed
	}
}

// Ping reports whether etcd answers, however far behind it the replica is.
func (r *Remote) Ping(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.running, cancel)()
	_, err := r.revision(ctx)
	return err
}

func (r *Remote) serveBarriers() {
	b := &r.barrier
	for {
		select {
		case <-r.running.Done():
			return
		case <-b.asked:
		}
		b.mu.Lock()
		q := b.next
		b.next = nil
		b.mu.Unlock()
		q.err = r.reachEtcd()
		close(q.done)
	}
}

// revision returns etcd's, and leaves a member preferred that could give it.
func (r *Remote) revision(ctx context.Context) (int64, error) {
	start := time.Now()
	revision, err := r.members.revision(ctx, r.config.Prefix)
	r.observe("getCurrentResourceVersion", "", start, err)
	if err != nil {
		return 0, r.failure(err)
	}
	return revision, nil
}

func (r *Remote) reachEtcd() error {
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	for {
		trust, err := r.awaitTrust(ctx)
		if err != nil {
			return err
		}
		known := r.replica.Revision()
		revision, err := r.revision(ctx)
		if err != nil {
			return err
		}
		if revision < known {
			r.contradict(trust, errWentBack(known, revision))
		}
		if err := r.catchUp(ctx, trust, revision); err != nil {
			return err
		}
		if r.follower.trust.Load() == trust {
			return nil
		}
	}
}

func errWentBack(from, to int64) error {
	return fmt.Errorf("its revision has gone back from %d to %d", from, to)
}

var errBehind = errors.New("this server's copy has not caught up with it")

// catchUp returns once the replica is at a revision, or the trust in it has ended.
func (r *Remote) catchUp(ctx context.Context, trust *trust, revision int64) error {
	if r.replica.Revision() >= revision {
		return nil
	}
	// Most often the events are on their way. But the revision may be that of a key
	// outside the prefix, which the watch passes over in silence until it is prompted.
	w, wait := trust.watch, 2*time.Millisecond
	if w.skipsRevisions() {
		wait = 0
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	w.beginWait()
	for r.replica.Revision() < revision {
		select {
		case <-r.replica.Advanced(revision - 1):
		case <-trust.ended:
			return nil
		case <-ctx.Done():
			return r.failure(errBehind)
		case <-timer.C:
			r.prompt(ctx, w)
			wait = min(max(2*wait, 2*time.Millisecond), hedgeAfter)
			timer.Reset(wait)
		}
	}
	return nil
}
