package lifecycle

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/apis/shared/quota"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A quotaController puts each quota in force, and keeps what it says is used true.
// A quota's objects are listed when it is new or its spec changes. After that, only those that are written are looked at.
type quotaController struct {
	manager *workqueue.Manager
	quotas  client.Client[*corev1.ResourceQuota]
	queue   *workqueue.Queue

	// The manager's lock guards the rest.
	ledgers     map[workqueue.Key]*ledger
	byNamespace workqueue.Index[string]
	// byDefinition files each quota under the names of the CRDs whose objects it would count.
	byDefinition workqueue.Index[string]
}

// A ledger is the running total of one quota's spec.
type ledger struct {
	spec corev1.ResourceQuotaSpec
	// resources are those that the quota measures, by collection.
	resources map[string]*resource.Resource
	// tally belongs to the quota's sync.
	tally *quota.Tally[workqueue.Key]

	// The manager's lock guards the rest.
	// written has the objects that the tally may be wrong about.
	written sets.Set[workqueue.Key]
	// expiries has a timer for each pod that will stop counting when its grace period has run out.
	expiries map[workqueue.Key]*workqueue.Timer
}

func registerQuotaStatus(m *workqueue.Manager) {
	c := &quotaController{manager: m, quotas: clientAs[*corev1.ResourceQuota](m, "resourcequota-controller")}
	c.queue = m.NewQueue("resource-quota", c.sync)
	m.OnReset(func() {
		c.ledgers, c.byNamespace, c.byDefinition = map[workqueue.Key]*ledger{}, workqueue.Index[string]{}, workqueue.Index[string]{}
	})
	m.Watch(c.quotas.Resource(), func(key workqueue.Key, _ registry.Change) { c.queue.Add(key) })
	m.Watch(client.For[apiextensions.Definition](m.Registry).Resource(), c.observeDefinition)
	m.Watch(client.For[*resourcev1.DeviceClass](m.Registry).Resource(), c.observeDeviceClass)
	m.WatchAll(c.observeObject)
}

// observeDeviceClass has claims counted anew, since a class says which extended resource they use.
func (c *quotaController) observeDeviceClass(workqueue.Key, registry.Change) {
	byClass := func(name corev1.ResourceName) bool { return quota.MeasuresByClass(c.manager.Registry.Level(), name) }
	for key, l := range c.ledgers {
		if slices.ContainsFunc(slices.Collect(maps.Keys(l.spec.Hard)), byClass) {
			c.close(key)
			c.queue.Add(key)
		}
	}
}

func (c *quotaController) observeDefinition(definition workqueue.Key, _ registry.Change) {
	for key := range c.byDefinition[definition.Name] {
		c.close(key)
		c.queue.Add(key)
	}
}

func (c *quotaController) observeObject(object workqueue.Key, change registry.Change) {
	for key := range c.byNamespace[object.Namespace] {
		l := c.ledgers[key]
		r := l.resources[object.Collection]
		if r == nil {
			continue
		}
		if change.Prev == nil || change.Entry == nil || quota.Varies(r.GroupResource()) {
			l.written.Insert(object)
			c.queue.Add(key)
		}
	}
}

func (c *quotaController) sync(ctx context.Context, key workqueue.Key) error {
	q, err := c.quotas.GetCached(key.Namespace, key.Name)
	if err != nil {
		return err
	}
	if q == nil {
		c.manager.Current(func() { c.close(key) })
		return nil
	}
	// Admission charges a quota before the object is stored. Once those
	// writes have ended, a count has all that this version was charged for,
	// and any later charge makes the update conflict.
	if err := c.manager.Registry.AwaitWrites(ctx, key.Namespace); err != nil {
		return err
	}
	used, err := c.count(ctx, key, q)
	if err != nil {
		return err
	}
	status := corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: used}
	if validation.Equal(status, q.Status) {
		return nil
	}
	_, err = c.quotas.Subresource("status").Edit(ctx, key.Namespace, key.Name, func(latest *corev1.ResourceQuota) error {
		latest.ResourceVersion, latest.Status = q.ResourceVersion, *status.DeepCopy()
		return nil
	})
	return err
}

// count brings a quota's tally up to date, and returns its total.
func (c *quotaController) count(ctx context.Context, key workqueue.Key, q *corev1.ResourceQuota) (corev1.ResourceList, error) {
	var l *ledger
	var written sets.Set[workqueue.Key]
	var opened bool
	c.manager.Current(func() {
		l = c.ledgers[key]
		if l == nil || !validation.Equal(l.spec, q.Spec) {
			l, opened = c.open(key, q), true
		}
		written, l.written = l.written, sets.New[workqueue.Key]()
	})
	reg := c.manager.Registry
	if opened {
		for collection, r := range l.resources {
			for _, entry := range client.Of[resource.Object](reg, r).Entries(key.Namespace, nil) {
				written.Insert(workqueue.KeyOf(collection, entry))
			}
		}
	}
	for object := range written {
		r := l.resources[object.Collection]
		entry := client.Of[resource.Object](reg, r).Entry(object.Namespace, object.Name)
		expires, err := l.tally.Set(ctx, object, r, entry, reg.Now())
		if err != nil {
			c.manager.Current(func() { l.written = l.written.Union(written) })
			return nil, err
		}
		written.Delete(object)
		if entry == nil || !expires.IsZero() {
			c.manager.Current(func() { c.recountAfter(key, l, object, expires) })
		}
	}
	return l.tally.Used(), nil
}

// recountAfter has an object counted again after a time, or never if that is zero.
func (c *quotaController) recountAfter(key workqueue.Key, l *ledger, object workqueue.Key, at time.Time) {
	l.expiries[object].Stop()
	delete(l.expiries, object)
	if at.IsZero() || c.ledgers[key] != l {
		return
	}
	l.expiries[object] = c.manager.After(at, func() {
		delete(l.expiries, object)
		l.written.Insert(object)
		c.queue.Add(key)
	})
}

// open gives a quota an empty ledger, which notes writes from now on.
func (c *quotaController) open(key workqueue.Key, q *corev1.ResourceQuota) *ledger {
	c.close(key)
	resources := quota.Resources(c.manager.Registry, q)
	l := &ledger{
		spec: q.Spec, resources: resources, tally: quota.NewTally[workqueue.Key](c.manager.Registry, q, resources),
		written: sets.New[workqueue.Key](), expiries: map[workqueue.Key]*workqueue.Timer{},
	}
	c.ledgers[key] = l
	c.byNamespace.Insert(key.Namespace, key)
	for _, name := range l.definitions() {
		c.byDefinition.Insert(name, key)
	}
	return l
}

func (c *quotaController) close(key workqueue.Key) {
	l := c.ledgers[key]
	if l == nil {
		return
	}
	delete(c.ledgers, key)
	c.byNamespace.Delete(key.Namespace, key)
	for _, name := range l.definitions() {
		c.byDefinition.Delete(name, key)
	}
	for _, timer := range l.expiries {
		timer.Stop()
	}
}

// definitions returns the names of the CRDs whose objects the quota would count.
func (l *ledger) definitions() (names []string) {
	for limit := range l.spec.Hard {
		if name, found := strings.CutPrefix(string(limit), "count/"); found {
			names = append(names, name)
		}
	}
	return names
}
