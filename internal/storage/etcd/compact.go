package etcd

import (
	"context"
	"errors"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// compactKey is where all servers, kube-apiserver too, take turns at compacting. It holds the revision last compacted to.
const compactKey = "compact_rev_key"

// compact drops, at each interval, the history from before the last one, unless another server has done so since.
func (r *Remote) compact() {
	ticker := time.NewTicker(r.config.CompactEvery)
	defer ticker.Stop()
	var turn, revision int64
	for {
		select {
		case <-r.running.Done():
			return
		case <-ticker.C:
		}
		var err error
		if turn, revision, err = r.compactOnce(turn, revision); err != nil && r.running.Err() == nil {
			r.config.Logger.Warn("cannot compact etcd", "error", err)
		}
	}
}

// compactOnce takes the key's version and etcd's revision as last seen, and returns the present ones.
func (r *Remote) compactOnce(turn, revision int64) (int64, int64, error) {
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	response, err := r.client().Txn(ctx).If(clientv3.Compare(clientv3.Version(compactKey), "=", turn)).
		Then(clientv3.OpPut(compactKey, strconv.FormatInt(revision, 10))).Else(clientv3.OpGet(compactKey)).Commit()
	if err != nil {
		return turn, revision, err
	}
	if !response.Succeeded {
		turn = 0
		for _, kv := range response.Responses[0].GetResponseRange().Kvs {
			turn = kv.Version
		}
		return turn, response.Header.Revision, nil
	}
	if revision > 0 {
		if _, err = r.client().Compact(ctx, revision); errors.Is(err, rpctypes.ErrCompacted) {
			err = nil
		}
	}
	return turn + 1, response.Header.Revision, err
}
