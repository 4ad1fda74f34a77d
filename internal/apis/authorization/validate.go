package authorization

import (
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/resource/validation"
)

// refusal returns what the rules find wrong with a review. kube-apiserver names no kind in it.
func refusal[T any](rules func(validation.Field, T), review T) error {
	if errs := validation.Run(func(f validation.Field) { rules(f, review) }); len(errs) > 0 {
		return apierrors.NewInvalid(schema.GroupKind{Group: authorizationv1.GroupName}, "", errs)
	}
	return nil
}

func validateAccessReview(f validation.Field, r accessReview) {
	validateSpec(f.Child("spec"), r.Spec)
	validateNoMeta(f, r.ObjectMeta, "must be empty")
}

func validateSelfReview(f validation.Field, r selfReview) {
	validateOneQuestion(f.Child("spec"), r.Spec.ResourceAttributes, r.Spec.NonResourceAttributes)
	validateSelectors(f.Child("spec"), r.Spec.ResourceAttributes)
	validateNoMeta(f, r.ObjectMeta, "must be empty")
}

func validateLocalReview(f validation.Field, r localReview) {
	spec := f.Child("spec")
	validateSpec(spec, r.Spec)
	validateNoMeta(f, r.ObjectMeta, "must be empty except for namespace")
	if resource := r.Spec.ResourceAttributes; resource != nil && resource.Namespace != r.Namespace {
		f.Child("spec.resourceAttributes.namespace").Invalid(resource.Namespace, "must match metadata.namespace")
	}
	if path := r.Spec.NonResourceAttributes; path != nil {
		f.Child("spec.nonResourceAttributes").Invalid(shownPath(*path), "disallowed on this kind of request")
	}
}

// shownPath is NonResourceAttributes as messages spell it.
type shownPath struct{ Path, Verb string }

func validateSpec(f validation.Field, spec authorizationv1.SubjectAccessReviewSpec) {
	validateOneQuestion(f, spec.ResourceAttributes, spec.NonResourceAttributes)
	if spec.User == "" && len(spec.Groups) == 0 {
		f.Child("user").Invalid("", "at least one of user or group must be specified")
	}
	validateSelectors(f, spec.ResourceAttributes)
}

func validateOneQuestion(spec validation.Field, resource *authorizationv1.ResourceAttributes, path *authorizationv1.NonResourceAttributes) {
	if resource != nil && path != nil {
		spec.Child("nonResourceAttributes").Invalid(shownPath(*path), "cannot be specified in combination with resourceAttributes")
	} else if resource == nil && path == nil {
		spec.Child("resourceAttributes").Invalid(path, "exactly one of nonResourceAttributes or resourceAttributes must be specified")
	}
}

func validateSelectors(spec validation.Field, resource *authorizationv1.ResourceAttributes) {
	if resource == nil {
		return
	}
	if s := resource.FieldSelector; s != nil {
		list := validateOneForm(spec.Child("resourceAttributes", "fieldSelector"), s.RawSelector, len(s.Requirements))
		options := metavalidation.FieldSelectorValidationOptions{AllowUnknownOperatorInRequirement: true}
		for i, r := range s.Requirements {
			list.Add(metavalidation.ValidateFieldSelectorRequirement(r, options, list.Index(i).Path())...)
		}
	}
	if s := resource.LabelSelector; s != nil {
		list := validateOneForm(spec.Child("resourceAttributes", "labelSelector"), s.RawSelector, len(s.Requirements))
		options := metavalidation.LabelSelectorValidationOptions{AllowUnknownOperatorInRequirement: true}
		for i, r := range s.Requirements {
			list.Add(metavalidation.ValidateLabelSelectorRequirement(r, options, list.Index(i).Path())...)
		}
	}
}

// validateOneForm requires that a selector is either text or a list, and returns the list's field.
func validateOneForm(selector validation.Field, text string, requirements int) validation.Field {
	list := selector.Child("requirements")
	if text != "" && requirements > 0 {
		selector.Child("rawSelector").Invalid(text, "may not specified at the same time as requirements")
	} else if text == "" && requirements == 0 {
		list.Required(fmt.Sprintf("when %s is specified, requirements or rawSelector is required", selector.Path()))
	}
	return list
}

func validateNoMeta(f validation.Field, meta metav1.ObjectMeta, detail string) {
	if !validation.Equal(meta, metav1.ObjectMeta{Namespace: meta.Namespace, ManagedFields: meta.ManagedFields}) {
		f.Child("metadata").Invalid(meta, detail)
	}
}
