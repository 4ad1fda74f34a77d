package etcd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// unfinishedKey is under the prefix from the first write of an import until all of it has been read back.
const unfinishedKey = "keelson-unfinished-migration"

// ErrUnfinished reports that etcd holds only a part of an import.
var ErrUnfinished = errors.New("a migration into this etcd did not finish, so it holds only some objects: run keelson migrate again, with --overwrite")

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

// Import writes the values, each with a revision of its own, and reads them back. It returns etcd's revision.
func (r *Remote) Import(ctx context.Context, in Import) (int64, error) {
	defer context.AfterFunc(ctx, r.stop)()
	mark := r.config.Prefix + unfinishedKey
	revision, err := r.beginImport(mark, in.Overwrite)
	if err != nil {
		return 0, r.bulkFailure(ctx, err)
	}
	r.importing = true
	err = r.inParallel("raising etcd's revision", int(in.After-revision), in.Progress, func(ctx context.Context, _ int) error {
		_, err := r.client.Put(ctx, mark, "")
		return err
	})
	if err == nil {
		err = r.inParallel("writing to etcd", len(in.Values), in.Progress, func(ctx context.Context, i int) error { return r.create(ctx, in.Values[i]) })
	}
	if err == nil {
		err = r.readBack(mark, in)
	}
	if err == nil {
		revision, err = r.transact(nil, clientv3.OpDelete(mark))
	}
	if err != nil {
		return 0, errors.Join(r.bulkFailure(ctx, err), ErrUnfinished)
	}
	return revision, nil
}

func (r *Remote) beginImport(mark string, overwrite bool) (int64, error) {
	prefix, put := r.config.Prefix, clientv3.OpPut(mark, "")
	if overwrite {
		// One transaction may not both delete and put a key.
		return r.transact(nil, put, clientv3.OpDelete(prefix, clientv3.WithRange(mark)),
			clientv3.OpDelete(mark+"\x00", clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix))))
	}
	return r.transact([]clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(prefix), "=", 0).WithPrefix()}, put)
}

func (r *Remote) transact(conditions []clientv3.Cmp, operations ...clientv3.Op) (int64, error) {
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	response, err := r.client.Txn(ctx).If(conditions...).Then(operations...).Commit()
	if err != nil {
		return 0, err
	}
	if !response.Succeeded {
		return 0, errInUse(r.config.Prefix)
	}
	return response.Header.Revision, nil
}

// inParallel lets many writes share each of etcd's fsyncs.
func (r *Remote) inParallel(step string, total int, progress mvcc.Progress, write func(ctx context.Context, i int) error) error {
	group, working := errgroup.WithContext(r.running)
	group.SetLimit(64)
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
		if lease, err = r.leases.covering(ctx, r.client, left); err != nil {
			return err
		}
	}
	response, err := r.client.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(value.Key), "=", 0)).
		Then(clientv3.OpPut(value.Key, string(value.Bytes), clientv3.WithLease(lease))).Commit()
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", value.Key, err)
	}
	if !response.Succeeded {
		return errInUse(value.Key)
	}
	return nil
}

func (r *Remote) readBack(mark string, in Import) error {
	unseen := map[string]Value{mark: {}}
	for _, value := range in.Values {
		unseen[value.Key] = value
	}
	seen := 0
	_, err := r.scan(func(kv *mvccpb.KeyValue, total int) error {
		key := string(kv.Key)
		if want, sent := unseen[key]; !sent || !bytes.Equal(kv.Value, want.Bytes) || (kv.Lease != 0) != (want.Expires != 0) {
			return errInUse(key)
		}
		delete(unseen, key)
		if key != mark {
			seen++
			in.Progress("verifying", seen, total-1)
		}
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
