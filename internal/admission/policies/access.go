package policies

import (
	"cmp"
	"fmt"

	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/check"
	"github.com/keelson/keelson/internal/registry"
)

// RequireParamAccess refuses a policy or binding whose author may not read its parameters, which its messages could reveal.
func RequireParamAccess(a *registry.Attributes, judge authorizer.UnconditionalAuthorizer) error {
	var at, detail string
	switch obj := a.Object.(type) {
	case *v1.ValidatingAdmissionPolicy:
		kind := obj.Spec.ParamKind
		if old, updating := a.Old.(*v1.ValidatingAdmissionPolicy); kind == nil || updating && check.Equal(kind, old.Spec.ParamKind) || mayGet(a, judge, kind, "*", "*") {
			return nil
		}
		at, detail = "paramKind", fmt.Sprintf("all objects of the referenced paramKind (kind=%s, apiVersion=%s)", kind.Kind, kind.APIVersion)
	case *v1.ValidatingAdmissionPolicyBinding:
		ref := obj.Spec.ParamRef
		old, updating := a.Old.(*v1.ValidatingAdmissionPolicyBinding)
		if ref == nil || updating && check.Equal(ref, old.Spec.ParamRef) && obj.Spec.PolicyName == old.Spec.PolicyName {
			return nil
		}
		p, err := registry.For[*v1.ValidatingAdmissionPolicy](a.Registry).Peek("", obj.Spec.PolicyName)
		if err != nil {
			return err
		}
		var kind *v1.ParamKind
		if p != nil {
			kind = p.Spec.ParamKind
		}
		if mayGet(a, judge, kind, cmp.Or(ref.Namespace, "*"), cmp.Or(ref.Name, "*")) {
			return nil
		}
		at, detail = "paramRef", "the object referenced by paramRef"
	default:
		return nil
	}
	return apierrors.NewInvalid(a.Resource.Body.GroupKind(), a.Name, field.ErrorList{
		field.Forbidden(field.NewPath("spec", at), fmt.Sprintf(`user %v must have "get" permission on %s`, a.User, detail)),
	})
}

// mayGet asks about every resource where the kind is nil or is not served.
func mayGet(a *registry.Attributes, judge authorizer.UnconditionalAuthorizer, kind *v1.ParamKind, namespace, name string) bool {
	question := authorizer.AttributesRecord{
		User: a.User, Verb: "get", ResourceRequest: true, APIGroup: "*", APIVersion: "*", Resource: "*", Namespace: namespace, Name: name,
	}
	if kind != nil {
		if gv, err := schema.ParseGroupVersion(kind.APIVersion); err == nil {
			question.APIGroup, question.APIVersion = gv.Group, gv.Version
		}
		if row, err := paramRow(a.Registry, *kind); err == nil {
			question.Resource = row.Plural
		}
	}
	decision, _, _ := judge.Authorize(a.Context, question)
	return decision == authorizer.DecisionAllow
}
