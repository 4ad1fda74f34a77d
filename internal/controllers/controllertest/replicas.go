package controllertest

import (
	"context"
	"sync"
	"testing"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// StartReplicas returns two clusters that share a database. Each learns of the
// other's writes as late as a replica of etcd may: when it writes, or at a barrier.
func StartReplicas(t *testing.T, first, second func(*Cluster)) (*Cluster, *Cluster) {
	db := &database{revisions: map[[2]string]int64{}}
	return start(t, level.Level{}, &laggard{db: db}, first), start(t, level.Level{}, &laggard{db: db}, second)
}

type database struct {
	mu        sync.Mutex
	log       []mvcc.Update
	revisions map[[2]string]int64
}

// A laggard is a mvcc.Remote. The database's lock guards it.
type laggard struct {
	db      *database
	replica mvcc.Replica
	applied int
}

func (l *laggard) Follow(replica mvcc.Replica) error {
	l.replica = replica
	return nil
}

func (l *laggard) Commit(write mvcc.Write) (int64, error) {
	l.db.mu.Lock()
	defer l.db.mu.Unlock()
	defer l.catchUp()
	key := [2]string{write.Collection, write.Key}
	if l.db.revisions[key] != write.Expect {
		return 0, mvcc.ErrConflict
	}
	revision := int64(len(l.db.log)) + 2 // an empty store is at 1
	l.db.log = append(l.db.log, mvcc.Update{Write: write, Revision: revision})
	l.db.revisions[key] = revision
	if write.Data == nil {
		delete(l.db.revisions, key)
	}
	return revision, nil
}

func (l *laggard) Barrier(context.Context) error {
	l.db.mu.Lock()
	defer l.db.mu.Unlock()
	l.catchUp()
	return nil
}

func (l *laggard) catchUp() {
	if fresh := l.db.log[l.applied:]; len(fresh) > 0 {
		l.replica.Apply(fresh, fresh[len(fresh)-1].Revision)
		l.applied = len(l.db.log)
	}
}

func (*laggard) Close() error { return nil }
