// Package index keeps what the workload controllers know of objects, filed by owner and by label.
//
// The manager's lock guards all of it, so it is read in handlers and within Current. The objects
// are shared and never changed, so a sync function may keep those that it has taken out.
package index

import (
	"iter"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/resource"
)

// An Object is a pointer to a decoded object, or to a summary of one.
type Object interface {
	comparable
	metav1.Object
}

// An Index has the objects of one kind, under keys that have no collection.
type Index[T Object] struct {
	objects  map[workqueue.Key]T
	families map[parent]*family[T]
	// labelled has all objects, and orphans those that no owner controls.
	labelled, orphans labelIndex
	handlers          []func(old, obj T)
}

// A parent has a namespace, since a reference to an owner in another one means nothing.
type parent struct {
	namespace string
	uid       types.UID
}

// A family is what one owner controls.
type family[T Object] struct {
	members map[string]T
	// selector is known to match all members but those that are unchecked.
	selector  string
	unchecked sets.Set[string]
}

func newIndex[T Object](c *shared.Cluster) *Index[T] {
	x := &Index[T]{}
	c.OnReset(func() {
		x.objects, x.families, x.labelled, x.orphans = map[workqueue.Key]T{}, map[parent]*family[T]{}, labelIndex{}, labelIndex{}
	})
	return x
}

// Of returns an index of a built-in kind's whole objects.
func Of[T interface {
	comparable
	resource.Object
}](c *shared.Cluster) *Index[T] {
	x := newIndex[T](c)
	shared.WatchObjects(c, x.set)
	return x
}

// OnChange has a handler told of each write, once the index has it. old is nil for a new object, and obj for one that is gone.
func (x *Index[T]) OnChange(handler func(old, obj T)) { x.handlers = append(x.handlers, handler) }

// Controller returns the reference to the owner that controls an object. It is empty if there is no owner, or no object.
func Controller[T Object](obj T) metav1.OwnerReference {
	var none T
	if obj == none {
		return metav1.OwnerReference{}
	}
	return ptr.Deref(metav1.GetControllerOfNoCopy(obj), metav1.OwnerReference{})
}

func (x *Index[T]) set(key workqueue.Key, obj T) {
	key.Collection = ""
	var none T
	old := x.objects[key]
	if old == none && obj == none {
		return
	}
	moved := old == none || obj == none || Controller(old).UID != Controller(obj).UID || !maps.Equal(old.GetLabels(), obj.GetLabels())
	if moved && old != none {
		x.remove(key, old)
	}
	if moved && obj != none {
		x.file(key, obj)
	}
	if obj != none {
		x.objects[key] = obj
		if f := x.families[parent{key.Namespace, Controller(obj).UID}]; f != nil {
			f.members[key.Name] = obj
		}
	}
	for _, handler := range x.handlers {
		handler(old, obj)
	}
}

func (x *Index[T]) file(key workqueue.Key, obj T) {
	x.labelled.insert(obj)
	p := parent{key.Namespace, Controller(obj).UID}
	if p.uid == "" {
		x.orphans.insert(obj)
		return
	}
	if x.families[p] == nil {
		x.families[p] = &family[T]{members: map[string]T{}}
	}
	f := x.families[p]
	if f.unchecked == nil {
		f.unchecked = sets.New[string]()
	}
	f.unchecked.Insert(key.Name)
}

func (x *Index[T]) remove(key workqueue.Key, old T) {
	delete(x.objects, key)
	x.labelled.delete(old)
	p := parent{key.Namespace, Controller(old).UID}
	if p.uid == "" {
		x.orphans.delete(old)
		return
	}
	f := x.families[p]
	delete(f.members, key.Name)
	delete(f.unchecked, key.Name)
	if len(f.members) == 0 {
		delete(x.families, p)
	}
}

// Get returns an object, or nil.
func (x *Index[T]) Get(namespace, name string) T {
	return x.objects[workqueue.Key{Namespace: namespace, Name: name}]
}

// All yields every object, in no order.
func (x *Index[T]) All() iter.Seq[T] { return maps.Values(x.objects) }

// ControlledBy returns an owner's objects by name. The map is the index's own.
func (x *Index[T]) ControlledBy(owner metav1.Object) map[string]T {
	if f := x.families[parent{owner.GetNamespace(), owner.GetUID()}]; f != nil {
		return f.members
	}
	return nil
}

// List returns an owner's objects, in no order, in a slice that the caller owns.
func (x *Index[T]) List(owner metav1.Object) []T {
	members := x.ControlledBy(owner)
	return slices.AppendSeq(make([]T, 0, len(members)), maps.Values(members))
}

// Strays returns the objects that an owner controls, but no longer selects. It looks only at those whose labels have changed.
func (x *Index[T]) Strays(owner metav1.Object, selector labels.Selector) (strays []T) {
	f := x.families[parent{owner.GetNamespace(), owner.GetUID()}]
	if f == nil {
		return nil
	}
	unchecked := f.unchecked
	if text := selector.String(); text != f.selector {
		f.selector, unchecked = text, sets.KeySet(f.members)
	}
	f.unchecked = nil
	for name := range unchecked {
		if obj := f.members[name]; !selector.Matches(labels.Set(obj.GetLabels())) {
			strays = append(strays, obj)
		}
	}
	if len(strays) > 0 {
		f.unchecked = unchecked
	}
	return strays
}

// Select returns the objects of a namespace that a selector matches, in no order.
func (x *Index[T]) Select(namespace string, selector labels.Selector) []T {
	return x.selectIn(x.labelled, namespace, selector)
}

// Orphans is Select among the objects that no owner controls.
func (x *Index[T]) Orphans(namespace string, selector labels.Selector) []T {
	return x.selectIn(x.orphans, namespace, selector)
}

func (x *Index[T]) selectIn(among labelIndex, namespace string, selector labels.Selector) (selected []T) {
	for name := range among[among.rarest(namespace, selector)] {
		if obj := x.Get(namespace, name); selector.Matches(labels.Set(obj.GetLabels())) {
			selected = append(selected, obj)
		}
	}
	return selected
}

// A Counter keeps no count that is zero, so its size follows its content.
type Counter[K comparable] map[K]int32

// Add changes a count.
func (c Counter[K]) Add(key K, delta int32) {
	c[key] += delta
	if c[key] == 0 {
		delete(c, key)
	}
}
