package registry

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/resource"
)

// runMutatingAdmission runs mutating admission on a create, if old is nil, or on an update, and then the kind's Authorize.
func (reg *Registry) runMutatingAdmission(req *resource.Request, obj, old resource.Object) error {
	if reg.admission != nil && !req.SkipAdmission {
		if err := reg.admission.Mutate(admissionAttributes(req, obj, old)); err != nil {
			return err
		}
	}
	dedupeOwnerReferences(req, obj, " after mutating admission happens")
	if authorize := req.Resource.Rules.Authorize; authorize != nil {
		step := req.Trace.Begin(resource.StepRules, "rights to the contents", "")
		err := authorize(req, obj, old)
		step.End(nil, err)
		return err
	}
	return nil
}

// runValidatingAdmission runs validating admission on a create, if old is nil, or on an update.
func (reg *Registry) runValidatingAdmission(req *resource.Request, obj, old resource.Object) error {
	if reg.admission == nil || req.SkipAdmission {
		return nil
	}
	return reg.admission.Validate(admissionAttributes(req, obj, old))
}

// runDeleteAdmission runs both kinds of admission on a delete.
func (reg *Registry) runDeleteAdmission(req *resource.Request, old resource.Object, options *metav1.DeleteOptions) error {
	if reg.admission == nil || req.SkipAdmission {
		return nil
	}
	a := &resource.Attributes{Request: req, Operation: resource.Deleting, Old: old, Options: options}
	if err := reg.admission.Mutate(a); err != nil {
		return err
	}
	return reg.admission.Validate(a)
}

func admissionAttributes(req *resource.Request, obj, old resource.Object) *resource.Attributes {
	var dryRun []string
	if req.DryRun {
		dryRun = []string{metav1.DryRunAll}
	}
	var options runtime.Object
	a := &resource.Attributes{Request: req, Object: obj, Old: old}
	if old == nil {
		a.Operation = resource.Creating
		options = &metav1.CreateOptions{DryRun: dryRun, FieldManager: req.FieldManager, FieldValidation: req.FieldValidation}
		options.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("CreateOptions"))
	} else {
		a.Operation = resource.Updating
		options = &metav1.UpdateOptions{DryRun: dryRun, FieldManager: req.FieldManager, FieldValidation: req.FieldValidation}
		options.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("UpdateOptions"))
	}
	a.Options = options
	return a
}

// Equivalents returns the resources that show the same objects as r in another version, any of which
// an admission rule may name. A custom resource's versions count even if they are not served.
func (reg *Registry) Equivalents(r *resource.Resource) []*resource.Resource {
	var equivalents []*resource.Resource
	for _, other := range r.Versions(reg.Version) {
		if r.Parent != nil {
			other = other.Sub(r.Subresource)
		}
		if other != nil && other.GroupVersion != r.GroupVersion {
			equivalents = append(equivalents, other)
		}
	}
	return equivalents
}
