package shared

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// A Queue is a work queue whose keys can wait for the server's clock. Of the servers that share a store, only the leader syncs them.
type Queue struct {
	*workqueue.Queue
	cluster *Cluster
	// alarms are guarded by the manager's lock.
	alarms map[workqueue.Key]alarm
}

type alarm struct {
	at    time.Time
	timer *workqueue.Timer
}

// NewQueue returns a queue. Its name is for errors.
func (c *Cluster) NewQueue(name string, sync workqueue.SyncFunc) *Queue {
	q := &Queue{cluster: c}
	c.OnReset(func() { q.alarms = map[workqueue.Key]alarm{} })
	q.Queue = c.Manager.NewQueue(name, func(ctx context.Context, key workqueue.Key) error {
		c.Current(func() { q.cancel(key) })
		if c.election != nil {
			return c.election.ifLeading(ctx, key, sync)
		}
		return sync(ctx, key)
	})
	return q
}

// KeyOf returns an object's key, for a queue that has objects of one kind.
func KeyOf(obj metav1.Object) workqueue.Key {
	return workqueue.Key{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// AddAt has a key synced once the server's clock has reached a time, unless that is zero. Of several times the earliest holds.
// Each sync of the key begins with none, so it asks again for what it still needs. The caller is a sync function, outside Current.
func (q *Queue) AddAt(key workqueue.Key, at time.Time) {
	if !at.IsZero() {
		q.cluster.Current(func() { q.AddAtLocked(key, at) })
	}
}

// AddAtLocked is AddAt for a handler, or within Current.
func (q *Queue) AddAtLocked(key workqueue.Key, at time.Time) {
	if set, found := q.alarms[key]; at.IsZero() || found && !set.at.After(at) {
		return
	}
	q.cancel(key)
	// A timer waits until its time has passed, and a test's clock may stop right on it.
	q.alarms[key] = alarm{at, q.cluster.After(at.Add(-time.Nanosecond), func() {
		delete(q.alarms, key)
		q.Add(key)
	})}
}

func (q *Queue) cancel(key workqueue.Key) {
	q.alarms[key].timer.Stop()
	delete(q.alarms, key)
}

// Coalesce ends a sync that has written a summary of so many objects, such as a status. It waits a moment if they are
// many, so that the next sync sees many of their changes at once, and the summary costs a small share of what they do.
func Coalesce(ctx context.Context, objects int) {
	const few, each, longest = 20, 100 * time.Microsecond, 50 * time.Millisecond
	if objects <= few {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(min(time.Duration(objects)*each, longest)):
	}
}
