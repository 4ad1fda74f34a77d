package registry

import (
	"errors"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/validation"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// An edit is what differs between an update and each kind of patch.
type edit struct {
	// apply returns the new object, with its fields tracked. It leaves old as it is.
	// old is nil if there is no object, and creates is set.
	apply   func(old Object) (Object, error)
	creates bool
	// uid, if set, is a precondition.
	uid types.UID
}

// Update replaces an object. obj has its defaults.
func (reg *Registry) Update(req *Request, obj Object) (Result, error) {
	if err := checkName(req, obj); err != nil {
		return Result{}, err
	}
	dedupeOwnerReferences(req, obj, "")
	return reg.update(req, edit{
		creates: req.Resource.Rules.CreateOnUpdate,
		uid:     obj.GetUID(),
		apply: func(old Object) (Object, error) {
			fresh := obj.DeepCopyObject().(Object)
			if old == nil {
				wipeSystemFields(fresh)
			}
			return reg.track(req, fresh, old)
		},
	})
}

func (reg *Registry) update(req *Request, e edit) (Result, error) {
	defer reg.writes.begin(req).end()
	for {
		result, err := reg.tryUpdate(req, e)
		if !errors.Is(err, mvcc.ErrConflict) {
			return result, err
		}
	}
}

func (reg *Registry) tryUpdate(req *Request, e edit) (Result, error) {
	current := reg.current(req)
	if current == nil {
		if !e.creates {
			return Result{}, errNotFound(req)
		}
		if e.uid != "" {
			return Result{}, errUIDConflict(req, e.uid, "")
		}
		return reg.createByUpdate(req, e)
	}
	old, err := req.Resource.undecorated(req.Context, current)
	if err != nil {
		return Result{}, err
	}
	if e.uid != "" && e.uid != old.GetUID() {
		return Result{}, errUIDConflict(req, e.uid, old.GetUID())
	}
	if req.Resource.Scale != nil {
		return reg.updateScale(req, e, old, current)
	}
	obj, err := e.apply(old)
	if err != nil {
		return Result{}, err
	}
	if err := reg.runMutatingAdmission(req, obj, old); err != nil {
		return Result{}, err
	}
	return reg.replace(req, req.Resource, obj, old, current, func() error { return reg.runValidatingAdmission(req, obj, old) })
}

func (reg *Registry) createByUpdate(req *Request, e edit) (Result, error) {
	obj, err := e.apply(nil)
	if err != nil {
		return Result{}, err
	}
	if err := reg.runMutatingAdmission(req, obj, nil); err != nil {
		return Result{}, err
	}
	if req.MayCreate != nil {
		if err := req.MayCreate(); err != nil {
			return Result{}, err
		}
	}
	entry, err := reg.insert(req, obj)
	return Result{Entry: entry, Created: true}, err
}

// replace takes an object from mutating admission into the store, by the rules of r.
func (reg *Registry) replace(req *Request, r *Resource, obj, old Object, current *mvcc.Entry, admit func() error) (result Result, err error) {
	if err := checkResourceVersion(req, r, obj, current); err != nil {
		return Result{}, err
	}
	if r.Rules.Begin != nil {
		finish, err := r.Rules.Begin(req, obj, old)
		if err != nil {
			return Result{}, err
		}
		if finish != nil {
			defer func() { finish(result.Entry != nil && !req.DryRun) }()
		}
	}
	if err := ensureNamespace(req, obj); err != nil {
		return Result{}, err
	}
	prepareUpdate(r, req, obj, old)
	if errs := validateUpdate(r, req, obj, old); len(errs) > 0 {
		return Result{}, invalid(obj, errs)
	}
	warnAndCanonicalize(r, req, obj, old)
	known := ignoreTimestampOnlyChange(req, obj, old, current)
	if err := admit(); err != nil {
		return Result{}, err
	}

	if readyForRemoval(r, obj, old) {
		if _, err := reg.remove(req, current, old); err != nil {
			return Result{}, err
		}
		return Result{Object: obj, Deleted: true}, nil
	}
	entry, err := reg.put(req, obj, known, current)
	return Result{Entry: entry}, err
}

// checkResourceVersion requires that obj was made from the current entry, unless it makes no claim.
func checkResourceVersion(req *Request, r *Resource, obj Object, current *mvcc.Entry) error {
	version, err := parseVersion(obj.GetResourceVersion())
	switch {
	case err != nil:
		return err
	case version == 0 && r.Rules.RequireResourceVersion:
		return apierrors.NewInvalid(schema.GroupKind{Group: r.GroupVersion.Group, Kind: r.Plural}, req.Name, field.ErrorList{
			field.Invalid(field.NewPath("metadata", "resourceVersion"), version, "must be specified for an update"),
		})
	case version != 0 && version != current.Revision:
		return errConflict(req, errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	}
	obj.SetResourceVersion(formatVersion(current.Revision))
	return nil
}

func prepareUpdate(r *Resource, req *Request, obj, old Object) {
	obj.SetGeneration(old.GetGeneration())
	changed := r.Rules.GenerationSeesGated && r.Rules.Generation != nil && r.Rules.Generation(obj, old)
	level.DropGated(obj, old)
	if r.Rules.PrepareUpdate != nil {
		r.Rules.PrepareUpdate(req, obj, old)
	}
	if changed || r.Rules.Generation != nil && r.Rules.Generation(obj, old) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	keepSystemFields(obj, old)
}

func validateUpdate(r *Resource, req *Request, obj, old Object) field.ErrorList {
	return validation.Run(func(f validation.Field) {
		f.GenericMeta(obj, validation.Scope(r.Namespaced), validation.PathSegmentName)
		f.MetaUpdate(obj, old)
		if r.Rules.ValidateWithLookup != nil {
			r.Rules.ValidateWithLookup(f, req, obj, old)
		}
		if r.Rules.ValidateUpdate != nil {
			r.Rules.ValidateUpdate(f, obj, old)
		}
	})
}

// readyForRemoval reports whether an update lifts the last hold on an object that awaits deletion.
func readyForRemoval(r *Resource, obj, old Object) bool {
	return old.GetDeletionTimestamp() != nil && ptr.Deref(old.GetDeletionGracePeriodSeconds(), 0) == 0 &&
		len(obj.GetFinalizers()) == 0 && (r.Rules.Deletion.Held == nil || !r.Rules.Deletion.Held(obj))
}

func errUIDConflict(req *Request, wanted, found types.UID) error {
	key := "/" + req.Resource.Storage.Collection + "/" + mvcc.Key(req.Namespace, req.Name)
	if !req.DryRun {
		key = "/registry" + key
	}
	return errConflict(req, fmt.Errorf("StorageError: invalid object, Code: 4, Key: %s, ResourceVersion: 0, "+
		"AdditionalErrorMsg: Precondition failed: UID in precondition: %s, UID in object meta: %s", key, wanted, found))
}

// parseVersion returns the revision in a resourceVersion, or 0 for none.
func parseVersion(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	version, err := strconv.ParseUint(text, 10, 64)
	return int64(min(version, 1<<63-1)), err
}

func formatVersion(revision int64) string { return strconv.FormatInt(revision, 10) }
