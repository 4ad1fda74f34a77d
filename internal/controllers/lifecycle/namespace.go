package lifecycle

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

const namespaceAccount = "namespace-controller"

// A namespaceDeleter empties the namespaces that are being deleted, and then lets go of them.
//
// A namespace is listed only when nothing is known to remain in it: to find its pods, then
// to find the rest, and last to confirm that it is empty. In between, each object has a key and
// a back-off of its own, and the namespace's conditions come from counts that their syncs keep up.
type namespaceDeleter struct {
	manager                     *workqueue.Manager
	namespaces                  client.Client[*corev1.Namespace]
	pods                        *resource.Resource
	namespaceQueue, objectQueue *workqueue.Queue
	// terminating is guarded by the manager's lock.
	terminating map[string]*contents
}

func registerNamespaceDeleter(m *workqueue.Manager) {
	d := &namespaceDeleter{
		manager: m, namespaces: clientAs[*corev1.Namespace](m, namespaceAccount), pods: client.For[*corev1.Pod](m.Registry).Resource(),
	}
	d.namespaceQueue = m.NewQueue("namespace", d.syncNamespace)
	d.objectQueue = m.NewQueue("namespace", d.syncObject)
	m.OnReset(func() { d.terminating = map[string]*contents{} })
	m.Watch(d.namespaces.Resource(), d.observeNamespace)
	m.Watch(client.For[apiextensions.Definition](m.Registry).Resource(), d.observeDefinition)
	m.WatchAll(d.observeObject)
}

func (d *namespaceDeleter) observeNamespace(key workqueue.Key, change registry.Change) {
	if !deleting(change.Entry) {
		delete(d.terminating, key.Name)
		return
	}
	if d.terminating[key.Name] == nil {
		d.terminating[key.Name] = newContents()
	}
	d.namespaceQueue.Add(workqueue.Key{Namespace: key.Name})
}

func (d *namespaceDeleter) observeObject(key workqueue.Key, _ registry.Change) {
	c := d.terminating[key.Namespace]
	if c == nil {
		return
	}
	if _, known := c.remaining[key]; known || c.pending.Has(key) {
		d.enqueue(c, key)
	}
}

// observeDefinition looks again at a definition's remaining objects, which hold up no namespace once they are not served.
func (d *namespaceDeleter) observeDefinition(definition workqueue.Key, _ registry.Change) {
	for _, c := range d.terminating {
		if c.resources[definition.Name] == 0 {
			continue
		}
		for key, left := range c.remaining {
			if left.resource == definition.Name {
				d.enqueue(c, key)
			}
		}
	}
}

func (d *namespaceDeleter) enqueue(c *contents, key workqueue.Key) {
	c.pending.Insert(key)
	d.objectQueue.Add(key)
}

func (d *namespaceDeleter) syncObject(ctx context.Context, key workqueue.Key) error {
	var c *contents
	d.manager.Current(func() { c = d.terminating[key.Namespace] })
	if c == nil {
		return nil
	}
	left, err := d.deleteObject(ctx, key)
	d.manager.Current(func() {
		c.record(key, left)
		if len(c.pending) == 0 {
			d.namespaceQueue.Add(workqueue.Key{Namespace: key.Namespace})
		}
	})
	return err
}

// deleteObject returns nil if the object is gone.
func (d *namespaceDeleter) deleteObject(ctx context.Context, key workqueue.Key) (left *remnant, err error) {
	r := d.manager.Registry.ResourceIn(key.Collection)
	if r == nil {
		return nil, nil
	}
	objects := dynamicClientAs(d.manager, r, namespaceAccount)
	entry := objects.Entry(key.Namespace, key.Name)
	// The namespace is read after the object, which the UID pins: one in a new namespace of the same name is safe.
	if entry != nil && !deleting(entry) && deleting(d.namespaces.Entry("", key.Namespace)) {
		err = objects.Delete(ctx, key.Namespace, key.Name, metav1.DeleteOptions{
			PropagationPolicy: ptr.To(metav1.DeletePropagationBackground),
			Preconditions:     &metav1.Preconditions{UID: &metaOf(entry).UID},
		})
		entry = objects.Entry(key.Namespace, key.Name)
	}
	if entry == nil {
		return nil, nil
	}
	return &remnant{resource: r.Plural + "." + r.GroupVersion.Group, finalizers: metaOf(entry).Finalizers, err: err}, err
}

func (d *namespaceDeleter) syncNamespace(ctx context.Context, key workqueue.Key) error {
	namespace, err := d.namespaces.Get(ctx, "", key.Namespace)
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	var c *contents
	var left leftovers
	d.manager.Current(func() {
		if known := d.terminating[namespace.Name]; known != nil && len(known.pending) == 0 {
			c, left = known, known.summary()
		}
	})
	if c == nil || namespace.DeletionTimestamp == nil {
		return nil
	}
	if len(left.resources) > 0 {
		return d.report(ctx, namespace, left)
	}

	found, err := d.list(ctx, namespace.Name)
	if err != nil {
		return err
	}
	if len(found) > 0 {
		d.manager.Current(func() {
			for _, object := range found {
				d.enqueue(c, object)
			}
		})
		return nil
	}
	if err := d.report(ctx, namespace, left); err != nil {
		return err
	}
	if !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return nil
	}
	return edit(ctx, d.namespaces.Subresource("finalize"), &namespace.ObjectMeta, func(n *corev1.Namespace) {
		n.Spec.Finalizers = slices.DeleteFunc(n.Spec.Finalizers, func(name corev1.FinalizerName) bool { return name == corev1.FinalizerKubernetes })
	})
}

// list returns a namespace's pods, or if it has none, all its objects. Pods go first, so that none runs on without its policies and secrets.
func (d *namespaceDeleter) list(ctx context.Context, namespace string) ([]workqueue.Key, error) {
	reg := d.manager.Registry
	// A create that was admitted just before the namespace was marked must not outlive it.
	if err := reg.AwaitWrites(ctx, namespace); err != nil {
		return nil, err
	}
	if err := reg.Barrier(ctx); err != nil {
		return nil, err
	}
	var keys []workqueue.Key
	add := func(r *resource.Resource) {
		for _, entry := range client.Of[resource.Object](reg, r).Entries(namespace, nil) {
			keys = append(keys, workqueue.KeyOf(r.Storage.Collection, entry))
		}
	}
	if reg.ResourceIn(d.pods.Storage.Collection) != nil {
		add(d.pods)
	}
	if len(keys) > 0 {
		return keys, nil
	}
	listed := map[string]bool{}
	for _, r := range reg.Served().Resources() {
		if r.Namespaced && r.Stored() && !listed[r.Storage.Collection] {
			listed[r.Storage.Collection] = true
			add(r)
		}
	}
	return keys, nil
}

func (d *namespaceDeleter) report(ctx context.Context, namespace *corev1.Namespace, left leftovers) error {
	now := metav1.NewTime(d.manager.Registry.Now())
	wanted := namespace.DeepCopy()
	left.report(wanted, now)
	if validation.Equal(wanted.Status, namespace.Status) {
		return nil
	}
	return edit(ctx, d.namespaces.Subresource("status"), &namespace.ObjectMeta, func(n *corev1.Namespace) { left.report(n, now) })
}
