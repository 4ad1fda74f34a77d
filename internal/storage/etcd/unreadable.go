package etcd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// unreadableValues are those that the format has refused. Each is in the replica as an entry that says so, and
// concerns no other. One may become readable without changing, as when its key is loaded or its KMS returns.
type unreadableValues struct {
	// mu is held by whoever changes the replica.
	mu    sync.Mutex
	byKey map[string]unreadableValue
	// formatAway says that the format's service has failed to answer. Until a retry finds
	// it again, nothing waits for it, since every other resource would wait as well.
	formatAway bool
}

type unreadableValue struct {
	collection, key string
	revision        int64
	value           []byte
}

const (
	// formatTimeout is how long the watch waits for one value to be read.
	formatTimeout = time.Second
	retryEvery    = time.Second
	// retrySample bounds the work of a retry that finds nothing, in which each value may cost a call to a KMS.
	retrySample = 8
)

// read gives an update the object in a value, or the reason why there is none. The caller holds mu.
func (r *Remote) read(update *mvcc.Update, etcdKey string, value []byte, timeout time.Duration) {
	u := &r.unreadable
	if u.formatAway {
		timeout = 0
	}
	ctx, cancel := context.WithTimeout(r.running, timeout)
	defer cancel()
	var err error
	if update.Data, update.Header, err = r.config.Format.Read(ctx, update.Collection, etcdKey, value); err == nil {
		return
	}
	r.config.Logger.Error("an object in etcd cannot be read, and is left as it is", "key", etcdKey, "error", err)
	u.formatAway = u.formatAway || errors.Is(err, mvcc.ErrUnavailable)
	u.byKey[etcdKey] = unreadableValue{update.Collection, update.Key, update.Revision, value}
	update.Data, update.Header = []byte(mvcc.Unreadable), mvcc.Header{Unreadable: describeUnreadable(etcdKey, err)}
}

func describeUnreadable(etcdKey string, cause error) string {
	return fmt.Sprintf("%s in etcd cannot be read: %v", etcdKey, cause)
}

func (r *Remote) retryUnreadable() {
	u := &r.unreadable
	for r.pause(retryEvery) {
		u.mu.Lock()
		u.formatAway = u.formatAway && len(u.byKey) > 0
		sample := map[string]unreadableValue{}
		for key, stored := range u.byKey { // in another order each time
			sample[key] = stored
			if len(sample) == retrySample {
				break
			}
		}
		u.mu.Unlock()
		if len(r.readable(sample)) > 0 {
			r.repair()
		}
	}
}

// readable returns the updates for those of the values that can be read now, by their keys in etcd.
func (r *Remote) readable(values map[string]unreadableValue) map[string]mvcc.Update {
	updates := map[string]mvcc.Update{}
	for etcdKey, stored := range values {
		data, header, err := r.config.Format.Read(r.running, stored.collection, etcdKey, stored.value)
		if errors.Is(err, mvcc.ErrUnavailable) {
			break
		}
		if err == nil {
			write := mvcc.Write{Collection: stored.collection, Key: stored.key, Data: data, Header: header}
			updates[etcdKey] = mvcc.Update{Write: write, Revision: stored.revision}
		}
	}
	return updates
}

// repair puts into the replica all that can be read now. The watch goes on while they are read.
func (r *Remote) repair() {
	u := &r.unreadable
	u.mu.Lock()
	u.formatAway = false
	values := maps.Clone(u.byKey)
	u.mu.Unlock()
	readable := r.readable(values)

	u.mu.Lock()
	defer u.mu.Unlock()
	var updates []mvcc.Update
	for etcdKey, update := range readable {
		if u.byKey[etcdKey].revision == update.Revision {
			delete(u.byKey, etcdKey)
			updates = append(updates, update)
		}
	}
	r.replica.Repair(updates)
	r.config.Logger.Info("objects in etcd that could not be read now can", "objects", len(updates))
}
