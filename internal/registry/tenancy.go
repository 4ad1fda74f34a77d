package registry

import (
	"time"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Rights in a namespace go by its name, and so do old revisions. When a namespace is deleted and made again,
// its new tenant's rights would therefore reach the former tenant's objects for as long as the history holds them.
// So every read of an old revision asks HiddenPast first.
//
// Nothing is stored for this. The history of Namespaces shows when each was made or deleted. Resources lose
// history at different speeds, so that may be gone while a former tenant's writes are still there. A read that
// reaches such writes is then allowed only from the earliest revision at which the present namespace is known to have existed.

const namespacesCollection = "namespaces"

// A Boundary is the earliest revision that a namespace's present tenant may read, and its time.
type Boundary struct {
	Revision int64
	Time     time.Time
}

// HiddenPast reports whether a read from a revision would reach into a former namespace
// of the request's namespace's name, without the cluster-wide right that this needs.
func (reg *Registry) HiddenPast(req *resource.Request, from int64) (Boundary, bool) {
	collection, namespace := req.Resource.Storage.Collection, req.Namespace
	if collection == namespacesCollection {
		namespace = req.Name // a role in a namespace can grant the Namespace itself
	}
	if namespace == "" || req.MayReadClusterWide == nil {
		return Boundary{}, false
	}
	if reg.store.Of(collection) != reg.store.Of(namespacesCollection) {
		return reg.hiddenPastApart(req, namespace, from)
	}
	if current := reg.store.Get(namespacesCollection, namespace); current != nil && current.Revision <= from {
		return Boundary{}, false
	}
	past := reg.store.KeyHistory(namespacesCollection, namespace)
	boundary, deleted := boundaryOf(past.Events)
	if !reg.store.UnchangedBetween(collection, from, past.CompactRevision) {
		deleted = true // for all that is known
		if boundary.Revision == 0 {
			boundary = oldestKnown(past)
		}
	}
	if from >= boundary.Revision || req.MayReadClusterWide() {
		return Boundary{}, false
	}
	// With no deletion in the history, there was a former namespace only if objects outlived it.
	return boundary, deleted || reg.hadObjects(collection, namespace, from)
}

// hiddenPastApart is HiddenPast for a resource whose revisions are another etcd's than the Namespace's. It goes by the times of events.
func (reg *Registry) hiddenPastApart(req *resource.Request, namespace string, from int64) (Boundary, bool) {
	made, deleted := boundaryOf(reg.store.KeyHistory(namespacesCollection, namespace).Events)
	if !deleted || req.MayReadClusterWide() {
		return Boundary{}, false
	}
	boundary := Boundary{Time: made.Time}
	events, _, _ := reg.store.Changes(req.Resource.Storage.Collection, from) // without them, the read fails by itself
	for _, event := range events {
		if event.Time.After(made.Time) {
			break
		}
		boundary.Revision = event.Revision
	}
	return boundary, boundary.Revision > from
}

// boundaryOf returns the point before a Namespace's latest creation, or that of its deletion if it
// is gone, and whether it has ever been deleted. The boundary is zero if the events have neither.
func boundaryOf(events []*mvcc.Event) (boundary Boundary, deleted bool) {
	for _, event := range events {
		if event.Prev == nil {
			boundary = Boundary{event.Revision - 1, event.Time}
		} else if event.Entry == nil {
			boundary, deleted = Boundary{event.Revision, event.Time}, true
		}
	}
	return boundary, deleted
}

// oldestKnown returns the boundary of a Namespace that has been neither made nor deleted within its history.
func oldestKnown(past mvcc.KeyHistory) Boundary {
	if past.Base != nil {
		return Boundary{past.Base.Revision - 1, past.Since}
	}
	return Boundary{past.CompactRevision, past.Since}
}

func (reg *Registry) hadObjects(collection, namespace string, revision int64) bool {
	if revision == 0 {
		return false // to the store, 0 would mean the latest
	}
	page, err := reg.store.List(mvcc.Query{Collection: collection, Namespace: namespace}, mvcc.Window{Revision: revision, Limit: 1})
	return err != nil || len(page.Entries) > 0
}

// Cut returns a key's past as if the history began at the boundary.
func (b Boundary) Cut(past mvcc.KeyHistory) mvcc.KeyHistory {
	for len(past.Events) > 0 && past.Events[0].Revision <= b.Revision {
		past.Base, past.Events = past.Events[0].Entry, past.Events[1:]
	}
	past.CompactRevision, past.Since = b.Revision, b.Time
	return past
}

// VisibleHistory returns the retained revisions of the object that a request
// names, without those of a former namespace that are not the user's to see.
func (reg *Registry) VisibleHistory(req *resource.Request) mvcc.KeyHistory {
	collection := req.Resource.Storage.Collection
	// The boundary is found first: trimming can then only take away from what is shown.
	boundary, hidden := reg.HiddenPast(req, reg.store.CompactRevision(collection))
	past := reg.store.KeyHistory(collection, mvcc.Key(req.Namespace, req.Name))
	if hidden && past.CompactRevision < boundary.Revision {
		return boundary.Cut(past)
	}
	return past
}

// VisibleChanges is VisibleHistory for the writes after a revision to all objects that a list would return.
func (reg *Registry) VisibleChanges(req *resource.Request, after int64) mvcc.KeyHistory {
	collection := req.Resource.Storage.Collection
	after = max(after, reg.store.CompactRevision(collection))
	boundary, hidden := reg.HiddenPast(req, after)
	if hidden {
		after = max(after, boundary.Revision)
	}
	past := reg.store.NamespaceHistory(collection, req.Namespace, after)
	if hidden && past.CompactRevision < boundary.Revision {
		past.CompactRevision, past.Since = boundary.Revision, boundary.Time
	}
	return past
}
