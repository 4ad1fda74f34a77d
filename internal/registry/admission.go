package registry

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// runMutatingAdmission runs mutating admission on a create, if old is nil, or on an update, and then the kind's Authorize.
func (reg *Registry) runMutatingAdmission(req *Request, obj, old Object) error {
	if reg.Admission != nil && !req.SkipAdmission {
		if err := reg.Admission.Mutate(admissionAttributes(req, obj, old)); err != nil {
			return err
		}
	}
	dedupeOwnerReferences(req, obj, " after mutating admission happens")
	if authorize := req.Resource.Rules.Authorize; authorize != nil {
		return authorize(req, obj, old)
	}
	return nil
}

// runValidatingAdmission runs validating admission on a create, if old is nil, or on an update.
func (reg *Registry) runValidatingAdmission(req *Request, obj, old Object) error {
	if reg.Admission == nil || req.SkipAdmission {
		return nil
	}
	return reg.Admission.Validate(admissionAttributes(req, obj, old))
}

// runDeleteAdmission runs both kinds of admission on a delete.
func (reg *Registry) runDeleteAdmission(req *Request, old Object, options *metav1.DeleteOptions) error {
	if reg.Admission == nil || req.SkipAdmission {
		return nil
	}
	a := &Attributes{Request: req, Operation: Deleting, Old: old, Options: options}
	if err := reg.Admission.Mutate(a); err != nil {
		return err
	}
	return reg.Admission.Validate(a)
}

func admissionAttributes(req *Request, obj, old Object) *Attributes {
	var dryRun []string
	if req.DryRun {
		dryRun = []string{metav1.DryRunAll}
	}
	var options runtime.Object
	a := &Attributes{Request: req, Object: obj, Old: old}
	if old == nil {
		a.Operation = Creating
		options = &metav1.CreateOptions{DryRun: dryRun, FieldManager: req.FieldManager, FieldValidation: req.FieldValidation}
		options.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("CreateOptions"))
	} else {
		a.Operation = Updating
		options = &metav1.UpdateOptions{DryRun: dryRun, FieldManager: req.FieldManager, FieldValidation: req.FieldValidation}
		options.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("UpdateOptions"))
	}
	a.Options = options
	return a
}

// Equivalents returns the resources that show the same objects as r in another version, any of which
// an admission rule may name. A custom resource's versions count even if they are not served.
func (reg *Registry) Equivalents(r *Resource) []*Resource {
	var equivalents []*Resource
	for _, other := range reg.versionsOf(r.Main()) {
		if r.Parent != nil {
			other = other.Sub(r.Subresource)
		}
		if other != nil && other.GroupVersion != r.GroupVersion {
			equivalents = append(equivalents, other)
		}
	}
	return equivalents
}

func (reg *Registry) versionsOf(r *Resource) []*Resource {
	if r.Dynamic != nil {
		return r.Dynamic.Resources
	}
	var served []*Resource
	for gv := range r.versions {
		if other := reg.Version(gv).Resource(r.Plural); other != nil {
			served = append(served, other)
		}
	}
	// A rule that names several versions must get the same one each time.
	slices.SortFunc(served, func(a, b *Resource) int {
		return strings.Compare(a.GroupVersion.String(), b.GroupVersion.String())
	})
	return served
}
