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
	switch a.Object.(type) {
	case *v1.ValidatingAdmissionPolicy, *v1.MutatingAdmissionPolicy:
		return requireKindAccess(a, auth)
	case *v1.ValidatingAdmissionPolicyBinding:
		return requireRefAccess(a, auth, client.For[*v1.ValidatingAdmissionPolicy](a.Registry).Resource())
	case *v1.MutatingAdmissionPolicyBinding:
		return requireRefAccess(a, auth, client.For[*v1.MutatingAdmissionPolicy](a.Registry).Resource())
	}
	return nil
}

// paramKindOf returns nil for anything but a policy with parameters.
func paramKindOf(obj resource.Object) *v1.ParamKind {
	switch p := obj.(type) {
	case *v1.ValidatingAdmissionPolicy:
		return p.Spec.ParamKind
	case *v1.MutatingAdmissionPolicy:
		return p.Spec.ParamKind
	}
	return nil
}

// paramRefOf returns nothing for anything but a binding.
func paramRefOf(obj resource.Object) (policyName string, ref *v1.ParamRef) {
	switch b := obj.(type) {
	case *v1.ValidatingAdmissionPolicyBinding:
		return b.Spec.PolicyName, b.Spec.ParamRef
	case *v1.MutatingAdmissionPolicyBinding:
		return b.Spec.PolicyName, b.Spec.ParamRef
	}
	return "", nil
}

func requireKindAccess(a *resource.Attributes, auth authorizer.UnconditionalAuthorizer) error {
	kind := paramKindOf(a.Object)
	if kind == nil || validation.Equal(kind, paramKindOf(a.Old)) {
		return nil
	}
	if mayRead(a, auth, kind, authorizer.AttributesRecord{Verb: "get", Namespace: "*", Name: "*"}) {
		return nil
	}
	return refuseParams(a, "paramKind", fmt.Sprintf(`user %v must have "get" permission on all objects of the referenced paramKind (kind=%s, apiVersion=%s)`,
		a.User, kind.Kind, kind.APIVersion))
}

func requireRefAccess(a *resource.Attributes, auth authorizer.UnconditionalAuthorizer, policies *resource.Resource) error {
	policyName, ref := paramRefOf(a.Object)
	oldPolicyName, oldRef := paramRefOf(a.Old)
	if ref == nil || validation.Equal(ref, oldRef) && policyName == oldPolicyName {
		return nil
	}
	p, err := client.Of[resource.Object](a.Registry, policies).Get(a.Context, "", policyName)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	kind := paramKindOf(p)
	question := authorizer.AttributesRecord{Verb: "get", Namespace: ref.Namespace, Name: ref.Name}
	if ref.Name == "" {
		question.Verb = "list" // a selector finds objects whose names the author need not know
	}
	if mayRead(a, auth, kind, question) {
		return nil
	}
	if p == nil {
		return refuseParams(a, "paramRef", fmt.Sprintf("unable to get policy %s to determine minimum required permissions "+
			"and user %v does not have %q permission for all groups, versions and resources", policyName, a.User, question.Verb))
	}
	who, verb := fmt.Sprint(a.User), question.Verb
	if _, mutating := p.(*v1.MutatingAdmissionPolicy); mutating {
		who, verb = verb, who // kube-apiserver mixes them up
	}
	return refuseParams(a, "paramRef", fmt.Sprintf("user %s does not have %q permission on the object referenced by paramRef", who, verb))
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
