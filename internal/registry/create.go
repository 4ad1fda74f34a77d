package registry

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// nameAttempts is how many generated names are tried.
const nameAttempts = 8

// Create stores a new object, or runs the resource's action on it. It takes over obj, which has its defaults.
func (reg *Registry) Create(req *resource.Request, obj resource.Object) (resource.Result, error) {
	return reg.CreateFrom(req, obj, nil)
}

// A Body is what DecodeNew has made an object of.
type Body struct {
	// digest leaves out the object's name.
	digest fieldmanager.Digest
}

// CreateFrom is Create for an object that is as DecodeNew made it of source, which spares work that like bodies repeat. source may be nil.
func (reg *Registry) CreateFrom(req *resource.Request, obj resource.Object, source *Body) (resource.Result, error) {
	defer reg.writes.begin(req).end()
	if req.Name == "" {
		req.Name = obj.GetName()
	}
	if action := req.Resource.Action; action == nil || !action.KeepsUID {
		wipeSystemFields(obj)
	}
	if err := ensureNamespace(req, obj); err != nil {
		return resource.Result{}, err
	}
	dedupeOwnerReferences(req, obj, "")
	obj, err := reg.trackFrom(req, obj, nil, source)
	if err != nil {
		return resource.Result{}, err
	}
	if err := reg.runMutatingAdmission(req, obj, nil); err != nil {
		return resource.Result{}, err
	}
	if req.Resource.Action != nil {
		return reg.runAction(req, obj)
	}

	generated := obj.GetName() == "" && obj.GetGenerateName() != ""
	for attempt := 1; ; attempt++ {
		candidate := obj
		if generated {
			candidate = obj.DeepCopyObject().(resource.Object)
			candidate.SetName(generateName(obj.GetGenerateName()))
		}
		req.Name = candidate.GetName()
		entry, err := reg.insert(req, candidate)
		if !errors.Is(err, mvcc.ErrConflict) {
			return resource.Result{Entry: entry, Created: true}, err
		}
		if !generated || attempt == nameAttempts {
			return resource.Result{}, reg.alreadyExists(req, candidate)
		}
	}
}

func (reg *Registry) runAction(req *resource.Request, in resource.Object) (resource.Result, error) {
	action := req.Resource.Action
	if err := action.Prepare(req, in); err != nil {
		return resource.Result{}, err
	}
	if err := reg.runValidatingAdmission(req, in, nil); err != nil {
		return resource.Result{}, err
	}
	out, err := action.Do(req, in)
	return resource.Result{Object: out, Created: true}, err
}

// insert takes a named object from mutating admission into the store. It returns mvcc.ErrConflict if the name is taken.
func (reg *Registry) insert(req *resource.Request, obj resource.Object) (entry *mvcc.Entry, err error) {
	r := req.Resource
	step := req.Trace.Begin(resource.StepRules, "preparation", "")
	reg.fillSystemFields(obj)
	if r.Rules.Begin != nil {
		finish, refusal := r.Rules.Begin(req, obj, nil)
		if refusal != nil {
			return nil, refusal
		}
		if finish != nil {
			defer func() { finish(outcomeOf(req, entry, err)) }()
		}
	}
	if err := ensureNamespace(req, obj); err != nil {
		return nil, err
	}
	prepareCreate(r, req, obj)
	step.End(obj, nil)
	step = req.Trace.Begin(resource.StepRules, "validation", "")
	if errs := validateCreate(r, req, obj); len(errs) > 0 {
		return nil, invalid(obj, errs)
	}
	warnAndCanonicalize(r, req, obj, nil)
	step.End(obj, nil)
	if err := reg.runValidatingAdmission(req, obj, nil); err != nil {
		return nil, err
	}
	if version, err := parseVersion(obj.GetResourceVersion()); err == nil && version != 0 && req.Verb == resource.Create && !req.DryRun {
		return nil, errors.New("resourceVersion should not be set on objects to be created")
	}
	return reg.put(req, obj, encoded{}, nil)
}

func invalid(obj resource.Object, errs field.ErrorList) error {
	return apierrors.NewInvalid(obj.GetObjectKind().GroupVersionKind().GroupKind(), obj.GetName(), errs)
}

func prepareCreate(r *resource.Resource, req *resource.Request, obj resource.Object) {
	req.Level().DropGated(obj, nil)
	if r.Rules.PrepareCreate != nil {
		r.Rules.PrepareCreate(req, obj)
	}
	if r.Rules.Generation != nil {
		obj.SetGeneration(1)
	}
}

func validateCreate(r *resource.Resource, req *resource.Request, obj resource.Object) field.ErrorList {
	return validation.RunAt(req.Level(), func(f validation.Field) {
		if r.Rules.ValidateWithLookup != nil {
			r.Rules.ValidateWithLookup(f, req, obj, nil)
		}
		if r.Rules.Validate != nil {
			r.Rules.Validate(f, obj)
		}
		if f.Count() == 0 && !r.ValidatesOwnMetadata() {
			f.GenericMeta(obj, validation.Scope(r.Namespaced), validation.PathSegmentName)
		}
	})
}

// warnAndCanonicalize gives the warnings about a valid object, and puts it in its stored form. old may be nil.
func warnAndCanonicalize(r *resource.Resource, req *resource.Request, obj, old resource.Object) {
	if r.Rules.Warn != nil {
		req.Notes.Warn(validation.RewordWarnings(req.Level(), r.Rules.Warn(obj, old))...)
	}
	if r.Rules.Canonicalize != nil {
		r.Rules.Canonicalize(obj)
	}
}

func (reg *Registry) alreadyExists(req *resource.Request, obj resource.Object) error {
	resource := req.Resource.GroupResource()
	err := apierrors.NewAlreadyExists(resource, req.Name)
	if obj.GetGenerateName() != "" {
		err = apierrors.NewGenerateNameConflict(resource, req.Name, 1)
	}
	if entry := reg.current(req); entry != nil {
		if other, _ := req.Resource.Object(req.Context, entry); other != nil && other.GetDeletionTimestamp() != nil {
			err.ErrStatus.Message = "object is being deleted: " + err.ErrStatus.Message
		}
	}
	return err
}
