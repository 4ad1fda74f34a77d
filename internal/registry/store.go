package registry

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Revision returns the revision of the latest write.
func (reg *Registry) Revision() int64 { return reg.store.Revision() }

// RevisionOf is Revision for a resource that another etcd may hold.
func (reg *Registry) RevisionOf(r *resource.Resource) int64 { return reg.storeOf(r).Revision() }

func (reg *Registry) storeOf(r *resource.Resource) *mvcc.Store {
	return reg.store.Of(r.Main().Storage.Collection)
}

// Advanced returns a channel that is closed once there is a write after a revision.
func (reg *Registry) Advanced(past int64) <-chan struct{} { return reg.store.Advanced(past) }

// Barrier returns once reads see every write that any server on the same store had completed when it was called.
func (reg *Registry) Barrier(ctx context.Context) error {
	for _, part := range reg.store.Parts() {
		if err := part.Barrier(ctx); err != nil {
			return err
		}
	}
	return nil
}

// BarrierFor is Barrier for the requests of one resource, which no other resource's etcd holds up.
func (reg *Registry) BarrierFor(ctx context.Context, r *resource.Resource) error {
	part := reg.storeOf(r)
	if part != reg.store {
		reg.store.TryBarrier(ctx) // for its namespace, and admission
	}
	return part.Barrier(ctx)
}

// TryBarrier is Barrier for what must work while etcd is away.
func (reg *Registry) TryBarrier(ctx context.Context) { reg.store.TryBarrier(ctx) }

// IsReplica reports whether other servers may write to the store too.
func (reg *Registry) IsReplica() bool { return reg.store.Shared() }

// StoreErr implements resource.Registry.
func (reg *Registry) StoreErr() error { return reg.store.Err() }

// Lookup implements resource.Registry.
func (reg *Registry) Lookup(r *resource.Resource, namespace, name string) *resource.Entry {
	return reg.store.Get(r.Storage.Collection, mvcc.Key(namespace, name))
}

// Select implements resource.Registry.
func (reg *Registry) Select(selection resource.Selection) []*resource.Entry {
	page, _ := reg.store.List(selectionQuery(selection), mvcc.Window{}) // the latest revision is never compacted
	return page.Entries
}

func selectionQuery(s resource.Selection) mvcc.Query {
	query := mvcc.Query{Collection: s.Resource.Storage.Collection, Namespace: s.Namespace, Labels: s.Labels, Fields: s.Fields}
	if s.Name != "" {
		query.Fields = fields.OneTermEqualSelector(mvcc.NameField, s.Name)
	}
	if s.Name != "" && s.Fields != nil {
		query.Fields = fields.AndSelectors(query.Fields, s.Fields)
	}
	return query
}

// Count implements resource.Registry.
func (reg *Registry) Count(r *resource.Resource) int { return reg.store.Count(r.Storage.Collection) }

// CacheEncoding keeps an entry in another format than the stored one, for all who read it. It keeps data.
func (reg *Registry) CacheEncoding(entry *resource.Entry, format string, data []byte) {
	reg.store.CacheEncoding(entry, format, data)
}

// Retention returns the bounds of the history.
func (reg *Registry) Retention() (age time.Duration, bytes int) { return reg.store.Retention() }

// PutRecord implements resource.Registry.
func (reg *Registry) PutRecord(record resource.Record) error {
	write := mvcc.Write{Collection: record.Resource.Storage.Collection, Key: record.Key}
	current := reg.store.Get(write.Collection, write.Key)
	if current == nil && record.Object == nil || current != nil && record.OnlyIfAbsent {
		return nil
	}
	if current != nil {
		write.Expect = current.Revision
	}
	if record.Object != nil {
		var err error
		if write.Data, err = record.Resource.Storage.Encoding.Encode(context.Background(), record.Object); err != nil {
			return err
		}
		if record.TTL > 0 {
			write.Expires = reg.now().Add(record.TTL).UnixNano()
		}
	}
	if _, err := reg.store.Commit(write); !errors.Is(err, mvcc.ErrConflict) {
		return err
	}
	return nil
}
