package etcd

import (
	"context"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// The first page is small. The size of its objects sets that of the next, and so on.
const (
	firstPageKeys, maxPageKeys = 50, 5000
	pageBytes                  = 8 << 20
)

// scan visits every key under the prefix but keelson's and kine's own, read in pages from one revision, which it returns.
func (r *Remote) scan(visit func(kv *mvccpb.KeyValue, total int) error) (int64, error) {
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	revision, err := r.revision(ctx)
	if err != nil {
		return 0, err
	}
	total := 0
	for from, limit, more := r.config.Prefix, firstPageKeys, true; more; {
		page, err := r.readPage(from, limit, revision)
		if err != nil && limit > firstPageKeys {
			limit = firstPageKeys
			continue
		} else if err != nil {
			return 0, err
		}
		total = max(total, int(page.Count))
		bytes := 1
		for _, kv := range page.Kvs {
			bytes, from = bytes+len(kv.Value), string(kv.Key)+"\x00"
			path := strings.TrimPrefix(string(kv.Key), r.config.Prefix)
			if path == unfinishedKey && !r.importing {
				return 0, ErrUnfinished
			}
			if path == kineHealthKey || strings.HasPrefix(path, ownKeys) && !strings.Contains(path, "/") {
				continue
			}
			if err := visit(kv, total); err != nil {
				return 0, err
			}
		}
		limit, more = min(max(pageBytes/(bytes/max(1, len(page.Kvs))+1), 1), maxPageKeys), page.More
	}
	return revision, nil
}

func (r *Remote) readPage(from string, limit int, revision int64) (*clientv3.GetResponse, error) {
	m, start := r.members.preferred.Load(), time.Now()
	ctx, cancel := m.whileReceiving(r.running, r.config.Timeout)
	defer cancel()
	page, err := m.client.Get(ctx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(r.config.Prefix)),
		clientv3.WithLimit(int64(limit)), clientv3.WithRev(revision))
	r.observe("list", "", start, err)
	return page, err
}
