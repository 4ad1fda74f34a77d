package registry

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

// MaxObjectBytes is the most that one object may take in keelson's own stores. It is
// etcd's default limit, so that whatever they hold can move to etcd. etcd judges for itself.
const MaxObjectBytes = 1536 << 10

func errTooLarge() error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: mvcc.ErrTooLarge.Error(),
	}}
}

// encoded is an object as it is stored. The zero value stands for one that is not encoded yet.
type encoded struct {
	data []byte
	// raw says that a read would change the object.
	raw bool
}

// encode returns what to store for obj.
func encode(req *resource.Request, obj resource.Object) (encoded, error) {
	if !req.DryRun {
		obj.SetSelfLink("")
	}
	data, raw, err := req.Resource.Main().EncodeForStorage(req.Context, obj)
	return encoded{data, raw}, err
}

// newWrite returns the write that puts obj in the place of current, which may be nil.
func (reg *Registry) newWrite(req *resource.Request, obj resource.Object, stored encoded, current *mvcc.Entry) mvcc.Write {
	r := req.Resource.Main()
	key := mvcc.Key(obj.GetNamespace(), obj.GetName())
	if obj.GetNamespace() == "" {
		key = strings.Clone(key) // a decoded name shares its memory with other strings
	}
	write := mvcc.Write{
		Collection: r.Storage.Collection, Key: key,
		Data: stored.data, OwnsData: true, Header: r.StoredHeader(obj, stored.raw), Author: authorOf(req),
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
func (reg *Registry) put(req *resource.Request, obj resource.Object, stored encoded, current *mvcc.Entry) (_ *mvcc.Entry, err error) {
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
	if current != nil && bytes.Equal(stored.data, current.Data()) && (req.DryRun || !reg.store.Stale(req.Resource.Main().Storage.Collection, current)) {
		return current, nil
	}
	write := reg.newWrite(req, obj, stored, current)
	if req.DryRun {
		if current == nil && reg.store.Get(write.Collection, write.Key) != nil {
			return nil, mvcc.ErrConflict
		}
		return &mvcc.Entry{Key: write.Key, Body: packed.Plain(stored.data), Header: write.Header}, nil
	}
	event, err := reg.commit(req, write)
	switch {
	case err == nil:
		return event.Entry, nil
	case !errors.Is(err, mvcc.ErrTooLarge):
		return nil, err
	case len(obj.GetManagedFields()) == 0 || req.Applying:
		return nil, errTooLarge()
	}
	obj.SetManagedFields(nil)
	return reg.put(req, obj, encoded{}, current)
}

// remove deletes current and returns it as watchers see it, or mvcc.ErrConflict.
func (reg *Registry) remove(req *resource.Request, current *mvcc.Entry, last resource.Object) (*mvcc.Entry, error) {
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

func (reg *Registry) commit(req *resource.Request, write mvcc.Write) (*mvcc.Event, error) {
	if err := req.Context.Err(); err != nil {
		return nil, err
	}
	if len(write.Data) > MaxObjectBytes && !reg.store.Shared() {
		return nil, mvcc.ErrTooLarge
	}
	events, err := reg.store.CommitContext(req.Context, write)
	switch {
	case err == nil:
		if written, wanted := req.Context.Value(onWriteKey{}).(func(collection, name string)); wanted {
			written(write.Collection, write.Key[strings.IndexByte(write.Key, '/')+1:])
		}
		return events[0], nil
	case errors.Is(err, mvcc.ErrConflict), errors.Is(err, mvcc.ErrTooLarge):
		return nil, err
	case errors.Is(err, mvcc.ErrUnavailable), errors.Is(err, context.DeadlineExceeded):
		return nil, unansweredError{err}
	case errors.Is(err, codec.ErrNoMetadata):
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return nil, apierrors.NewInternalError(err)
}

type onWriteKey struct{}

// OnWrite returns a context whose requests call written after each change that they make to the store.
func OnWrite(ctx context.Context, written func(collection, name string)) context.Context {
	return context.WithValue(ctx, onWriteKey{}, written)
}

// An unansweredError is the error of a write that the store was given, and may still make.
type unansweredError struct{ error }

func (e unansweredError) Unwrap() error { return e.error }

// outcomeOf returns what became of a write that ended with an entry or an error.
func outcomeOf(req *resource.Request, entry *mvcc.Entry, err error) resource.Outcome {
	if _, unanswered := errors.AsType[unansweredError](err); unanswered {
		return resource.MaybeStored
	}
	if entry == nil || req.DryRun {
		return resource.NotStored
	}
	return resource.Stored
}

func authorOf(req *resource.Request) mvcc.Author {
	return mvcc.Author{User: req.User.GetName(), Verb: string(req.Verb)}
}

// current returns the entry that the request names, or nil.
func (reg *Registry) current(req *resource.Request) *mvcc.Entry {
	return reg.store.Get(req.Resource.Storage.Collection, mvcc.Key(req.Namespace, req.Name))
}

func errNotFound(req *resource.Request) error {
	return apierrors.NewNotFound(req.Resource.GroupResource(), req.Name)
}

func errConflict(req *resource.Request, cause error) error {
	return apierrors.NewConflict(req.Resource.GroupResource(), req.Name, cause)
}
