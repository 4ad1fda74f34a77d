package resource

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// An Entry is one revision of one object, as it is stored. It never changes.
type Entry = mvcc.Entry

// A Result is the response of a verb: stored bytes where there are some, and otherwise an object.
type Result struct {
	// Entry has no Revision unless it has been in the store.
	Entry  *Entry
	Object runtime.Object
	// Created and Deleted say that the object came to be, or is gone.
	Created, Deleted bool
}

// Verbatim reports whether an entry's bytes are what the resource serves.
func (r *Resource) Verbatim(entry *Entry) bool {
	return !r.Storage.Encoding.Converts && entry.Unreadable == "" && entry.SchemaID == r.Storage.Encoding.SchemaID
}

// Objects decodes entries of the resource. The caller owns the objects.
func (r *Resource) Objects(ctx context.Context, entries ...*Entry) ([]Object, error) {
	objects, err := r.decodeEntries(ctx, entries...)
	if decorate := r.Rules.Decorate; decorate != nil {
		for _, obj := range objects {
			decorate(obj)
		}
	}
	return objects, err
}

// Object decodes one entry of the resource. The caller owns the object.
func (r *Resource) Object(ctx context.Context, entry *Entry) (Object, error) {
	objects, err := r.Objects(ctx, entry)
	if err != nil {
		return nil, err
	}
	return objects[0], nil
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

// Undecorated returns an entry's object as an update finds it.
func (r *Resource) Undecorated(ctx context.Context, entry *Entry) (Object, error) {
	if r.Storage.Encoding.PlainProtobuf && r.Verbatim(entry) {
		obj := r.Main().New()
		if codec.UnmarshalFast(entry.Data(), obj) {
			return obj, nil
		}
	}
	objects, err := r.decodeEntries(ctx, entry)
	if err != nil {
		return nil, err
	}
	return objects[0], nil
}

func (r *Resource) decodeEntries(ctx context.Context, entries ...*Entry) ([]Object, error) {
	stored := make([][]byte, len(entries))
	for i, entry := range entries {
		if entry.Unreadable != "" {
			return nil, apierrors.NewInternalError(errors.New(entry.Unreadable))
		}
		stored[i] = entry.Data()
	}
	objects, err := r.Storage.Encoding.Decode(ctx, stored)
	if err != nil {
		return nil, err
	}
	for i, obj := range objects {
		obj.GetObjectKind().SetGroupVersionKind(r.Main().Body)
		if entries[i].SchemaID == RawSchemaID && r.dynamic == nil {
			r.Main().Default(obj)
		}
	}
	return objects, nil
}

// RawSchemaID is the SchemaID of an entry that a read would change, by defaulting or pruning it. Such bytes are never served as
// they are. They are stored as written because kube-apiserver stores them so, and that shows: a default that was
// never stored follows the schema, and the first write after it is stored even if it changes nothing.
const RawSchemaID = "raw"

// EncodeForStorage returns the bytes to store for an object, and whether
// they are raw: see RawSchemaID. It may give obj its defaults.
func (r *Resource) EncodeForStorage(ctx context.Context, obj Object) (data []byte, raw bool, err error) {
	if r.dynamic != nil && r.dynamic.Encode != nil {
		return r.dynamic.Encode(ctx, obj)
	}
	raw = r.Rules.ChangesOnRead != nil && r.Rules.ChangesOnRead(obj)
	if !raw {
		// kube-apiserver defaults what it reads from its store. Doing so here means that reads need not.
		r.Default(obj)
	}
	data, err = r.Storage.Encoding.Encode(ctx, obj)
	return data, raw, err
}

// StoredHeader returns the header of an object that EncodeForStorage has encoded.
func (r *Resource) StoredHeader(obj Object, raw bool) mvcc.Header {
	if !raw {
		return r.Header(obj)
	}
	if r.dynamic == nil {
		// Selectors see the defaults.
		obj = obj.DeepCopyObject().(Object)
		r.Default(obj)
	}
	header := r.Header(obj)
	header.SchemaID = RawSchemaID
	return header
}

// Encode returns the bytes and the header under which an object is stored. It may give obj its defaults.
func (r *Resource) Encode(ctx context.Context, obj Object) ([]byte, mvcc.Header, error) {
	data, raw, err := r.EncodeForStorage(ctx, obj)
	return data, r.StoredHeader(obj, raw), err
}
