package registry

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A Change is one write. Prev is nil if it was a create, and Entry if it was a delete.
type Change struct {
	Collection  string
	Prev, Entry *resource.Entry
}

// Latest returns the object as the write left it, or as it last was if it has been deleted.
func (c Change) Latest() *resource.Entry {
	if c.Entry != nil {
		return c.Entry
	}
	return c.Prev
}

// A Feed reads the writes to all resources, in the order of their revisions. It is not safe for concurrent use.
type Feed struct {
	store *mvcc.Store
	// revisions has one for each part of the store. It is nil before the first read.
	revisions []int64
	reloads   int64
}

// NewFeed returns a feed, which does nothing until it is read.
func (reg *Registry) NewFeed() *Feed { return &Feed{store: reg.store} }

// Read passes handle the writes since the last read. At first, and if the history no
// longer has them all, it calls reset and then passes each object as if it had just been created.
func (f *Feed) Read(reset func(), handle func(Change)) {
	reloads := f.store.Reloads()
	if f.revisions != nil && f.reloads == reloads && f.readEvents(handle) {
		return
	}
	reset()
	f.revisions, f.reloads = nil, reloads
	for _, part := range f.store.Parts() {
		entries, revision := part.All()
		for collection, entry := range entries {
			handle(Change{Collection: collection, Entry: entry})
		}
		f.revisions = append(f.revisions, revision)
	}
}

func (f *Feed) readEvents(handle func(Change)) bool {
	for i, part := range f.store.Parts() {
		if f.revisions[i] == part.Revision() {
			continue
		}
		events, revision, complete := part.Since(f.revisions[i])
		if !complete {
			return false
		}
		for _, event := range events {
			handle(Change{Collection: event.Collection, Prev: event.Prev, Entry: event.Entry})
		}
		f.revisions[i] = revision
	}
	return true
}

// Revision returns the revision up to which the feed has been read. It leaves out resources that another etcd holds.
func (f *Feed) Revision() int64 {
	if f.revisions == nil {
		return 0
	}
	return f.revisions[0]
}

// NotifyApart calls notify, until ctx ends, after writes to the resources that another etcd holds, of which Advanced does not tell.
func (f *Feed) NotifyApart(ctx context.Context, notify func()) {
	for _, part := range f.store.Parts()[1:] {
		go func() {
			for ctx.Err() == nil {
				advanced := part.Advanced(part.Revision())
				notify()
				select {
				case <-advanced:
				case <-ctx.Done():
				}
			}
		}()
	}
}

// ResourceIn returns a served resource whose objects are in a collection, or nil.
// It prefers a version that needs no conversion.
func (reg *Registry) ResourceIn(collection string) *resource.Resource {
	if r := resourceIn(collection, reg.builtIn.Groups...); r != nil {
		return r
	}
	// A custom resource's collection is its group and its plural.
	name, _, _ := strings.Cut(collection, "/")
	group := reg.Group(name)
	if group == nil {
		return nil
	}
	return resourceIn(collection, group)
}

func resourceIn(collection string, groups ...*resource.Group) (found *resource.Resource) {
	for _, group := range groups {
		for _, version := range group.Versions {
			for _, r := range version.Resources {
				if r.Storage.Collection != collection {
					continue
				}
				if !r.Storage.Encoding.Converts {
					return r
				}
				if found == nil {
					found = r
				}
			}
		}
	}
	return found
}

// ResourceOfOwner returns the served resource that an owner reference names, or nil.
// As with client-go's REST mapper, the kind may be in lower case.
func (reg *Registry) ResourceOfOwner(kind schema.GroupVersionKind) *resource.Resource {
	version := reg.Version(kind.GroupVersion())
	if version == nil {
		return nil
	}
	if r := version.OfKind(kind.Kind); r != nil {
		return r
	}
	for _, r := range version.Resources {
		if strings.ToLower(r.Kind) == kind.Kind {
			return r
		}
	}
	return nil
}
