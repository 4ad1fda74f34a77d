package registry

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Config is what a Registry is made of.
type Config struct {
	Store *mvcc.Store
	// Resources are the rows that do not change while the server runs.
	Resources []*Resource
	// IsServed reports whether clients see a row. The server itself can use all of them.
	IsServed func(*Resource) bool
	// Types gives field tracking the schemas of those rows.
	Types managedfields.TypeConverter
	Now   func() time.Time
}

// A Registry runs the verbs of a table's rows against a store.
type Registry struct {
	// Admission, if set, judges every write. It reads the registry, so it is
	// set after New, and before the first request.
	Admission Admission
	// Extra, if set, returns the rows that come and go. It is set as Admission is,
	// is called for most requests, and returns the same table until a row changes.
	Extra func() *Set

	store   *mvcc.Store
	types   managedfields.TypeConverter
	now     func() time.Time
	builtIn *Set
	byType  map[reflect.Type]*Resource
	writes  inProgress
	tracked fieldmanager.Cache
	merged  atomic.Pointer[mergedSet]
}

type mergedSet struct{ extra, whole *Set }

// New returns a registry.
func New(config Config) *Registry {
	reg := &Registry{store: config.Store, types: config.Types, now: config.Now, byType: map[reflect.Type]*Resource{}}
	var served []*Resource
	for _, res := range config.Resources {
		if res.Schema == nil {
			reg.byType[res.Type] = res
		}
		if len(res.Verbs) > 0 && (config.IsServed == nil || config.IsServed(res)) {
			served = append(served, res)
		}
	}
	reg.builtIn = NewSet(served)
	return reg
}

// Store returns the store that the verbs work on.
func (reg *Registry) Store() *mvcc.Store { return reg.store }

// Now returns the time by the server's clock.
func (reg *Registry) Now() time.Time { return reg.now() }

// BuiltIn returns the served rows that never change.
func (reg *Registry) BuiltIn() *Set { return reg.builtIn }

// Served returns all served rows. It returns the same table until a row changes.
func (reg *Registry) Served() *Set {
	if reg.Extra == nil {
		return reg.builtIn
	}
	extra := reg.Extra()
	if last := reg.merged.Load(); last != nil && last.extra == extra {
		return last.whole
	}
	resources := reg.builtIn.Resources()
	for _, res := range extra.Resources() {
		if reg.builtIn.Version(res.GroupVersion) == nil {
			resources = append(resources, res)
		}
	}
	whole := NewSet(resources)
	reg.merged.Store(&mergedSet{extra, whole})
	return whole
}

// Version returns a served group version, or nil.
func (reg *Registry) Version(gv schema.GroupVersion) *Version {
	if version := reg.builtIn.Version(gv); version != nil || reg.Extra == nil {
		return version
	}
	return reg.Extra().Version(gv)
}

// A Result is the answer of a verb: stored bytes where there are some, and otherwise an object.
type Result struct {
	// Entry has no Revision unless it has been in the store.
	Entry  *mvcc.Entry
	Object runtime.Object
	// Created and Deleted say that the object came to be, or is gone.
	Created, Deleted bool
}

// Verbatim reports whether an entry's bytes are what the resource serves.
func (r *Resource) Verbatim(entry *mvcc.Entry) bool {
	return !r.Storage.Encoding.Converts && entry.Unreadable == "" && entry.SchemaID == r.Storage.Encoding.SchemaID
}

// Objects decodes entries of the resource. The caller owns the objects.
func (r *Resource) Objects(ctx context.Context, entries ...*mvcc.Entry) ([]Object, error) {
	objects, err := r.decodeEntries(ctx, entries...)
	if decorate := r.Rules.Decorate; decorate != nil {
		for _, obj := range objects {
			decorate(obj)
		}
	}
	return objects, err
}

// undecorated returns an entry's object as an update finds it.
func (r *Resource) undecorated(ctx context.Context, entry *mvcc.Entry) (Object, error) {
	objects, err := r.decodeEntries(ctx, entry)
	if err != nil {
		return nil, err
	}
	return objects[0], nil
}

func (r *Resource) decodeEntries(ctx context.Context, entries ...*mvcc.Entry) ([]Object, error) {
	stored := make([][]byte, len(entries))
	for i, entry := range entries {
		if entry.Unreadable != "" {
			return nil, apierrors.NewInternalError(errors.New(entry.Unreadable))
		}
		stored[i] = entry.Data
	}
	objects, err := r.Storage.Encoding.Decode(ctx, stored)
	if err != nil {
		return nil, err
	}
	for i, obj := range objects {
		obj.GetObjectKind().SetGroupVersionKind(r.Main().Body)
		if entries[i].SchemaID == rawShape && r.Dynamic == nil {
			r.Main().Default(obj)
		}
	}
	return objects, nil
}

// Object decodes one entry of the resource. The caller owns the object.
func (r *Resource) Object(ctx context.Context, entry *mvcc.Entry) (Object, error) {
	objects, err := r.Objects(ctx, entry)
	if err != nil {
		return nil, err
	}
	return objects[0], nil
}

func (reg *Registry) ResourceOf(structType reflect.Type) *Resource {
	res := reg.byType[structType]
	if res == nil {
		panic(fmt.Sprintf("registry: no resource has the type %v", structType))
	}
	return res
}
