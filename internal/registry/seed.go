package registry

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Seed creates those of the objects that are missing, in one batch. They are
// the server's own, so they skip admission, Begin and validation. It takes them over.
// An object may name the manager of its fields, in an entry of managedFields that has nothing else.
// Entries that list their fields are kept as they are.
func (reg *Registry) Seed(ctx context.Context, objects []resource.Object) error {
	// Most of the time goes to loading each kind's schema, which can happen side by side.
	writes, errs := make([]mvcc.Write, len(objects)), make([]error, len(objects))
	var preparing sync.WaitGroup
	for _, half := range [][2]int{{0, len(objects) / 2}, {len(objects) / 2, len(objects)}} {
		preparing.Go(func() {
			for i := half[0]; i < half[1]; i++ {
				writes[i], errs[i] = reg.seedWrite(ctx, objects[i])
			}
		})
	}
	preparing.Wait()
	if errors.Join(errs...) != nil {
		return errors.Join(errs...)
	}
	writes = slices.DeleteFunc(writes, func(write mvcc.Write) bool { return write.Data == nil })
	_, err := reg.store.Commit(writes...)
	if !errors.Is(err, mvcc.ErrConflict) {
		return err
	}
	// Another server on the same store made some of them first.
	for _, write := range writes {
		if _, err := reg.store.Commit(write); err != nil && !errors.Is(err, mvcc.ErrConflict) {
			return err
		}
	}
	return nil
}

// seedWrite returns the write that creates an object, or one without data if it exists.
func (reg *Registry) seedWrite(ctx context.Context, obj resource.Object) (mvcc.Write, error) {
	r := reg.ResourceOf(reflect.TypeOf(obj).Elem())
	req := resource.ServerRequest(reg, r)
	req.Context, req.Verb, req.Namespace, req.Name = ctx, resource.Create, obj.GetNamespace(), obj.GetName()
	if reg.current(req) != nil {
		return mvcc.Write{}, nil
	}
	named := obj.GetManagedFields()
	if len(named) > 0 {
		req.FieldManager = named[0].Manager
		obj.SetManagedFields(nil)
	}
	obj.GetObjectKind().SetGroupVersionKind(r.Body)
	r.Default(obj)
	obj, err := reg.track(req, obj, nil)
	if err != nil {
		return mvcc.Write{}, err
	}
	if len(named) > 0 && named[0].FieldsV1 != nil {
		obj.SetManagedFields(named)
	}
	reg.fillSystemFields(obj)
	prepareCreate(r, req, obj)
	stored, err := encode(req, obj)
	return reg.newWrite(req, obj, stored, nil), err
}
