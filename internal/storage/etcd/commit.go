package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/connectivity"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

type sentWrite struct {
	mvcc.Write
	value string
}

// Commit implements mvcc.Remote.
func (r *Remote) Commit(write mvcc.Write) (int64, error) {
	if write.Data == nil && write.Expect == 0 {
		return 0, mvcc.ErrConflict
	}
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	trust, err := r.awaitTrust(ctx)
	if err != nil {
		return 0, err
	}
	key, sent := r.Key(write.Collection, write.Key), &sentWrite{Write: write}
	operation, err := r.operation(ctx, key, sent)
	if err != nil {
		return 0, err
	}
	r.inFlight.Store(key, sent)
	defer r.inFlight.CompareAndDelete(key, sent)

	known, start := r.replica.Revision(), time.Now()
	response, err := r.conditionally(ctx, key, write.Expect, operation)
	r.observe(operationName(&write), write.Collection, start, err)
	if err != nil {
		r.leases.forget()
		return 0, r.failure(err)
	}
	if !response.Succeeded {
		return 0, r.resolveConflict(ctx, trust, &write, response)
	}
	revision := response.Header.Revision
	if revision <= known {
		r.contradict(trust, fmt.Errorf("a write got revision %d, and this server had %d", revision, known))
	}
	return revision, r.awaitEvent(ctx, trust, revision)
}

func operationName(write *mvcc.Write) string {
	switch {
	case write.Data == nil:
		return "delete"
	case write.Expect == 0:
		return "create"
	}
	return "update"
}

func (r *Remote) operation(ctx context.Context, key string, sent *sentWrite) (clientv3.Op, error) {
	if sent.Data == nil {
		return clientv3.OpDelete(key), nil
	}
	unstamped, err := codec.Stamp(sent.Data, 0)
	if err != nil {
		return clientv3.Op{}, err
	}
	value, storageFormat, err := r.config.Format.Write(ctx, sent.Collection, key, unstamped)
	if err != nil {
		return clientv3.Op{}, err
	}
	sent.value, sent.StorageFormat = string(value), storageFormat
	if sent.Expires == 0 {
		return clientv3.OpPut(key, sent.value), nil
	}
	lease, err := r.leases.covering(ctx, r.client(), time.Unix(0, sent.Expires).Sub(r.config.Now()))
	if err != nil {
		return clientv3.Op{}, r.failure(err)
	}
	sent.Expires = 0 // etcd deletes it, and the index only follows
	return clientv3.OpPut(key, sent.value, clientv3.WithLease(lease)), nil
}

// conditionally does an operation if a key is at a revision, and otherwise reads the key, unless it was to be created.
func (r *Remote) conditionally(ctx context.Context, key string, expect int64, operation clientv3.Op) (*clientv3.TxnResponse, error) {
	for {
		response, err := r.sendTransaction(ctx, key, expect, operation)
		dropped := isDroppedCreate(err)
		if err == nil {
			dropped, err = wasDropped(ctx, r.client(), expect, operation, response)
		}
		if !dropped {
			return response, err
		}
	}
}

// sendTransaction turns to another member only if the write cannot have been made, since a second try would take the first for a conflict.
func (r *Remote) sendTransaction(ctx context.Context, key string, expect int64, operation clientv3.Op) (*clientv3.TxnResponse, error) {
	for {
		client := r.client()
		if client.ActiveConnection().GetState() == connectivity.Ready {
			txn := client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", expect)).Then(operation)
			if expect != 0 {
				txn = txn.Else(clientv3.OpGet(key))
			}
			response, err := txn.Commit()
			if !errors.Is(err, rpctypes.ErrNoLeader) {
				return response, err
			}
		}
		if _, err := r.members.revision(ctx, r.config.Prefix); err != nil {
			return nil, err
		}
	}
}

// touch writes one of keelson's own keys, which is probably at a revision, and returns its new one.
// A plain put would do for etcd, but one to a key that exists can crash kine.
func (r *Remote) touch(ctx context.Context, key string, revision int64) (int64, error) {
	for {
		response, err := r.conditionally(ctx, key, revision, clientv3.OpPut(key, ""))
		if err != nil {
			return 0, err
		}
		if response.Succeeded {
			return response.Header.Revision, nil
		}
		found, err := r.client().Get(ctx, key)
		if err != nil {
			return 0, err
		}
		revision = 0
		if len(found.Kvs) > 0 {
			revision = found.Kvs[0].ModRevision
		}
	}
}

// resolveConflict returns mvcc.ErrConflict once the replica has what etcd had in the write's way, so that the next try starts from that.
func (r *Remote) resolveConflict(ctx context.Context, trust *trust, write *mvcc.Write, refusal *clientv3.TxnResponse) error {
	var found *clientv3.GetResponse
	switch {
	case len(refusal.Responses) > 0:
		found = (*clientv3.GetResponse)(refusal.Responses[0].GetResponseRange())
	case r.replica.Get(write.Collection, write.Key) != nil:
		return mvcc.ErrConflict
	default:
		var err error
		if found, err = r.client().Get(ctx, r.Key(write.Collection, write.Key), clientv3.WithKeysOnly()); err != nil {
			return r.failure(err)
		}
	}
	if len(found.Kvs) == 0 {
		if err := r.Barrier(ctx); err != nil {
			return err
		}
		if entry := r.replica.Get(write.Collection, write.Key); entry == nil || entry.Revision != write.Expect {
			return mvcc.ErrConflict
		}
	} else {
		written := found.Kvs[0].ModRevision
		if err := r.awaitEvent(ctx, trust, written); err != nil {
			return err
		}
		if entry := r.replica.Get(write.Collection, write.Key); entry != nil && entry.Revision == written {
			return mvcc.ErrConflict
		}
		if written > write.Expect && r.agrees(write.Collection, write.Key, written, found.Header.GetRevision()) {
			return mvcc.ErrConflict
		}
	}
	r.contradict(trust, fmt.Errorf("%s is not as this server has it", r.Key(write.Collection, write.Key)))
	if err := r.Barrier(ctx); err != nil {
		return err
	}
	return mvcc.ErrConflict
}

// agrees reports whether the replica, which has passed a revision, may have had a write to a key in it, and then none up to asOf.
func (r *Remote) agrees(collection, key string, revision, asOf int64) bool {
	if entry := r.replica.Get(collection, key); entry != nil && entry.Revision == revision {
		return true
	}
	events, _, complete := r.replica.Changes(collection, revision)
	replaced := slices.ContainsFunc(events, func(e *mvcc.Event) bool {
		return e.Prev != nil && e.Prev.Key == key && e.Prev.Revision == revision && e.Revision > asOf
	})
	if replaced || complete {
		return replaced
	}
	// Without the history, only a later state of the key is beyond suspicion.
	entry := r.replica.Get(collection, key)
	return entry != nil && entry.Revision > revision
}

// awaitEvent returns once the watch has brought a revision in which a key under the prefix was written.
func (r *Remote) awaitEvent(ctx context.Context, trust *trust, revision int64) error {
	late := time.NewTimer(hedgeAfter)
	defer late.Stop()
	for r.follower.trust.Load() == trust {
		if r.replica.Revision() >= revision {
			return nil
		}
		select {
		case <-r.replica.Advanced(revision - 1):
		case <-late.C:
			return r.Barrier(ctx) // which sees to a watch that has stalled
		}
	}
	return r.Barrier(ctx)
}
