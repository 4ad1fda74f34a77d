package registry

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/apilevel"
	"github.com/keelson/keelson/internal/check"
	"github.com/keelson/keelson/internal/store"
)

// nameAttempts is how many generated names are tried.
const nameAttempts = 8

// Create stores a new object, or runs the resource's action on it. It takes over obj, which has its defaults.
func (g *Registry) Create(req *Request, obj Object) (Result, error) {
	defer g.writes.begin(req).end()
	if req.Name == "" {
		req.Name = obj.GetName()
	}
	if action := req.Resource.action; action == nil || !action.KeepsUID {
		wipeSystemFields(obj)
	}
	if err := req.settleNamespace(obj); err != nil {
		return Result{}, err
	}
	req.dedupeOwners(obj, "")
	obj, err := g.track(req, obj, nil)
	if err != nil {
		return Result{}, err
	}
	if err := g.mutate(req, obj, nil); err != nil {
		return Result{}, err
	}
	if req.Resource.action != nil {
		return g.act(req, obj)
	}

	generated := obj.GetName() == "" && obj.GetGenerateName() != ""
	for attempt := 1; ; attempt++ {
		candidate := obj
		if generated {
			candidate = obj.DeepCopyObject().(Object)
			candidate.SetName(generateName(obj.GetGenerateName()))
		}
		req.Name = candidate.GetName()
		entry, err := g.insert(req, candidate)
		if !errors.Is(err, store.ErrConflict) {
			return Result{Entry: entry, Created: true}, err
		}
		if !generated || attempt == nameAttempts {
			return Result{}, g.alreadyExists(req, candidate)
		}
	}
}

func (g *Registry) act(req *Request, in Object) (Result, error) {
	action := req.Resource.action
	if err := action.Prepare(req, in); err != nil {
		return Result{}, err
	}
	if err := g.admit(req, in, nil); err != nil {
		return Result{}, err
	}
	out, err := action.Do(req, in)
	return Result{Object: out, Created: true}, err
}

// insert takes a named object from mutating admission into the store. It returns store.ErrConflict if the name is taken.
func (g *Registry) insert(req *Request, obj Object) (entry *store.Entry, err error) {
	r := req.Resource
	g.fillSystemFields(obj)
	if r.rules.Begin != nil {
		finish, err := r.rules.Begin(req, obj, nil)
		if err != nil {
			return nil, err
		}
		if finish != nil {
			defer func() { finish(entry != nil && !req.DryRun) }()
		}
	}
	if err := req.settleNamespace(obj); err != nil {
		return nil, err
	}
	r.prepareCreate(req, obj)
	if errs := r.validateCreate(req, obj); len(errs) > 0 {
		return nil, invalid(obj, errs)
	}
	r.conclude(req, obj, nil)
	if err := g.admit(req, obj, nil); err != nil {
		return nil, err
	}
	if version, err := parseVersion(obj.GetResourceVersion()); err == nil && version != 0 && req.Verb == Create && !req.DryRun {
		return nil, errors.New("resourceVersion should not be set on objects to be created")
	}
	return g.put(req, obj, encoded{}, nil)
}

func invalid(obj Object, errs field.ErrorList) error {
	return apierrors.NewInvalid(obj.GetObjectKind().GroupVersionKind().GroupKind(), obj.GetName(), errs)
}

func (r *Resource) prepareCreate(req *Request, obj Object) {
	apilevel.DropGated(obj, nil)
	if r.rules.PrepareCreate != nil {
		r.rules.PrepareCreate(req, obj)
	}
	if r.rules.Generation != nil {
		obj.SetGeneration(1)
	}
}

func (r *Resource) validateCreate(req *Request, obj Object) field.ErrorList {
	return check.Run(func(f check.Field) {
		if r.rules.Consult != nil {
			r.rules.Consult(f, req, obj, nil)
		}
		if r.rules.Validate != nil {
			r.rules.Validate(f, obj)
		}
		if f.Count() == 0 && r.Dynamic == nil {
			f.GenericMeta(obj, check.Scope(r.Namespaced), check.PathSegmentName)
		}
	})
}

// conclude gives the warnings about a valid object, and puts it in its stored form. old may be nil.
func (r *Resource) conclude(req *Request, obj, old Object) {
	if r.rules.Warn != nil {
		req.Notes.Warn(r.rules.Warn(obj, old)...)
	}
	if r.rules.Canonicalize != nil {
		r.rules.Canonicalize(obj)
	}
}

func (g *Registry) alreadyExists(req *Request, obj Object) error {
	resource := req.Resource.GroupResource()
	err := apierrors.NewAlreadyExists(resource, req.Name)
	if obj.GetGenerateName() != "" {
		err = apierrors.NewGenerateNameConflict(resource, req.Name, 1)
	}
	if entry := g.current(req); entry != nil {
		if other, _ := req.Resource.Object(req.Context, entry); other != nil && other.GetDeletionTimestamp() != nil {
			err.ErrStatus.Message = "object is being deleted: " + err.ErrStatus.Message
		}
	}
	return err
}
