package etcd

import (
	"bytes"
	"context"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// On PostgreSQL, a write takes its revision before its row is in the table. If kine sees a later row first, it fills the
// gap with a row of its own, and the database drops the write. kine then refuses a write whose condition held. For a
// new key, kine 0.17.8 returns an error, and 0.17.6 reports success. A write that was dropped is safe to send again.

// isDroppedCreate reports whether an error says that kine dropped a create.
func isDroppedCreate(err error) bool {
	return err != nil && strings.Contains(err.Error(), "create wrote no row and key is absent")
}

// wasDropped reports whether kine dropped a write that it has answered. For a create, that takes a read.
func wasDropped(ctx context.Context, kv clientv3.KV, expect int64, operation clientv3.Op, response *clientv3.TxnResponse) (bool, error) {
	switch {
	case response.Header.GetClusterId() != 0: // only etcd has one
		return false, nil
	case expect != 0:
		if response.Succeeded || len(response.Responses) == 0 {
			return false, nil
		}
		found := response.Responses[0].GetResponseRange().GetKvs()
		return len(found) > 0 && found[0].ModRevision == expect, nil
	case !response.Succeeded:
		found, err := kv.Get(ctx, string(operation.KeyBytes()), clientv3.WithKeysOnly())
		return err == nil && len(found.Kvs) == 0, err
	}
	made, err := confirmCreate(ctx, kv, operation, response)
	return err == nil && !made, err
}

// confirmCreate reads back what kine says it has created, and corrects the response's revision:
// for a key that was once deleted, 0.17.6 gives that of some other write.
func confirmCreate(ctx context.Context, kv clientv3.KV, put clientv3.Op, response *clientv3.TxnResponse) (bool, error) {
	key := string(put.KeyBytes())
	found, err := kv.Get(ctx, key)
	if err != nil {
		return false, err
	}
	if len(found.Kvs) > 0 && bytes.Equal(found.Kvs[0].Value, put.ValueBytes()) {
		response.Header.Revision = found.Kvs[0].ModRevision
		return true, nil
	}
	// Another server may have changed or deleted the key already.
	created := response.Header.Revision
	if len(found.Kvs) > 0 {
		created = found.Kvs[0].CreateRevision
	}
	if found, err = kv.Get(ctx, key, clientv3.WithRev(created)); err != nil {
		return false, err
	}
	if len(found.Kvs) == 0 || found.Kvs[0].ModRevision != created || !bytes.Equal(found.Kvs[0].Value, put.ValueBytes()) {
		return false, nil
	}
	response.Header.Revision = created
	return true, nil
}
