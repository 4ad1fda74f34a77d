// Package authorization holds the kinds of authorization.k8s.io.
package authorization

import (
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/apis/shared/users"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type (
	accessReview = *authorizationv1.SubjectAccessReview
	localReview  = *authorizationv1.LocalSubjectAccessReview
	selfReview   = *authorizationv1.SelfSubjectAccessReview
	rulesReview  = *authorizationv1.SelfSubjectRulesReview
)

// Resources returns the group's resources.
func Resources() []*resource.Resource {
	return []*resource.Resource{
		resource.Action[localReview]{
			Prepare: prepareLocalReview,
			Do: func(req *resource.Request, r localReview) (runtime.Object, error) {
				r.Status = decide(req, subject(r.Spec), r.Spec.ResourceAttributes, nil)
				return r, nil
			},
		}.Resource(names("LocalSubjectAccessReview", "localsubjectaccessreviews", validation.Namespaced)),

		resource.Action[selfReview]{
			OlderVersion: "v1beta1",
			Prepare:      func(_ *resource.Request, r selfReview) error { return refusal(validateSelfReview, r) },
			Do: func(req *resource.Request, r selfReview) (runtime.Object, error) {
				r.Status = decide(req, req.User, r.Spec.ResourceAttributes, r.Spec.NonResourceAttributes)
				return r, nil
			},
		}.Resource(names("SelfSubjectAccessReview", "selfsubjectaccessreviews", validation.ClusterScoped)),

		resource.Action[rulesReview]{
			OlderVersion: "v1beta1",
			Prepare: func(_ *resource.Request, r rulesReview) error {
				if r.Spec.Namespace == "" {
					return apierrors.NewBadRequest("no namespace on request")
				}
				return nil
			},
			Do: func(req *resource.Request, r rulesReview) (runtime.Object, error) {
				r.Status = req.Registry.Authorizer().Rules(req.User, r.Spec.Namespace)
				r.ObjectMeta, r.Spec.Namespace = metav1.ObjectMeta{}, ""
				return r, nil
			},
		}.Resource(names("SelfSubjectRulesReview", "selfsubjectrulesreviews", validation.ClusterScoped)),

		resource.Action[accessReview]{
			Prepare: func(_ *resource.Request, r accessReview) error { return refusal(validateAccessReview, r) },
			Do: func(req *resource.Request, r accessReview) (runtime.Object, error) {
				r.Status = decide(req, subject(r.Spec), r.Spec.ResourceAttributes, r.Spec.NonResourceAttributes)
				return r, nil
			},
		}.Resource(names("SubjectAccessReview", "subjectaccessreviews", validation.ClusterScoped)),
	}
}

func prepareLocalReview(req *resource.Request, r localReview) error {
	if err := refusal(validateLocalReview, r); err != nil {
		return err
	}
	if r.Namespace != req.Namespace { // a mutating webhook has moved it
		return apierrors.NewBadRequest("spec.resourceAttributes.namespace must match namespace: " + req.Namespace)
	}
	return nil
}

func names(kind, plural string, scope validation.Scope) resource.Names {
	return resource.Names{GroupVersion: authorizationv1.SchemeGroupVersion, Kind: kind, Plural: plural, Namespaced: bool(scope)}
}

func subject(spec authorizationv1.SubjectAccessReviewSpec) user.Info {
	return &user.DefaultInfo{Name: spec.User, UID: spec.UID, Groups: spec.Groups, Extra: users.ConvertExtra[[]string](spec.Extra)}
}
