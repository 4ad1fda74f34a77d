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

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// An edit is what differs between an update and each kind of patch.
type edit struct {
	// apply returns the new object, with its fields tracked. It leaves old as it is.
	// old is nil if there is no object, and creates is set.
	apply   func(old resource.Object) (resource.Object, error)
	creates bool
	// uid, if set, is a precondition.
	uid types.UID
}

// Update replaces an object. obj has its defaults.
func (reg *Registry) Update(req *resource.Request, obj resource.Object) (resource.Result, error) {
	if err := checkName(req, obj); err != nil {
		return resource.Result{}, err
	}
	dedupeOwnerReferences(req, obj, "")
	return reg.update(req, edit{
		creates: req.Resource.Rules.CreateOnUpdate,
		uid:     obj.GetUID(),
		apply: func(old resource.Object) (resource.Object, error) {
			return reg.track(req, obj.DeepCopyObject().(resource.Object), old)
		},
	})
}

func (reg *Registry) update(req *resource.Request, e edit) (resource.Result, error) {
	defer reg.writes.begin(req).end()
	var backoff conflictBackoff
	for {
		result, err := reg.tryUpdate(req, e)
		if !errors.Is(err, mvcc.ErrConflict) {
			return result, err
		}
		backoff.wait(req.Context)
	}
}

func (reg *Registry) tryUpdate(req *resource.Request, e edit) (resource.Result, error) {
	current := reg.current(req)
	if current == nil {
		if !e.creates {
			return resource.Result{}, errNotFound(req)
		}
		if e.uid != "" {
			return resource.Result{}, errUIDConflict(req, e.uid, "")
		}
		return reg.createByUpdate(req, e)
	}
	old, err := req.Resource.Undecorated(req.Context, current)
	if err != nil {
		return resource.Result{}, err
	}
	if e.uid != "" && e.uid != old.GetUID() {
		return resource.Result{}, errUIDConflict(req, e.uid, old.GetUID())
	}
	if req.Resource.Scale != nil {
		return reg.updateScale(req, e, old, current)
	}
	obj, err := e.apply(old)
	if err != nil {
		return resource.Result{}, err
	}
	if err := reg.runMutatingAdmission(req, obj, old); err != nil {
		return resource.Result{}, err
	}
	return reg.replace(req, req.Resource, obj, old, current, func() error { return reg.runValidatingAdmission(req, obj, old) })
}

func (reg *Registry) createByUpdate(req *resource.Request, e edit) (resource.Result, error) {
	obj, err := e.apply(nil)
	if err != nil {
		return resource.Result{}, err
	}
	// Earlier releases let such an object begin with a deletion timestamp.
	if reg.level.AtLeast(37) {
		wipeSystemFields(obj)
	}
	if err := reg.runMutatingAdmission(req, obj, nil); err != nil {
		return resource.Result{}, err
	}
	if req.MayCreate != nil {
		if err := req.MayCreate(); err != nil {
			return resource.Result{}, err
		}
	}
	entry, err := reg.insert(req, obj)
	return resource.Result{Entry: entry, Created: true}, err
}

// replace takes an object from mutating admission into the store, by the rules of r.
func (reg *Registry) replace(req *resource.Request, r *resource.Resource, obj, old resource.Object, current *mvcc.Entry, admit func() error) (result resource.Result, err error) {
	step := req.Trace.Begin(resource.StepRules, "preparation", "")
	if err := checkResourceVersion(req, r, obj, current); err != nil {
		return resource.Result{}, err
	}
	if r.Rules.Begin != nil {
		finish, refusal := r.Rules.Begin(req, obj, old)
		if refusal != nil {
			return resource.Result{}, refusal
		}
		if finish != nil {
			defer func() { finish(outcomeOf(req, result.Entry, err)) }()
		}
	}
	if err := ensureNamespace(req, obj); err != nil {
		return resource.Result{}, err
	}
	prepareUpdate(r, req, obj, old)
	step.End(obj, nil)
	step = req.Trace.Begin(resource.StepRules, "validation", "")
	if errs := validateUpdate(r, req, obj, old); len(errs) > 0 {
		return resource.Result{}, invalid(obj, errs)
	}
	warnAndCanonicalize(r, req, obj, old)
	step.End(obj, nil)
	known := ignoreTimestampOnlyChange(req, obj, old, current)
	if err := admit(); err != nil {
		return resource.Result{}, err
	}

	if readyForRemoval(r, obj, old) {
		if _, err := reg.remove(req, current, old); err != nil {
			return resource.Result{}, err
		}
		return resource.Result{Object: obj, Deleted: true}, nil
	}
	entry, err := reg.put(req, obj, known, current)
	return resource.Result{Entry: entry}, err
}

// checkResourceVersion requires that obj was made from the current entry, unless it makes no claim.
func checkResourceVersion(req *resource.Request, r *resource.Resource, obj resource.Object, current *mvcc.Entry) error {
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

func prepareUpdate(r *resource.Resource, req *resource.Request, obj, old resource.Object) {
	obj.SetGeneration(old.GetGeneration())
	changed := r.Rules.GenerationSeesGated && r.Rules.Generation != nil && r.Rules.Generation(obj, old)
	req.Level().DropGated(obj, old)
	if r.Rules.PrepareUpdate != nil {
		r.Rules.PrepareUpdate(req, obj, old)
	}
	if changed || r.Rules.Generation != nil && r.Rules.Generation(obj, old) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
	keepSystemFields(obj, old)
}

func validateUpdate(r *resource.Resource, req *resource.Request, obj, old resource.Object) field.ErrorList {
	return validation.RunAt(req.Level(), func(f validation.Field) {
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
func readyForRemoval(r *resource.Resource, obj, old resource.Object) bool {
	return old.GetDeletionTimestamp() != nil && ptr.Deref(old.GetDeletionGracePeriodSeconds(), 0) == 0 &&
		len(obj.GetFinalizers()) == 0 && (r.Rules.Deletion.Held == nil || !r.Rules.Deletion.Held(obj))
}

func errUIDConflict(req *resource.Request, wanted, found types.UID) error {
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

// Modify implements resource.Registry.
func (reg *Registry) Modify(req *resource.Request, change func(obj resource.Object) error) (resource.Result, error) {
	return reg.update(req, edit{apply: func(old resource.Object) (resource.Object, error) {
		obj := old.DeepCopyObject().(resource.Object)
		if err := change(obj); err != nil {
			return nil, err
		}
		req.Resource.Default(obj)
		return reg.track(req, obj, old)
	}})
}

// Overwrite implements resource.Registry.
func (reg *Registry) Overwrite(req *resource.Request, change func(obj resource.Object) error) (resource.Result, error) {
	var backoff conflictBackoff
	for {
		current := reg.current(req)
		if current == nil {
			return resource.Result{}, errNotFound(req)
		}
		obj, err := req.Resource.Object(req.Context, current)
		if err == nil {
			err = change(obj)
		}
		if err != nil {
			return resource.Result{}, err
		}
		if entry, err := reg.put(req, obj, encoded{}, current); !errors.Is(err, mvcc.ErrConflict) {
			return resource.Result{Entry: entry}, err
		}
		backoff.wait(req.Context)
	}
}
