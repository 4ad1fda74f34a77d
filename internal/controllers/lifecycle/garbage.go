package lifecycle

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/codec"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/store"
)

// A collector deletes the objects whose owners are gone, and carries out the propagation policies.
type collector struct {
	Config
	rows map[string]*registry.Resource
	// dependents has where the objects are that name each owner.
	dependents map[types.UID]sets.Set[place]
	// gone has the deleted owners that are still named. Their kind may have gone with them.
	gone sets.Set[types.UID]
	// foreground has the owners that wait for their dependents.
	foreground map[types.UID]place
}

type place struct{ collection, key string }

func garbageCollector(config Config) controller {
	c := &collector{Config: config, gone: sets.New[types.UID]()}
	return func(ctx context.Context, r *round) error {
		c.rows = r.rows
		due := sets.New[place]()
		if r.whole {
			c.survey(due)
		}
		for _, event := range r.events {
			c.note(place{event.Collection, event.Key()}, event.Prev, event.Entry, due)
		}
		for uid := range c.gone {
			if c.dependents[uid] == nil {
				c.gone.Delete(uid)
			}
		}
		var errs []error
		for at := range due {
			errs = append(errs, c.examine(ctx, at))
		}
		return errors.Join(errs...)
	}
}

// survey builds the graph anew.
func (c *collector) survey(due sets.Set[place]) {
	c.dependents, c.foreground = map[types.UID]sets.Set[place]{}, map[types.UID]place{}
	for collection, row := range c.rows {
		for _, entry := range c.objects(row).Entries("", nil) {
			c.note(place{collection, entry.Key}, nil, entry, due)
		}
	}
}

// note brings the graph up to date with one write, and adds the objects that it may concern.
func (c *collector) note(at place, prev, entry *store.Entry, due sets.Set[place]) {
	matters := func(e *store.Entry) bool { return e != nil && (codec.HasOwners(e.Data) || deleting(e)) }
	if at.collection == "events" || !matters(prev) && !matters(entry) && (entry != nil || len(c.dependents) == 0) {
		return
	}
	before, after := metaOf(prev), metaOf(entry)
	for _, owner := range before.OwnerReferences {
		if c.dependents[owner.UID].Delete(at).Len() == 0 {
			delete(c.dependents, owner.UID)
		}
		if waiting, found := c.foreground[owner.UID]; found {
			due.Insert(waiting)
		}
	}
	for _, owner := range after.OwnerReferences {
		if c.dependents[owner.UID] == nil {
			c.dependents[owner.UID] = sets.New[place]()
		}
		c.dependents[owner.UID].Insert(at)
	}
	if delete(c.foreground, before.UID); inForeground(after) {
		c.foreground[after.UID] = at
	}
	if entry != nil {
		due.Insert(at)
	} else if named := c.dependents[before.UID]; named != nil {
		c.gone.Insert(before.UID)
		due.Insert(named.UnsortedList()...)
	}
}

func inForeground(meta *metav1.ObjectMeta) bool {
	return meta.DeletionTimestamp != nil && slices.Contains(meta.Finalizers, metav1.FinalizerDeleteDependents)
}

func (c *collector) objects(row *registry.Resource) registry.Client[registry.Object] {
	return registry.ClientOf[registry.Object](c.Registry, row).Managing(manager)
}

// load returns the metadata at a place, which is empty if there is nothing that we may touch.
func (c *collector) load(at place) *metav1.ObjectMeta {
	if c.rows[at.collection] == nil {
		return metaOf(nil)
	}
	return metaOf(c.Registry.Store().Get(at.collection, at.key))
}

func (c *collector) examine(ctx context.Context, at place) error {
	switch meta := c.load(at); {
	case meta.DeletionTimestamp == nil:
		return c.judge(ctx, at, meta)
	case slices.Contains(meta.Finalizers, metav1.FinalizerOrphanDependents):
		for dependent := range c.dependents[meta.UID] {
			if err := c.editOwners(ctx, dependent, without(meta.UID)); err != nil {
				return err
			}
		}
		return dropFinalizer(ctx, c.objects(c.rows[at.collection]), meta, metav1.FinalizerOrphanDependents)
	case inForeground(meta):
		return c.deleteDependents(ctx, at, meta)
	}
	return nil
}

// deleteDependents lets go of an owner in the foreground once no dependent blocks it.
func (c *collector) deleteDependents(ctx context.Context, at place, owner *metav1.ObjectMeta) error {
	blocked := false
	for dependent := range c.dependents[owner.UID] {
		meta := c.load(dependent)
		blocked = blocked || slices.ContainsFunc(meta.OwnerReferences, func(ref metav1.OwnerReference) bool {
			return ref.UID == owner.UID && ptr.Deref(ref.BlockOwnerDeletion, false)
		})
		if meta.DeletionTimestamp == nil {
			if err := c.judge(ctx, dependent, meta); err != nil {
				return err
			}
		}
	}
	if blocked {
		return nil
	}
	return dropFinalizer(ctx, c.objects(c.rows[at.collection]), owner, metav1.FinalizerDeleteDependents)
}

// judge deletes an object that has owners and none that stays, and otherwise forgets the owners that do not.
func (c *collector) judge(ctx context.Context, at place, meta *metav1.ObjectMeta) error {
	var leaving []types.UID
	awaited := false
	for _, ref := range meta.OwnerReferences {
		owner, known := c.findOwner(ref, meta.Namespace)
		if !known {
			return nil // a new kind brings a whole round
		}
		if owner == nil || inForeground(owner) {
			leaving, awaited = append(leaving, ref.UID), awaited || owner != nil
		}
	}
	switch len(leaving) {
	case 0:
		return nil
	case len(meta.OwnerReferences):
	default:
		return c.editOwners(ctx, at, without(leaving...))
	}

	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &meta.UID, ResourceVersion: &meta.ResourceVersion}}
	switch {
	case awaited && c.dependents[meta.UID] != nil:
		options.PropagationPolicy = ptr.To(metav1.DeletePropagationForeground)
		if c.mayDeadlock(meta) {
			return c.editOwners(ctx, at, unblock)
		}
	case !slices.Contains(meta.Finalizers, metav1.FinalizerOrphanDependents) && !slices.Contains(meta.Finalizers, metav1.FinalizerDeleteDependents):
		options.PropagationPolicy = ptr.To(metav1.DeletePropagationBackground)
	}
	return raced(c.objects(c.rows[at.collection]).Delete(ctx, meta.Namespace, meta.Name, options))
}

// mayDeadlock reports whether an object blocks an owner while one of its own dependents waits in the foreground, as in a cycle.
func (c *collector) mayDeadlock(meta *metav1.ObjectMeta) bool {
	blocks := slices.ContainsFunc(meta.OwnerReferences, func(ref metav1.OwnerReference) bool { return ptr.Deref(ref.BlockOwnerDeletion, false) })
	return blocks && slices.ContainsFunc(c.dependents[meta.UID].UnsortedList(), func(at place) bool { return inForeground(c.load(at)) })
}

// findOwner returns nil if the owner is surely gone. known is false if that cannot be told.
func (c *collector) findOwner(ref metav1.OwnerReference, namespace string) (owner *metav1.ObjectMeta, known bool) {
	if c.gone.Has(ref.UID) {
		return nil, true
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	row := c.Registry.Version(kind.GroupVersion()).OfKind(kind.Kind)
	if row == nil || !row.Stored() || row.Namespaced && namespace == "" {
		return nil, false
	}
	if !row.Namespaced {
		namespace = ""
	}
	entry := c.objects(row).Entry(namespace, ref.Name)
	if meta := metaOf(entry); meta.UID == ref.UID {
		return meta, true
	}
	return nil, entry == nil || entry.Fault == ""
}

func (c *collector) editOwners(ctx context.Context, at place, edit func([]metav1.OwnerReference) []metav1.OwnerReference) error {
	meta := c.load(at)
	if meta.UID == "" {
		return nil
	}
	_, err := c.objects(c.rows[at.collection]).Update(ctx, meta.Namespace, meta.Name, func(obj registry.Object) error {
		obj.SetOwnerReferences(edit(obj.GetOwnerReferences()))
		return nil
	})
	return raced(err)
}

func without(uids ...types.UID) func([]metav1.OwnerReference) []metav1.OwnerReference {
	return func(refs []metav1.OwnerReference) []metav1.OwnerReference {
		return slices.DeleteFunc(refs, func(ref metav1.OwnerReference) bool { return slices.Contains(uids, ref.UID) })
	}
}

func unblock(refs []metav1.OwnerReference) []metav1.OwnerReference {
	for i := range refs {
		if refs[i].BlockOwnerDeletion != nil {
			refs[i].BlockOwnerDeletion = ptr.To(false)
		}
	}
	return refs
}
