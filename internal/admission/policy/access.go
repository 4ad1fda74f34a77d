package policy

import (
	"fmt"

	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// RequireParamAccess refuses a policy or binding whose author may not read its parameters, which its messages could reveal.
func RequireParamAccess(a *resource.Attributes, auth authorizer.UnconditionalAuthorizer) error {
	switch obj := a.Object.(type) {
	case *v1.ValidatingAdmissionPolicy:
		return requireKindAccess(a, auth, obj.Spec.ParamKind)
	case *v1.ValidatingAdmissionPolicyBinding:
		return requireRefAccess(a, auth, obj.Spec)
	}
	return nil
}

func requireKindAccess(a *resource.Attributes, auth authorizer.UnconditionalAuthorizer, kind *v1.ParamKind) error {
	old, updating := a.Old.(*v1.ValidatingAdmissionPolicy)
	if kind == nil || updating && validation.Equal(kind, old.Spec.ParamKind) {
		return nil
	}
	if mayRead(a, auth, kind, authorizer.AttributesRecord{Verb: "get", Namespace: "*", Name: "*"}) {
		return nil
	}
	return refuseParams(a, "paramKind", fmt.Sprintf(`user %v must have "get" permission on all objects of the referenced paramKind (kind=%s, apiVersion=%s)`,
		a.User, kind.Kind, kind.APIVersion))
}

func requireRefAccess(a *resource.Attributes, auth authorizer.UnconditionalAuthorizer, spec v1.ValidatingAdmissionPolicyBindingSpec) error {
	ref := spec.ParamRef
	old, updating := a.Old.(*v1.ValidatingAdmissionPolicyBinding)
	if ref == nil || updating && validation.Equal(ref, old.Spec.ParamRef) && spec.PolicyName == old.Spec.PolicyName {
		return nil
	}
	p, err := client.For[*v1.ValidatingAdmissionPolicy](a.Registry).GetCached("", spec.PolicyName)
	if err != nil {
		return err
	}
	var kind *v1.ParamKind
	if p != nil {
		kind = p.Spec.ParamKind
	}
	question := authorizer.AttributesRecord{Verb: "get", Namespace: ref.Namespace, Name: ref.Name}
	if ref.Name == "" {
		question.Verb = "list" // a selector finds objects whose names the author need not know
	}
	if mayRead(a, auth, kind, question) {
		return nil
	}
	if p == nil {
		return refuseParams(a, "paramRef", fmt.Sprintf("unable to get policy %s to determine minimum required permissions "+
			"and user %v does not have %q permission for all groups, versions and resources", spec.PolicyName, a.User, question.Verb))
	}
	return refuseParams(a, "paramRef", fmt.Sprintf("user %v does not have %q permission on the object referenced by paramRef", a.User, question.Verb))
}

// mayRead completes a question with the user and the kind's resource, and asks it.
// It asks about every resource where the kind is nil or is not served.
func mayRead(a *resource.Attributes, auth authorizer.UnconditionalAuthorizer, kind *v1.ParamKind, question authorizer.AttributesRecord) bool {
	question.User, question.ResourceRequest = a.User, true
	question.APIGroup, question.APIVersion, question.Resource = "*", "*", "*"
	if kind != nil {
		if gv, err := schema.ParseGroupVersion(kind.APIVersion); err == nil {
			question.APIGroup, question.APIVersion = gv.Group, gv.Version
		}
		if res, err := paramResource(a.Registry, *kind); err == nil {
			question.Resource = res.Plural
		}
	}
	decision, _, _ := auth.Authorize(a.Context, question)
	return decision == authorizer.DecisionAllow
}

func refuseParams(a *resource.Attributes, name, detail string) error {
	return apierrors.NewInvalid(a.Resource.Body.GroupKind(), a.Name, field.ErrorList{field.Forbidden(field.NewPath("spec", name), detail)})
}
