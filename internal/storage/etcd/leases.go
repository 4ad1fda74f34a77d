package etcd

import (
	"context"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// leases lets the objects written at about the same time, with the same time to live, share one lease.
type leases struct {
	mu      sync.Mutex
	current map[time.Duration]*lease
}

type lease struct {
	id    clientv3.LeaseID
	until time.Time
	uses  int
}

// maxLeaseUses bounds how many keys expire in one revision.
const maxLeaseUses = 1000

// covering returns a lease that lasts for ttl from now, and at most a twentieth or a minute longer.
func (l *leases) covering(ctx context.Context, client *clientv3.Client, ttl time.Duration) (clientv3.LeaseID, error) {
	ttl = max(ttl.Round(time.Second), time.Second)
	l.mu.Lock()
	defer l.mu.Unlock()
	if shared := l.current[ttl]; shared != nil && shared.uses < maxLeaseUses && time.Now().Before(shared.until) {
		shared.uses++
		return shared.id, nil
	}
	slack, now := min(ttl/20, time.Minute).Truncate(time.Second), time.Now()
	granted, err := client.Grant(ctx, int64((ttl+slack)/time.Second))
	if err != nil {
		return 0, err
	}
	if l.current == nil {
		l.current = map[time.Duration]*lease{}
	}
	l.current[ttl] = &lease{granted.ID, now.Add(slack), 1}
	return granted.ID, nil
}

// forget drops the shared leases, in case etcd no longer has them.
func (l *leases) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.current)
}
