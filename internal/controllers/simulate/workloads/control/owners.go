// Package control has what the controllers that own objects do alike: they adopt and release them, and create and delete Pods.
package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// Owners are the objects of a kind that controls what it selects. Each is queued when it, or anything that it may claim, is written.
type Owners[O index.Object] struct {
	*index.Index[O]
	Kind  schema.GroupVersionKind
	Queue *shared.Queue

	cluster   *shared.Cluster
	selectors *index.Selectors
}

// NewOwners starts to follow the objects in an index.
func NewOwners[O index.Object](c *shared.Cluster, x *index.Index[O], kind schema.GroupVersionKind,
	selectorOf func(O) *metav1.LabelSelector, sync workqueue.SyncFunc) *Owners[O] {
	o := &Owners[O]{Index: x, Kind: kind, Queue: c.NewQueue(strings.ToLower(kind.Kind), sync), cluster: c, selectors: index.NewSelectors(c)}
	x.OnChange(func(old, owner O) {
		var none O
		key := shared.KeyOf(cmp.Or(owner, old))
		if owner == none {
			o.selectors.Set(key, nil)
		} else if old == none || old.GetGeneration() != owner.GetGeneration() || old.GetUID() != owner.GetUID() {
			o.selectors.Set(key, index.Selector(selectorOf(owner)))
		}
		o.Queue.Add(key)
	})
	return o
}

// Reference returns what an Event about an owner refers to.
func (o *Owners[O]) Reference(owner metav1.Object) corev1.ObjectReference {
	return shared.Reference(o.Kind, owner)
}

// AsController returns the owner references of a new object that an owner controls.
func (o *Owners[O]) AsController(owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, o.Kind)}
}

// Of returns the owner that a reference in a namespace names, or nil. The caller has the manager's lock.
func (o *Owners[O]) Of(namespace string, ref metav1.OwnerReference) (none O) {
	if owner := o.Get(namespace, ref.Name); owner != none && owner.GetUID() == ref.UID {
		return owner
	}
	return none
}

// Dependents are the objects of one kind that Owners claim. D is their form in the index, and T their Go type.
type Dependents[O, D index.Object, T resource.Object] struct {
	*index.Index[D]
	Client client.Client[T]
	// Eligible, if set, is a further condition on what an owner controls.
	Eligible func(owner O, dependent D) bool
	// Adopted, if set, makes further changes to what is being adopted.
	Adopted func(T)

	owners *Owners[O]
}

// NewDependents has owners queued for the objects in an index.
func NewDependents[O, D index.Object, T resource.Object](owners *Owners[O], x *index.Index[D], objects client.Client[T]) *Dependents[O, D, T] {
	d := &Dependents[O, D, T]{Index: x, Client: objects, owners: owners}
	x.OnChange(func(old, dependent D) {
		var none D
		namespace, before, after := cmp.Or(dependent, old).GetNamespace(), index.Controller(old), index.Controller(dependent)
		if before.UID != after.UID && before.Kind == owners.Kind.Kind {
			owners.Queue.Add(workqueue.Key{Namespace: namespace, Name: before.Name})
		}
		if after.Kind == owners.Kind.Kind {
			owners.Queue.Add(workqueue.Key{Namespace: namespace, Name: after.Name})
		}
		if dependent != none && after.UID == "" {
			for key := range owners.selectors.Matching(dependent) {
				owners.Queue.Add(key)
			}
		}
	})
	return d
}

// Claim has an owner adopt the orphans that it selects, and release what it no longer does. One that is being deleted does neither.
func (d *Dependents[O, D, T]) Claim(ctx context.Context, key workqueue.Key) error {
	var owner, none O
	var selector labels.Selector
	var orphans, strays []D
	d.owners.cluster.Current(func() {
		if owner = d.owners.Get(key.Namespace, key.Name); owner != none && owner.GetDeletionTimestamp() == nil {
			selector = d.owners.selectors.Get(key)
			orphans, strays = d.Orphans(key.Namespace, selector), d.Strays(owner, selector)
		}
	})
	selects := func(obj T) bool { return selector.Matches(labels.Set(obj.GetLabels())) }
	isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() }
	var errs []error
	for _, orphan := range orphans {
		if orphan.GetDeletionTimestamp() != nil || d.Eligible != nil && !d.Eligible(owner, orphan) {
			continue
		}
		errs = append(errs, client.IgnoreLostRace(shared.Edit(ctx, d.Client, orphan, func(obj T) {
			if metav1.GetControllerOfNoCopy(obj) != nil || obj.GetDeletionTimestamp() != nil || !selects(obj) {
				return
			}
			obj.SetOwnerReferences(append(d.owners.AsController(owner), slices.DeleteFunc(obj.GetOwnerReferences(), isOwner)...))
			if d.Adopted != nil {
				d.Adopted(obj)
			}
		})))
	}
	for _, stray := range strays {
		errs = append(errs, client.IgnoreLostRace(shared.Edit(ctx, d.Client, stray, func(obj T) {
			if !selects(obj) {
				obj.SetOwnerReferences(slices.DeleteFunc(obj.GetOwnerReferences(), isOwner))
			}
		})))
	}
	return errors.Join(errs...)
}
