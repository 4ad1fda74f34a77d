package etcd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// ErrUnfinished reports that etcd holds only a part of an import.
var ErrUnfinished = errors.New("a migration or restore into this etcd did not finish, so it holds only some objects: run it again, with --overwrite")

// A Value is an object as etcd holds it.
type Value struct {
	Key   string
	Bytes []byte
	// Expires is in Unix nanoseconds, and 0 is never.
	Expires int64
}

// An Import replaces all that is under the prefix.
type Import struct {
	Values []Value
	// Overwrite deletes what is there. Otherwise there must be nothing.
	Overwrite bool
	// After is a revision that etcd is taken to first, by as many writes as that needs.
	After    int64
	Progress mvcc.Progress
}

// ErrNotEmpty reports that an import found keys that it may not delete.
var ErrNotEmpty = errors.New("etcd is not empty")

// Import writes the values, each with a revision of its own, and reads them back. It returns etcd's revision.
// It deletes nothing until etcd has shown that it will take them.
func (r *Remote) Import(ctx context.Context, in Import) (int64, error) {
	defer context.AfterFunc(ctx, r.stop)()
	r.importing = true
	var former []*mvccpb.KeyValue
	revision, err := r.scan(func(kv *mvccpb.KeyValue, total int) error {
		if !in.Overwrite {
			return fmt.Errorf("%w: it has keys such as %s; choose another --etcd-prefix, or add --overwrite to delete them", ErrNotEmpty, kv.Key)
		}
		former = append(former, &mvccpb.KeyValue{Key: kv.Key, ModRevision: kv.ModRevision})
		in.Progress("checking", len(former), total)
		return nil
	})
	if err == nil {
		err = r.checkRoom(in.Values)
	}
	if err == nil {
		err = r.raise(in.After-revision, in.Progress)
	}
	if err != nil {
		return 0, fmt.Errorf("no object in etcd was changed: %w", r.bulkFailure(ctx, err))
	}
	if revision, err = r.replace(former, in); err != nil {
		return 0, errors.Join(r.bulkFailure(ctx, err), ErrUnfinished)
	}
	return revision, nil
}

// errNoRoom reports that etcd would refuse some of an import.
var errNoRoom = errors.New("etcd has no room")

// checkRoom has etcd judge the largest value, and the right to write it, by a transaction whose condition cannot hold.
func (r *Remote) checkRoom(values []Value) error {
	if len(values) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	size := func(v Value) int { return len(v.Key) + len(v.Bytes) }
	largest := slices.MaxFunc(values, func(a, b Value) int { return cmp.Compare(size(a), size(b)) })
	_, err := r.conditionally(ctx, largest.Key, math.MaxInt32<<16, clientv3.OpPut(largest.Key, string(largest.Bytes)))
	if err != nil && errors.Is(r.failure(err), mvcc.ErrTooLarge) {
		return fmt.Errorf("%w for %s, which takes %d bytes: raise its --max-request-bytes", errNoRoom, largest.Key, len(largest.Bytes))
	} else if err != nil {
		return err
	}
	status, err := r.members.preferred.Load().status(ctx)
	if err != nil {
		return err
	}
	// What is deleted keeps its room until it is compacted. A value's record is about 100 bytes, on pages that are nine tenths full.
	needed := status.DbSizeInUse
	for _, value := range values {
		needed += int64(size(value)+100) * 10 / 9
	}
	if quota := status.DbSizeQuota; quota > 0 && max(needed, status.DbSize) > quota {
		return fmt.Errorf("%w: it would need about %d bytes, and its --quota-backend-bytes is %d", errNoRoom, needed, quota)
	}
	return nil
}

// importWriters share each of etcd's fsyncs.
const importWriters = 64

// raise makes a number of writes, and leaves nothing behind. Each writer has a key of its own, since kine does not queue those of one key.
func (r *Remote) raise(writes int64, progress mvcc.Progress) error {
	type ownKey struct {
		name     string
		revision int64
	}
	keys := make(chan ownKey, importWriters)
	for i := range min(writes, importWriters) {
		keys <- ownKey{name: r.config.Prefix + ownKeys + "raise-" + strconv.FormatInt(i, 10)}
	}
	err := r.inParallel("raising etcd's revision", int(writes), progress, func(ctx context.Context, _ int) (err error) {
		key := <-keys
		defer func() { keys <- key }()
		key.revision, err = r.touch(ctx, key.name, key.revision)
		return err
	})
	for len(keys) > 0 && err == nil {
		_, err = r.remove((<-keys).name)
	}
	return err
}

// remove deletes one of keelson's own keys, and returns etcd's revision.
func (r *Remote) remove(key string) (int64, error) {
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	found, err := r.client().Get(ctx, key)
	if err != nil || len(found.Kvs) == 0 {
		return 0, cmp.Or(err, errInUse(key))
	}
	return r.expect(ctx, key, found.Kvs[0].ModRevision, clientv3.OpDelete(key))
}

// expect does an operation on a key that nobody else may have changed since a revision.
func (r *Remote) expect(ctx context.Context, key string, revision int64, operation clientv3.Op) (int64, error) {
	response, err := r.conditionally(ctx, key, revision, operation)
	switch {
	case err != nil:
		return 0, fmt.Errorf("cannot write %s: %w", key, err)
	case response.Succeeded, revision != 0 && len(response.Responses[0].GetResponseRange().Kvs) == 0: // its lease has ended
		return response.Header.Revision, nil
	}
	return 0, errInUse(key)
}

// replace deletes the former keys and writes the values, under the mark that stops servers from starting.
func (r *Remote) replace(former []*mvccpb.KeyValue, in Import) (int64, error) {
	mark := r.config.Prefix + unfinishedKey
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	if _, err := r.touch(ctx, mark, 0); err != nil {
		return 0, err
	}
	err := r.inParallel("deleting from etcd", len(former), in.Progress, func(ctx context.Context, i int) error {
		key := string(former[i].Key)
		_, err := r.expect(ctx, key, former[i].ModRevision, clientv3.OpDelete(key))
		return err
	})
	if err == nil {
		err = r.inParallel("writing to etcd", len(in.Values), in.Progress, func(ctx context.Context, i int) error { return r.create(ctx, in.Values[i]) })
	}
	if err == nil {
		err = r.readBack(in)
	}
	if err != nil {
		return 0, err
	}
	return r.remove(mark)
}

func (r *Remote) inParallel(step string, total int, progress mvcc.Progress, write func(ctx context.Context, i int) error) error {
	group, working := errgroup.WithContext(r.running)
	group.SetLimit(importWriters)
	var mu sync.Mutex
	var done int
	for i := 0; i < total && working.Err() == nil; i++ {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(working, r.config.Timeout)
			defer cancel()
			if err := write(ctx, i); err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			progress(step, done, total)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return r.running.Err()
}

func (r *Remote) create(ctx context.Context, value Value) error {
	var lease clientv3.LeaseID
	if value.Expires != 0 {
		left := time.Unix(0, value.Expires).Sub(r.config.Now())
		if left > time.Minute {
			left = left.Truncate(time.Minute) + time.Minute // so that few leases serve all
		}
		var err error
		if lease, err = r.leases.covering(ctx, r.client(), left); err != nil {
			return err
		}
	}
	_, err := r.expect(ctx, value.Key, 0, clientv3.OpPut(value.Key, string(value.Bytes), clientv3.WithLease(lease)))
	return err
}

func (r *Remote) readBack(in Import) error {
	unseen := map[string]Value{}
	for _, value := range in.Values {
		unseen[value.Key] = value
	}
	_, err := r.scan(func(kv *mvccpb.KeyValue, _ int) error {
		key := string(kv.Key)
		if want, sent := unseen[key]; !sent || !bytes.Equal(kv.Value, want.Bytes) || (kv.Lease != 0) != (want.Expires != 0) {
			return errInUse(key)
		}
		delete(unseen, key)
		in.Progress("verifying", len(in.Values)-len(unseen), len(in.Values))
		return nil
	})
	if err != nil {
		return err
	}
	for key, value := range unseen {
		// A lease is in whole seconds.
		if value.Expires == 0 || value.Expires > r.config.Now().Add(time.Second).UnixNano() {
			return errInUse(key)
		}
	}
	return nil
}
