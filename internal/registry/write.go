package registry

import (
	"bytes"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/codec"
	"github.com/keelson/keelson/internal/store"
)

// MaxObjectBytes is the most that one stored object may take. It is etcd's
// default limit, so that whatever keelson stores can move to etcd.
const MaxObjectBytes = 1536 << 10

func errTooLarge() error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: "etcdserver: request is too large",
	}}
}

// encode returns the bytes to store for obj.
func encode(req *Request, obj Object) ([]byte, error) {
	r := req.Resource.Main()
	if !req.DryRun {
		obj.SetSelfLink("")
	}
	if r.Dynamic == nil {
		// The reference defaults what it reads from its store. Doing so here means that reads need not.
		r.Default(obj)
	}
	data, err := r.Storage.Encoding.Encode(req.Context, obj)
	if err != nil || len(data) <= MaxObjectBytes {
		return data, err
	}
	if len(obj.GetManagedFields()) == 0 || req.applying {
		return nil, errTooLarge()
	}
	obj.SetManagedFields(nil)
	return encode(req, obj)
}

// Header returns what selectors need to know of an object.
func (r *Resource) Header(obj Object) store.Header {
	header := store.Header{Labels: store.LabelPairs(obj.GetLabels()), Shape: r.Storage.Encoding.Shape}
	pairs := make(store.PairsBuilder, 0, 256)
	for _, field := range r.rules.Fields {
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

// newWrite returns the write that puts obj, encoded as data, in the place of current, which may be nil.
func (g *Registry) newWrite(req *Request, obj Object, data []byte, current *store.Entry) store.Write {
	r := req.Resource.Main()
	write := store.Write{
		Collection: r.Storage.Collection, Key: store.Key(obj.GetNamespace(), obj.GetName()),
		Data: data, Surrendered: true, Header: r.Header(obj), Author: req.author(),
	}
	if current != nil {
		write.Expect = current.Revision
	}
	if r.Storage.TTL > 0 {
		write.Expires = g.now().Add(r.Storage.TTL).UnixNano()
	}
	return write
}

// put stores obj in the place of current, which is nil for a new object. data is obj's bytes, if they are known.
// It returns current itself if nothing changed and it is not stale, and store.ErrConflict if it lost a race.
func (g *Registry) put(req *Request, obj Object, data []byte, current *store.Entry) (_ *store.Entry, err error) {
	if current == nil && !req.DryRun && req.Resource.Storage.Encoding.Bare {
		// With a version of the right length, the store need not copy the bytes to stamp them.
		defer obj.SetResourceVersion(obj.GetResourceVersion())
		obj.SetResourceVersion(formatVersion(g.store.Revision()))
	}
	if data == nil {
		if data, err = encode(req, obj); err != nil {
			return nil, err
		}
	}
	if current != nil && bytes.Equal(data, current.Data) && (req.DryRun || !g.store.Stale(req.Resource.Main().Storage.Collection, current)) {
		return current, nil
	}
	write := g.newWrite(req, obj, data, current)
	if req.DryRun {
		if current == nil && g.store.Get(write.Collection, write.Key) != nil {
			return nil, store.ErrConflict
		}
		return &store.Entry{Key: write.Key, Data: data, Header: write.Header}, nil
	}
	event, err := g.commit(req, write)
	if err != nil {
		return nil, err
	}
	return event.Entry, nil
}

// remove deletes current and returns it as watchers see it, or store.ErrConflict.
func (g *Registry) remove(req *Request, current *store.Entry, last Object) (*store.Entry, error) {
	if req.DryRun {
		return current, nil
	}
	r := req.Resource.Main()
	event, err := g.commit(req, store.Write{
		Collection: r.Storage.Collection, Key: current.Key, Expect: current.Revision, Author: req.author(),
	})
	if err != nil {
		return nil, err
	}
	if r.rules.Deletion.After != nil {
		r.rules.Deletion.After(req, last)
	}
	return event.Departed(), nil
}

func (g *Registry) commit(req *Request, write store.Write) (*store.Event, error) {
	if err := req.Context.Err(); err != nil {
		return nil, err
	}
	events, err := g.store.Commit(write)
	switch {
	case err == nil:
		return events[0], nil
	case errors.Is(err, store.ErrConflict), errors.Is(err, store.ErrUnavailable):
		return nil, err
	case errors.Is(err, codec.ErrNoMetadata):
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return nil, apierrors.NewInternalError(err)
}

func (req *Request) author() store.Author {
	return store.Author{User: req.User.GetName(), Verb: string(req.Verb)}
}

// current returns the entry that the request names, or nil.
func (g *Registry) current(req *Request) *store.Entry {
	return g.store.Get(req.Resource.Storage.Collection, store.Key(req.Namespace, req.Name))
}

func (req *Request) notFound() error {
	return apierrors.NewNotFound(req.Resource.GroupResource(), req.Name)
}

func (req *Request) conflict(cause error) error {
	return apierrors.NewConflict(req.Resource.GroupResource(), req.Name, cause)
}
