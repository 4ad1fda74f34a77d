package lifecycle

import (
	"slices"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
)

// An ownerGraph says which objects name which owners. It is kept up one write at a time,
// under the manager's lock, and has nodes only for objects that have owners or are finalizing.
type ownerGraph struct {
	nodes      map[workqueue.Key]node
	dependents workqueue.Index[types.UID]
	// blockers counts, for each owner, the references to it that have blockOwnerDeletion.
	blockers counter[types.UID]
	// finalizing has the owners that wait for the collector.
	finalizing map[types.UID]workqueue.Key
	// deleted has the namespaces of the deleted owners that are still named. Their kind may have gone with them.
	deleted map[types.UID]string
}

// A node is what the collector needs to know of an object.
type node struct {
	// owners are interned, since siblings have the same.
	owners []unique.Handle[edge]
	// finalizer is the collector's, and uid the object's, if it is being deleted and has that finalizer.
	finalizer string
	uid       types.UID
}

func (n node) empty() bool { return len(n.owners) == 0 && n.finalizer == "" }

// An edge is an owner reference.
type edge struct {
	apiVersion, kind, name string
	uid                    types.UID
	blocks                 bool
}

func newOwnerGraph() ownerGraph {
	return ownerGraph{
		nodes: map[workqueue.Key]node{}, dependents: workqueue.Index[types.UID]{}, blockers: counter[types.UID]{},
		finalizing: map[types.UID]workqueue.Key{}, deleted: map[types.UID]string{},
	}
}

// nodeOf returns the zero node for an object that the graph leaves out, or for none.
func nodeOf(entry *resource.Entry) node {
	if entry == nil || !codec.HasOwners(entry.Data) && !deleting(entry) {
		return node{}
	}
	meta := metaOf(entry)
	n := node{finalizer: collectorFinalizer(meta)}
	if n.finalizer != "" {
		n.uid = meta.UID
	}
	for _, ref := range meta.OwnerReferences {
		n.owners = append(n.owners, unique.Make(edge{ref.APIVersion, ref.Kind, ref.Name, ref.UID, blocks(ref)}))
	}
	return n
}

// collectorFinalizer returns the finalizer by which a deleted object waits for the collector, or "".
func collectorFinalizer(meta *metav1.ObjectMeta) string {
	switch {
	case meta.DeletionTimestamp == nil:
		return ""
	case slices.Contains(meta.Finalizers, metav1.FinalizerOrphanDependents):
		return metav1.FinalizerOrphanDependents
	case slices.Contains(meta.Finalizers, metav1.FinalizerDeleteDependents):
		return metav1.FinalizerDeleteDependents
	}
	return ""
}

// set replaces an object's node, and calls due for each object that may now need the collector.
func (g *ownerGraph) set(key workqueue.Key, n node, due func(workqueue.Key)) {
	old := g.nodes[key]
	if old.uid == n.uid && old.finalizer == n.finalizer && slices.Equal(old.owners, n.owners) {
		return
	}
	g.unlink(key, old)
	if !n.empty() {
		g.link(key, n)
		due(key)
	}
	for _, handle := range old.owners {
		owner := handle.Value()
		if g.dependents[owner.uid] == nil {
			delete(g.deleted, owner.uid)
		}
		at, found := g.finalizing[owner.uid]
		if found && g.released(owner.uid) {
			due(at)
		}
	}
	if n.finalizer != "" && (n.finalizer != old.finalizer || n.uid != old.uid) {
		for dependent := range g.dependents[n.uid] {
			due(dependent)
		}
	}
}

func (g *ownerGraph) link(key workqueue.Key, n node) {
	g.nodes[key] = n
	for _, handle := range n.owners {
		owner := handle.Value()
		g.dependents.Insert(owner.uid, key)
		if owner.blocks {
			g.blockers.add(owner.uid, +1)
		}
	}
	if n.finalizer != "" {
		g.finalizing[n.uid] = key
	}
}

func (g *ownerGraph) unlink(key workqueue.Key, n node) {
	delete(g.nodes, key)
	for _, handle := range n.owners {
		owner := handle.Value()
		g.dependents.Delete(owner.uid, key)
		if owner.blocks {
			g.blockers.add(owner.uid, -1)
		}
	}
	delete(g.finalizing, n.uid)
}

// noteDeleted calls due for the dependents of an object that has just gone.
func (g *ownerGraph) noteDeleted(last *resource.Entry, due func(workqueue.Key)) {
	if len(g.dependents) == 0 {
		return
	}
	uid := metaOf(last).UID
	for dependent := range g.dependents[uid] {
		g.deleted[uid] = last.Namespace()
		due(dependent)
	}
}

// finalizerOf returns the finalizer by which an owner waits for the collector, or "".
func (g *ownerGraph) finalizerOf(uid types.UID) string {
	key, found := g.finalizing[uid]
	if !found {
		return ""
	}
	return g.nodes[key].finalizer
}

// released reports whether a finalizing owner has no more dependents to wait for.
func (g *ownerGraph) released(uid types.UID) bool {
	if g.finalizerOf(uid) == metav1.FinalizerOrphanDependents {
		return g.dependents[uid] == nil
	}
	return g.blockers[uid] == 0
}

// hasWaitingDependent reports whether one of an object's dependents is being deleted in the foreground.
func (g *ownerGraph) hasWaitingDependent(uid types.UID) bool {
	for dependent := range g.dependents[uid] {
		if g.nodes[dependent].finalizer == metav1.FinalizerDeleteDependents {
			return true
		}
	}
	return false
}
