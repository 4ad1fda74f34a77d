package lifecycle

import (
	"iter"
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
)

// An ownerGraph says which objects name which owners. It is kept up one write at a time,
// under the manager's lock, and has nodes only for objects that have owners or are finalizing.
// Nearly every Pod is in it, so its keys and values are small, and siblings share their node.
type ownerGraph struct {
	nodes      map[object]unique.Handle[node]
	dependents map[types.UID]map[object]bool
	// blockers counts, for each owner, the references to it that have blockOwnerDeletion.
	blockers counter[types.UID]
	// finalizing has the owners that wait for the collector.
	finalizing map[types.UID]object
	// deleted has the namespaces of the deleted owners that are still named. Their kind may have gone with them.
	deleted map[types.UID]string
}

// An object is a workqueue.Key in half the room.
type object struct {
	collection unique.Handle[string]
	key        string
}

func objectAt(key workqueue.Key) object {
	return object{unique.Make(key.Collection), strings.TrimPrefix(key.Namespace+"/"+key.Name, "/")}
}

func (o object) queueKey() workqueue.Key {
	slash := strings.IndexByte(o.key, '/')
	return workqueue.Key{Collection: o.collection.Value(), Namespace: o.key[:max(0, slash)], Name: o.key[slash+1:]}
}

// A node is what the collector needs to know of an object.
type node struct {
	owners edgeList
	// finalizer is the collector's, and uid the object's, if it is being deleted and has that finalizer.
	finalizer string
	uid       types.UID
}

// An edge is an owner reference.
type edge struct {
	apiVersion, kind, name string
	uid                    types.UID
	blocks                 bool
}

// An edgeList is an interned list, which unlike a slice can be compared. The zero value is empty.
type edgeList struct{ first unique.Handle[edgeLink] }

type edgeLink struct {
	edge
	rest edgeList
}

func (l edgeList) all() iter.Seq[edge] {
	return func(yield func(edge) bool) {
		for rest := l; rest != (edgeList{}); rest = rest.first.Value().rest {
			if !yield(rest.first.Value().edge) {
				return
			}
		}
	}
}

func newOwnerGraph() ownerGraph {
	return ownerGraph{
		nodes: map[object]unique.Handle[node]{}, dependents: map[types.UID]map[object]bool{}, blockers: counter[types.UID]{},
		finalizing: map[types.UID]object{}, deleted: map[types.UID]string{},
	}
}

// nodeOf returns the node of an object's stored bytes. It is zero for an object that the graph leaves out.
func nodeOf(stored []byte) (n node) {
	if !codec.HasOwners(stored) && !codec.HasDeletionTimestamp(stored) {
		return node{}
	}
	meta := decodeMeta(stored)
	n.finalizer = collectorFinalizer(meta)
	if n.finalizer != "" {
		n.uid = meta.UID
	}
	for _, ref := range meta.OwnerReferences {
		n.owners = edgeList{unique.Make(edgeLink{edge{ref.APIVersion, ref.Kind, ref.Name, ref.UID, blocks(ref)}, n.owners})}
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

// node returns an object's node, which is zero if it has none.
func (g *ownerGraph) node(at object) node {
	if handle, found := g.nodes[at]; found {
		return handle.Value()
	}
	return node{}
}

// set replaces an object's node, and reports whether that is a change.
// It calls due for each other object that may now need the collector.
func (g *ownerGraph) set(at object, n node, due func(workqueue.Key)) (changed bool) {
	old := g.node(at)
	if old == n {
		return false
	}
	g.unlink(at, old)
	if n != (node{}) {
		g.link(at, n)
	}
	for owner := range old.owners.all() {
		if g.dependents[owner.uid] == nil {
			delete(g.deleted, owner.uid)
		}
		waiting, found := g.finalizing[owner.uid]
		if found && g.released(owner.uid) {
			due(waiting.queueKey())
		}
	}
	if n.finalizer != "" && (n.finalizer != old.finalizer || n.uid != old.uid) {
		for dependent := range g.dependents[n.uid] {
			due(dependent.queueKey())
		}
	}
	return true
}

func (g *ownerGraph) link(at object, n node) {
	g.nodes[at] = unique.Make(n)
	for owner := range n.owners.all() {
		if g.dependents[owner.uid] == nil {
			g.dependents[owner.uid] = map[object]bool{}
		}
		g.dependents[owner.uid][at] = true
		if owner.blocks {
			g.blockers.add(owner.uid, +1)
		}
	}
	if n.finalizer != "" {
		g.finalizing[n.uid] = at
	}
}

func (g *ownerGraph) unlink(at object, n node) {
	delete(g.nodes, at)
	for owner := range n.owners.all() {
		delete(g.dependents[owner.uid], at)
		if len(g.dependents[owner.uid]) == 0 {
			delete(g.dependents, owner.uid)
		}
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
		due(dependent.queueKey())
	}
}

// finalizerOf returns the finalizer by which an owner waits for the collector, or "".
func (g *ownerGraph) finalizerOf(uid types.UID) string {
	at, found := g.finalizing[uid]
	if !found {
		return ""
	}
	return g.node(at).finalizer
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
		if g.node(dependent).finalizer == metav1.FinalizerDeleteDependents {
			return true
		}
	}
	return false
}
