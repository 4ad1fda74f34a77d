package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

const collectorAccount = "generic-garbage-collector"

// A collector deletes the objects whose owners are gone, and carries out the propagation policies.
//
// A sync writes only to the object of its key: a dependent deletes itself, or drops its reference
// to an owner that orphans it, and an owner drops its finalizer once the graph says that they all have.
// Three rules keep that safe, however long the queue is and however many servers share the store.
//
//  1. An owner's finalizer is dropped only by a graph that is at least as new as the owner's deletion. So
//     each dependent that was stored before that deletion is seen, and is orphaned or awaited.
//  2. A dependent is read before its owners, and they are looked up in the store. A replica applies
//     writes in order and a UID never returns, so an owner that is missing then is gone for good.
//  3. A dependent is deleted only at the resourceVersion that was read. If its owner has
//     orphaned it since, that version is past, and the delete fails.
//
// Which objects are due follows from each write alone. None is looked at again because
// another has failed, and one whose kind or whose owner's kind is not served waits for that kind.
type collector struct {
	manager     *workqueue.Manager
	queue       *workqueue.Queue
	definitions client.Client[apiextensions.Definition]

	// The manager's lock guards the rest.
	graph ownerGraph
	// parked files objects under the kind or the collection that they wait for, and parkedFor is its inverse.
	parked    workqueue.Index[string]
	parkedFor map[workqueue.Key]string
	// stored is where each object is unpacked.
	stored []byte
}

func registerGarbageCollector(m *workqueue.Manager) {
	c := &collector{manager: m, definitions: client.For[apiextensions.Definition](m.Registry)}
	c.queue = m.NewQueue("garbage-collector", c.sync)
	m.OnReset(func() {
		c.graph, c.parked, c.parkedFor = newOwnerGraph(), workqueue.Index[string]{}, map[workqueue.Key]string{}
	})
	m.WatchAll(c.observe)
	m.Watch(c.definitions.Resource(), c.observeDefinition)
}

func (c *collector) observe(key workqueue.Key, change registry.Change) {
	if key.Collection == "events" { // which kube-controller-manager does not collect either
		return
	}
	if c.setNode(object{unique.Make(key.Collection), change.Latest().Key}, change.Entry) == (node{}) {
		c.unpark(key)
	}
	if change.Entry == nil {
		c.graph.noteDeleted(change.Prev, c.queue.Add)
	}
}

// setNode brings the graph up to an object's entry, which is nil if it has gone, and returns its node.
func (c *collector) setNode(at object, entry *resource.Entry) (n node) {
	if entry != nil {
		c.stored = entry.AppendData(c.stored[:0])
		n = nodeOf(c.stored)
	}
	if cap(c.stored) > maxKeptBuffer {
		c.stored = nil
	}
	changed := c.graph.set(at, n, c.queue.Add)
	if changed && n != (node{}) && (n.finalizer != "" || !c.ownersStay(n.owners, entry.Namespace())) {
		c.queue.Add(at.queueKey())
	}
	return n
}

// An ownerSummary is what the collector asks of an owner each time that it gets a dependent.
type ownerSummary struct {
	uid      types.UID
	deleting bool
}

// ownersStay reports whether all owners of an object in a namespace are there, and none is being deleted. That is the usual
// case, and needs no sync: the write that changes it has yet to be handed on, and then finds the object in the graph.
func (c *collector) ownersStay(owners edgeList, namespace string) bool {
	for owner := range owners.all() {
		r := c.manager.Registry.ResourceOfOwner(schema.FromAPIVersionAndKind(owner.apiVersion, owner.kind))
		if r == nil || !r.Stored() {
			return false
		}
		entry := c.ownerEntry(r, namespace, owner.name)
		if entry == nil {
			return false
		}
		summary, _ := client.Memo(entry, func() (ownerSummary, error) { // which cannot fail
			meta := metaOf(entry)
			return ownerSummary{meta.UID, meta.DeletionTimestamp != nil}, nil
		})
		if summary.uid != owner.uid || summary.deleting {
			return false
		}
	}
	return true
}

// ownerEntry returns an owner of an object in a namespace, or nil.
func (c *collector) ownerEntry(r *resource.Resource, namespace, name string) *resource.Entry {
	if !r.Namespaced {
		namespace = ""
	}
	return client.Of[resource.Object](c.manager.Registry, r).Entry(namespace, name)
}

// observeDefinition queues the objects that wait for what a definition may now serve.
func (c *collector) observeDefinition(_ workqueue.Key, change registry.Change) {
	if change.Entry == nil || len(c.parked) == 0 {
		return
	}
	outline, err := apiextensions.OutlineOf(c.definitions, change.Entry)
	if err != nil {
		return // it serves nothing
	}
	group, names := outline.Spec.Group, outline.Status.AcceptedNames
	for _, awaited := range []string{kindName(group, names.Kind), group + "/" + names.Plural} {
		for key := range c.parked[awaited] {
			c.queue.Add(key)
		}
	}
}

func kindName(group, kind string) string { return strings.ToLower(kind) + "." + group }

func (c *collector) park(key workqueue.Key, awaited string) {
	c.unpark(key)
	c.parked.Insert(awaited, key)
	c.parkedFor[key] = awaited
}

func (c *collector) unpark(key workqueue.Key) bool {
	awaited, found := c.parkedFor[key]
	if found {
		c.parked.Delete(awaited, key)
		delete(c.parkedFor, key)
	}
	return found
}

func (c *collector) sync(ctx context.Context, key workqueue.Key) error {
	r := c.manager.Registry.ResourceIn(key.Collection)
	if r == nil {
		c.manager.Current(func() { c.setAside(key) })
		return nil
	}
	objects := dynamicClientAs(c.manager, r, collectorAccount)
	entry := objects.Entry(key.Namespace, key.Name)
	if entry == nil {
		return nil
	}
	meta := metaOf(entry)
	var orphanedBy []types.UID
	c.manager.Current(func() {
		if c.unpark(key) { // it may have been set aside
			c.setNode(objectAt(key), objects.Entry(key.Namespace, key.Name))
		}
		for _, ref := range meta.OwnerReferences {
			if c.graph.finalizerOf(ref.UID) == metav1.FinalizerOrphanDependents {
				orphanedBy = append(orphanedBy, ref.UID)
			}
		}
	})
	switch {
	case len(orphanedBy) > 0 && meta.DeletionTimestamp != nil:
		return dropOwners(ctx, objects, meta, orphanedBy)
	case len(orphanedBy) > 0:
		// Owners that went earlier are dropped too, as they would have been by now if the queue were
		// empty. Left alone, they would make garbage of the object that is being spared.
		owners, err := c.classifyOwners(meta)
		if err != nil {
			return err
		}
		return dropOwners(ctx, objects, meta, append(orphanedBy, owners.leaving...))
	case meta.DeletionTimestamp != nil:
		return c.finalize(ctx, objects, meta)
	}
	return c.collect(ctx, key, objects, meta)
}

// setAside takes out of the graph an object that is not served, so that it holds up no owner.
func (c *collector) setAside(key workqueue.Key) {
	if c.manager.Registry.ResourceIn(key.Collection) != nil {
		c.queue.Add(key)
	} else if _, found := c.graph.nodes[objectAt(key)]; found {
		c.setNode(objectAt(key), nil)
		c.park(key, key.Collection)
	}
}

// finalize lets go of a deleted owner, if it has no more dependents to wait for.
func (c *collector) finalize(ctx context.Context, objects client.Client[resource.Object], meta *metav1.ObjectMeta) error {
	finalizer := collectorFinalizer(meta)
	released := func() (yes bool) {
		c.manager.Current(func() { yes = c.graph.finalizerOf(meta.UID) == finalizer && c.graph.released(meta.UID) })
		return yes
	}
	if finalizer == "" || !released() {
		return nil
	}
	// Another server may have stored a dependent since the deletion.
	if err := c.manager.Registry.Barrier(ctx); err != nil {
		return err
	}
	if !released() {
		return nil
	}
	return dropFinalizer(ctx, objects, meta, finalizer)
}

// collect deletes an object that has owners and none that stays, and otherwise forgets the managers that do not.
func (c *collector) collect(ctx context.Context, key workqueue.Key, objects client.Client[resource.Object], meta *metav1.ObjectMeta) error {
	owners, err := c.classifyOwners(meta)
	switch {
	case err != nil:
		return err
	case !owners.unserved.Empty():
		c.manager.Current(func() { c.awaitKind(key, owners.unserved) })
		return nil
	case owners.invalid || len(owners.leaving) == 0:
		return nil
	case len(owners.leaving) < len(meta.OwnerReferences):
		return dropOwners(ctx, objects, meta, owners.leaving)
	}

	var foreground, mayDeadlock bool
	if owners.waiting {
		c.manager.Current(func() {
			foreground = c.graph.dependents[meta.UID] != nil
			mayDeadlock = c.graph.hasWaitingDependent(meta.UID)
		})
	}
	if mayDeadlock && slices.ContainsFunc(meta.OwnerReferences, blocks) {
		// The owner may be among the object's own dependents, and each would wait for the other.
		return edit(ctx, objects, meta, unblock)
	}
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &meta.UID, ResourceVersion: &meta.ResourceVersion}}
	switch {
	case foreground:
		options.PropagationPolicy = ptr.To(metav1.DeletePropagationForeground)
	case slices.Contains(meta.Finalizers, metav1.FinalizerOrphanDependents):
		options.PropagationPolicy = ptr.To(metav1.DeletePropagationOrphan)
	case slices.Contains(meta.Finalizers, metav1.FinalizerDeleteDependents):
		options.PropagationPolicy = ptr.To(metav1.DeletePropagationForeground)
	default:
		options.PropagationPolicy = ptr.To(metav1.DeletePropagationBackground)
	}
	return objects.Delete(ctx, meta.Namespace, meta.Name, options)
}

// awaitKind parks an object until its owner's kind is served, unless that has happened since it was looked up.
func (c *collector) awaitKind(key workqueue.Key, kind schema.GroupVersionKind) {
	if c.manager.Registry.ResourceOfOwner(kind) != nil {
		c.queue.Add(key)
	} else if _, found := c.graph.nodes[objectAt(key)]; found {
		c.park(key, kindName(kind.Group, kind.Kind))
	}
}

// ownerStates is what has become of an object's owners.
type ownerStates struct {
	// leaving are gone, or being deleted in the foreground. waiting says that one is the latter.
	leaving []types.UID
	waiting bool
	// unserved, if set, is the kind of an owner that cannot be looked up for now.
	unserved schema.GroupVersionKind
	// invalid says that one never can be, as with a namespaced owner of a cluster-scoped object.
	invalid bool
}

func (c *collector) classifyOwners(meta *metav1.ObjectMeta) (states ownerStates, _ error) {
	for _, ref := range meta.OwnerReferences {
		kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
		r := c.manager.Registry.ResourceOfOwner(kind)
		switch {
		case r == nil && c.sawDeleted(ref.UID, meta.Namespace):
			states.leaving = append(states.leaving, ref.UID)
			continue
		case r == nil:
			states.unserved = kind
			continue
		case !r.Stored() || r.Namespaced && meta.Namespace == "":
			states.invalid = true
			continue
		}
		entry := c.ownerEntry(r, meta.Namespace, ref.Name)
		if entry != nil && entry.Unreadable != "" {
			return states, errors.New("cannot read an owner: " + entry.Unreadable)
		}
		owner := metaOf(entry)
		if owner.UID != ref.UID {
			states.leaving = append(states.leaving, ref.UID)
		} else if collectorFinalizer(owner) == metav1.FinalizerDeleteDependents {
			states.leaving, states.waiting = append(states.leaving, ref.UID), true
		}
	}
	return states, nil
}

// sawDeleted reports whether an owner that objects in a namespace may have is known to be gone.
func (c *collector) sawDeleted(uid types.UID, namespace string) (saw bool) {
	c.manager.Current(func() {
		where, found := c.graph.deleted[uid]
		saw = found && (where == "" || where == namespace)
	})
	return saw
}

func dropOwners(ctx context.Context, objects client.Client[resource.Object], meta *metav1.ObjectMeta, uids []types.UID) error {
	return edit(ctx, objects, meta, func(obj resource.Object) {
		dropped := func(ref metav1.OwnerReference) bool { return slices.Contains(uids, ref.UID) }
		kept := slices.DeleteFunc(obj.GetOwnerReferences(), dropped)
		if len(kept) == 0 {
			kept = nil
		}
		obj.SetOwnerReferences(kept)
	})
}

func blocks(ref metav1.OwnerReference) bool { return ptr.Deref(ref.BlockOwnerDeletion, false) }

func unblock(obj resource.Object) {
	refs := obj.GetOwnerReferences()
	for i := range refs {
		if blocks(refs[i]) {
			refs[i].BlockOwnerDeletion = ptr.To(false)
		}
	}
	obj.SetOwnerReferences(refs)
}
