package shared

import (
	"context"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
)

const (
	leaseName = "keelson-simulation"
	// Others take a Lease that they have not seen renewed for leaseDuration. Its holder stops well before, after renewDeadline.
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	renewInterval = 2 * time.Second
)

// An election picks the one server that simulates, among those that share a store.
// A Pod's name is random, so no conflict would keep two servers from each creating the Pod that is missing.
type election struct {
	manager  *workqueue.Manager
	leases   client.Client[*coordinationv1.Lease]
	queue    *workqueue.Queue
	identity string
	term     atomic.Pointer[term]

	// seenVersion is the Lease's last version, and seenAt when it was first seen here. They belong to the sync.
	seenVersion string
	seenAt      time.Time
	// next is guarded by the manager's lock.
	next *workqueue.Timer
}

// A term is an unbroken time as the leader.
type term struct {
	ctx    context.Context
	end    context.CancelFunc
	expiry *time.Timer
}

func newElection(m *workqueue.Manager) *election {
	e := &election{manager: m, leases: client.For[*coordinationv1.Lease](m.Registry).SkipAdmission(), identity: string(uuid.NewUUID())}
	e.queue = m.NewQueue("simulation-election", e.sync)
	m.OnReset(e.wake)
	m.Watch(e.leases.Resource(), func(key workqueue.Key, _ registry.Change) {
		if key.Name == leaseName && !e.leading() {
			e.wake()
		}
	})
	return e
}

func (e *election) wake() { e.queue.Add(workqueue.Key{Name: leaseName}) }

func (e *election) leading() bool {
	t := e.term.Load()
	return t != nil && t.ctx.Err() == nil
}

// ifLeading syncs a key under a context that ends with the term. Others drop the key, since a term begins with all keys.
func (e *election) ifLeading(ctx context.Context, key workqueue.Key, sync workqueue.SyncFunc) error {
	t := e.term.Load()
	if t == nil || t.ctx.Err() != nil {
		return ctx.Err()
	}
	return sync(t.ctx, key)
}

func (e *election) sync(ctx context.Context, _ workqueue.Key) error {
	began := time.Now()
	held, err := e.acquire(ctx)
	e.manager.Current(func() {
		e.next.Stop()
		e.next = e.manager.After(e.manager.Registry.Now().Add(renewInterval), e.wake)
	})
	if err != nil {
		return client.IgnoreLostRace(err)
	}
	t := e.term.Load()
	switch {
	case !held && t != nil:
		t.end()
	case held && e.leading() && t.expiry.Stop():
		t.expiry.Reset(renewDeadline - time.Since(began))
	case held:
		if err := e.manager.Registry.Barrier(ctx); err != nil { // to see all that the last leader wrote
			return err
		}
		t = &term{}
		t.ctx, t.end = context.WithCancel(ctx)
		t.expiry = time.AfterFunc(renewDeadline-time.Since(began), t.end)
		e.term.Store(t)
		e.manager.Resync()
	}
	return nil
}

// acquire takes or renews the Lease, unless another server has it.
func (e *election) acquire(ctx context.Context) (held bool, _ error) {
	now := e.manager.Registry.Now()
	take := func(lease *coordinationv1.Lease) {
		if ptr.Deref(lease.Spec.HolderIdentity, "") != e.identity {
			lease.Spec.HolderIdentity, lease.Spec.AcquireTime = new(e.identity), new(metav1.NewMicroTime(now))
		}
		lease.Spec.RenewTime, lease.Spec.LeaseDurationSeconds = new(metav1.NewMicroTime(now)), new(int32(leaseDuration/time.Second))
	}
	lease, err := e.leases.Get(ctx, metav1.NamespaceSystem, leaseName)
	if apierrors.IsNotFound(err) {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: leaseName}}
		take(lease)
		_, err = e.leases.Create(ctx, lease)
		return err == nil, err
	}
	if err != nil {
		return false, err
	}
	// The servers' clocks may differ, so the times in the Lease are not read.
	if lease.ResourceVersion != e.seenVersion {
		e.seenVersion, e.seenAt = lease.ResourceVersion, now
	}
	if holder := ptr.Deref(lease.Spec.HolderIdentity, ""); holder != "" && holder != e.identity && now.Sub(e.seenAt) < leaseDuration {
		return false, nil
	}
	_, err = Update(ctx, e.leases, lease, take)
	return err == nil, err
}

// Resign lets another server take over at once, if this one leads. It is called when the manager has stopped.
func (c *Cluster) Resign() {
	e := c.election
	if e == nil || e.term.Load() == nil {
		return
	}
	e.term.Load().expiry.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second/2)
	defer cancel()
	// If this fails, the Lease runs out.
	_, _ = e.leases.Edit(ctx, metav1.NamespaceSystem, leaseName, func(lease *coordinationv1.Lease) error {
		if ptr.Deref(lease.Spec.HolderIdentity, "") == e.identity {
			lease.Spec.HolderIdentity = nil
		}
		return nil
	})
}
