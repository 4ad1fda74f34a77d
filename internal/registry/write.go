package registry

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// MaxObjectBytes is the most that one stored object may take. It is etcd's
// default limit, so that whatever keelson stores can move to etcd.
const MaxObjectBytes = 1536 << 10

func errTooLarge() error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: "etcdserver: request is too large",
	}}
}

// rawShape is the Shape of an entry that a read would change, by defaulting or pruning it. Such bytes are never served as
// they are. They are stored as written because kube-apiserver stores them so, and that shows: a default that was
// never stored follows the schema, and the first write after it is stored even if it changes nothing.
const rawShape = "raw"

// encoded is an object as it is stored. The zero value stands for one that is not encoded yet.
type encoded struct {
	data []byte
	// raw says that a read would change the object.
	raw bool
}

// encode returns what to store for obj.
func encode(req *Request, obj Object) (encoded, error) {
	if !req.DryRun {
		obj.SetSelfLink("")
	}
	stored, err := req.Resource.Main().encode(req.Context, obj)
	// The limit is etcd's, which a dry run never reaches.
	if err != nil || len(stored.data) <= MaxObjectBytes || req.DryRun {
		return stored, err
	}
	if len(obj.GetManagedFields()) == 0 || req.Applying {
		return encoded{}, errTooLarge()
	}
	obj.SetManagedFields(nil)
	return encode(req, obj)
}

func (r *Resource) encode(ctx context.Context, obj Object) (stored encoded, err error) {
	if r.Dynamic != nil && r.Dynamic.Encode != nil {
		stored.data, stored.raw, err = r.Dynamic.Encode(ctx, obj)
		return stored, err
	}
	stored.raw = r.Rules.ChangesOnRead != nil && r.Rules.ChangesOnRead(obj)
	if !stored.raw {
		// kube-apiserver defaults what it reads from its store. Doing so here means that reads need not.
		r.Default(obj)
	}
	stored.data, err = r.Storage.Encoding.Encode(ctx, obj)
	return stored, err
}

// Encode returns the bytes and the header under which an object is stored. It may give obj its defaults.
func (r *Resource) Encode(ctx context.Context, obj Object) ([]byte, mvcc.Header, error) {
	stored, err := r.encode(ctx, obj)
	return stored.data, r.headerOf(obj, stored), err
}

func (r *Resource) headerOf(obj Object, stored encoded) mvcc.Header {
	if !stored.raw {
		return r.Header(obj)
	}
	if r.Dynamic == nil {
		// Selectors see the defaults.
		obj = obj.DeepCopyObject().(Object)
		r.Default(obj)
	}
	header := r.Header(obj)
	header.SchemaID = rawShape
	return header
}

// Header returns what selectors need to know of an object.
func (r *Resource) Header(obj Object) mvcc.Header {
	header := mvcc.Header{Labels: mvcc.LabelPairs(obj.GetLabels()), SchemaID: r.Storage.Encoding.SchemaID}
	pairs := make(mvcc.PairsBuilder, 0, 256)
	for _, field := range r.Rules.Fields {
		if field.Value == nil {
			continue
		}
		if value := field.Value(obj); value != "" {
			pairs.Add(field.Name, value)
		}
	}
	header.Fields = pairs.Pairs()
	return header
}

// newWrite returns the write that puts obj in the place of current, which may be nil.
func (reg *Registry) newWrite(req *Request, obj Object, stored encoded, current *mvcc.Entry) mvcc.Write {
	r := req.Resource.Main()
	write := mvcc.Write{
		Collection: r.Storage.Collection, Key: mvcc.Key(obj.GetNamespace(), obj.GetName()),
		Data: stored.data, OwnsData: true, Header: r.headerOf(obj, stored), Author: authorOf(req),
	}
	if current != nil {
		write.Expect = current.Revision
	}
	if r.Storage.TTL > 0 {
		write.Expires = reg.now().Add(r.Storage.TTL).UnixNano()
	}
	return write
}

// put stores obj in the place of current, which is nil for a new object. stored is obj's encoding, if it is known.
// It returns current itself if nothing changed and it is not stale, and mvcc.ErrConflict if it lost a race.
func (reg *Registry) put(req *Request, obj Object, stored encoded, current *mvcc.Entry) (_ *mvcc.Entry, err error) {
	if current == nil && !req.DryRun && req.Resource.Storage.Encoding.PlainProtobuf {
		// With a version of the right length, the store need not copy the bytes to stamp them.
		defer obj.SetResourceVersion(obj.GetResourceVersion())
		obj.SetResourceVersion(formatVersion(reg.store.Revision()))
	}
	if stored.data == nil {
		if stored, err = encode(req, obj); err != nil {
			return nil, err
		}
	}
	if current != nil && bytes.Equal(stored.data, current.Data) && (req.DryRun || !reg.store.Stale(req.Resource.Main().Storage.Collection, current)) {
		return current, nil
	}
	write := reg.newWrite(req, obj, stored, current)
	if req.DryRun {
		if current == nil && reg.store.Get(write.Collection, write.Key) != nil {
			return nil, mvcc.ErrConflict
		}
		return &mvcc.Entry{Key: write.Key, Data: stored.data, Header: write.Header}, nil
	}
	event, err := reg.commit(req, write)
	if err != nil {
		return nil, err
	}
	return event.Entry, nil
}

// remove deletes current and returns it as watchers see it, or mvcc.ErrConflict.
func (reg *Registry) remove(req *Request, current *mvcc.Entry, last Object) (*mvcc.Entry, error) {
	if req.DryRun {
		return current, nil
	}
	r := req.Resource.Main()
	event, err := reg.commit(req, mvcc.Write{
		Collection: r.Storage.Collection, Key: current.Key, Expect: current.Revision, Author: authorOf(req),
	})
	if err != nil {
		return nil, err
	}
	if r.Rules.Deletion.After != nil {
		r.Rules.Deletion.After(req, last)
	}
	return event.DeletedObject(), nil
}

func (reg *Registry) commit(req *Request, write mvcc.Write) (*mvcc.Event, error) {
	if err := req.Context.Err(); err != nil {
		return nil, err
	}
	events, err := reg.store.Commit(write)
	switch {
	case err == nil:
		return events[0], nil
	case errors.Is(err, mvcc.ErrConflict), errors.Is(err, mvcc.ErrUnavailable):
		return nil, err
	case errors.Is(err, codec.ErrNoMetadata):
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return nil, apierrors.NewInternalError(err)
}

func authorOf(req *Request) mvcc.Author {
	return mvcc.Author{User: req.User.GetName(), Verb: string(req.Verb)}
}

// current returns the entry that the request names, or nil.
func (reg *Registry) current(req *Request) *mvcc.Entry {
	return reg.store.Get(req.Resource.Storage.Collection, mvcc.Key(req.Namespace, req.Name))
}

func errNotFound(req *Request) error {
	return apierrors.NewNotFound(req.Resource.GroupResource(), req.Name)
}

func errConflict(req *Request, cause error) error {
	return apierrors.NewConflict(req.Resource.GroupResource(), req.Name, cause)
}
