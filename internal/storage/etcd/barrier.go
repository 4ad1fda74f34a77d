package etcd

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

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

func (r *Remote) reachEtcd() error {
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	known := r.replica.Revision()
	// Any linearizable read has the revision in its header. This key is never written.
	response, err := r.client.Get(ctx, r.config.Prefix, clientv3.WithCountOnly())
	if err != nil {
		return r.failure(err)
	}
	if response.Header.Revision < known {
		return r.failure(fmt.Errorf("its revision has gone back from %d to %d, as after a restore: restart this server", known, response.Header.Revision))
	}
	return r.catchUp(ctx, response.Header.Revision)
}

// catchUp returns once the replica is at a revision.
func (r *Remote) catchUp(ctx context.Context, revision int64) error {
	const stalled = 2 * time.Second
	for timeout := 5 * time.Millisecond; r.replica.Revision() < revision; timeout *= 2 {
		before := r.replica.Revision()
		step, cancel := context.WithTimeout(ctx, timeout)
		err := r.replica.Await(step, revision)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return r.failure(errors.New("this server's copy has not caught up with it"))
		case timeout > stalled && r.replica.Revision() == before:
			select {
			case r.rewatch <- struct{}{}:
			default:
			}
		}
		// The revision may be that of a key outside the prefix, which the watch passes over in silence.
		_ = r.client.RequestProgress(ctx) // the next round asks again
	}
	return nil
}
