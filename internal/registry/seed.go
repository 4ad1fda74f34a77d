package registry

import (
	"context"
	"errors"
	"reflect"

	"github.com/keelson/keelson/internal/store"
)

// Seed creates those of the objects that are missing, in one batch. They are
// the server's own, so they skip admission, Begin and validation. It takes them over.
// An object may name the manager of its fields, in an entry of managedFields that has nothing else.
func (g *Registry) Seed(ctx context.Context, objects []Object) error {
	var writes []store.Write
	for _, obj := range objects {
		r := g.rowOf(reflect.TypeOf(obj).Elem())
		req := ClientOf[Object](g, r).request(ctx, Create, obj.GetNamespace(), obj.GetName())
		if g.current(req) != nil {
			continue
		}
		if named := obj.GetManagedFields(); len(named) > 0 {
			req.FieldManager = named[0].Manager
			obj.SetManagedFields(nil)
		}
		obj.GetObjectKind().SetGroupVersionKind(r.Body)
		r.Default(obj)
		obj, err := g.track(req, obj, nil)
		if err != nil {
			return err
		}
		g.fillSystemFields(obj)
		r.prepareCreate(req, obj)
		data, err := encode(req, obj)
		if err != nil {
			return err
		}
		writes = append(writes, g.newWrite(req, obj, data, nil))
	}
	_, err := g.store.Commit(writes...)
	if !errors.Is(err, store.ErrConflict) {
		return err
	}
	// Another server on the same store made some of them first.
	for _, write := range writes {
		if _, err := g.store.Commit(write); err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return nil
}
