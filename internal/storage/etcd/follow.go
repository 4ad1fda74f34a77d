package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

const (
	// startTimeout is how long a start waits for etcd, which may be starting too.
	startTimeout = 20 * time.Second
	retryPause   = 100 * time.Millisecond
	// A page that does not come in time, for the size of its objects, is asked for in small ones.
	pageSize, smallPageSize = 2000, 50
)

// Follow implements mvcc.Remote.
func (r *Remote) Follow(replica mvcc.Replica) error {
	r.replica = replica
	defer context.AfterFunc(r.starting, r.stop)()
	deadline := time.Now().Add(startTimeout)
	for err := r.load(); err != nil; err = r.load() {
		switch {
		case errors.Is(err, ErrUnfinished):
			return err
		case time.Now().Before(deadline) && r.running.Err() == nil:
			time.Sleep(retryPause)
		case errors.Is(err, mvcc.ErrUnavailable): // the format's, which says what is away
			return err
		default:
			return fmt.Errorf("%w: check --etcd-servers and the --etcd-*file flags", r.failure(err))
		}
	}
	if err := r.checkVersion(); err != nil {
		return err
	}
	r.workers.Go(r.follow)
	r.workers.Go(r.serveBarriers)
	if r.config.CompactEvery > 0 {
		r.workers.Go(r.compact)
	}
	return nil
}

// checkVersion refuses an etcd that may report a watch's progress ahead of its events, which would lose them.
func (r *Remote) checkVersion() error {
	for _, server := range r.config.Servers {
		ctx, cancel := context.WithTimeout(r.running, time.Second)
		status, err := r.client.Status(ctx, server)
		cancel()
		if err != nil {
			continue // a member that is down
		}
		found, err := version.ParseGeneric(status.Version)
		if err != nil || found.AtLeast(version.MustParse("3.5.13")) || found.Minor() == 4 && found.Patch() >= 31 {
			continue
		}
		return fmt.Errorf("etcd at %s is version %s, whose watches cannot be relied on: upgrade it to 3.5.13 or later", server, status.Version)
	}
	return nil
}

// load replaces the replica's content with etcd's.
func (r *Remote) load() error {
	var content []mvcc.Update
	r.unreadable = map[string]unreadableValue{}
	revision, err := r.scan(func(kv *mvccpb.KeyValue, _ int) (err error) {
		content, err = r.appendUpdate(content, kv, false)
		return err
	})
	if err == nil {
		r.replica.Replace(content, revision)
	}
	return err
}

// scan visits every key under the prefix, read in pages from one revision, which it returns.
func (r *Remote) scan(visit func(kv *mvccpb.KeyValue, total int) error) (revision int64, err error) {
	var total int
	for from, limit, more := r.config.Prefix, int64(smallPageSize), true; more; {
		ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
		page, err := r.client.Get(ctx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(r.config.Prefix)),
			clientv3.WithLimit(limit), clientv3.WithRev(revision))
		cancel()
		if err != nil && limit > smallPageSize {
			limit = smallPageSize
			continue
		} else if err != nil {
			return 0, err
		}
		if revision == 0 {
			revision, total, limit = page.Header.Revision, int(page.Count), pageSize
		}
		for _, kv := range page.Kvs {
			if !r.importing && string(kv.Key) == r.config.Prefix+unfinishedKey {
				return 0, ErrUnfinished
			}
			if err := visit(kv, total); err != nil {
				return 0, err
			}
			from = string(kv.Key) + "\x00"
		}
		more = page.More
	}
	return revision, nil
}

func (r *Remote) follow() {
	for outdated := false; ; {
		var err error
		if outdated {
			err = r.load()
			outdated = err != nil
		} else if err = r.watch(); errors.Is(err, rpctypes.ErrCompacted) || errors.Is(err, errReadable) {
			r.config.Logger.Warn("reading all of etcd again", "cause", err)
			outdated, err = true, nil
		}
		if r.running.Err() != nil {
			return
		}
		if err != nil {
			r.config.Logger.Warn("cannot follow etcd", "error", err)
			time.Sleep(retryPause)
		}
	}
}

// watch applies etcd's changes until that fails, or a rewatch is asked for.
func (r *Remote) watch() error {
	ctx, cancel := context.WithCancel(r.running)
	defer cancel()
	responses := r.client.Watch(ctx, r.config.Prefix, clientv3.WithPrefix(), clientv3.WithRev(r.replica.Revision()+1))
	retry := time.NewTicker(retryUnreadable)
	defer retry.Stop()
	for {
		var response clientv3.WatchResponse
		var open bool
		select {
		case <-r.rewatch:
			return errors.New("the watch has stalled")
		case <-retry.C:
			if r.anyReadable() {
				return errReadable
			}
			continue
		case response, open = <-responses:
		}
		if err := response.Err(); err != nil || !open {
			return err
		}
		// With events, the header's revision may be ahead of what has been sent.
		upTo := response.Header.Revision
		var updates []mvcc.Update
		for _, event := range response.Events {
			var err error
			if updates, err = r.appendUpdate(updates, event.Kv, event.Type == mvccpb.DELETE); err != nil {
				return err
			}
			upTo = event.Kv.ModRevision
		}
		if len(response.Events) > 0 || response.IsProgressNotify() {
			r.replica.Apply(updates, upTo)
		}
	}
}

// appendUpdate adds a key's new state, if it is an object's. It fails only for a cause that may pass.
func (r *Remote) appendUpdate(updates []mvcc.Update, kv *mvccpb.KeyValue, deleted bool) ([]mvcc.Update, error) {
	etcdKey, update := string(kv.Key), mvcc.Update{Revision: kv.ModRevision}
	delete(r.unreadable, etcdKey)
	if found, ok := r.inFlight.Load(etcdKey); ok {
		if sent := found.(*sentWrite); sent.value == string(kv.Value) && (sent.Data == nil) == deleted {
			update.Write = sent.Write
			return append(updates, update), nil
		}
	}
	var known bool
	if update.Collection, update.Key, known = r.config.Format.Locate(strings.TrimPrefix(etcdKey, r.config.Prefix)); !known {
		return updates, nil
	}
	if deleted {
		return append(updates, update), nil
	}
	var err error
	update.Data, update.Header, err = r.config.Format.Read(r.running, update.Collection, etcdKey, kv.Value)
	if errors.Is(err, mvcc.ErrUnavailable) {
		return updates, err
	}
	if err != nil {
		r.config.Logger.Error("an object in etcd cannot be read, and is left as it is", "key", etcdKey, "error", err)
		r.unreadable[etcdKey] = unreadableValue{update.Collection, kv.Value}
		update.Data, update.Header = []byte(mvcc.Unreadable), mvcc.Header{Unreadable: fmt.Sprintf("%s in etcd cannot be read: %v", etcdKey, err)}
	}
	return append(updates, update), nil
}
