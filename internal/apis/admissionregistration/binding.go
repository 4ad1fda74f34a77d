package admissionregistration

import (
	"cmp"

	v1 "k8s.io/api/admissionregistration/v1"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type binding = *v1.ValidatingAdmissionPolicyBinding

func bindings() *resource.Resource {
	return resource.Define(resource.Kind[binding]{
		Names:                  names("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
		RequireResourceVersion: true,
		Default:                func(b binding) { defaultMatchResources(b.Spec.MatchResources) },
		Generation:             func(b, old binding) bool { return !validation.Equal(b.Spec, old.Spec) },
		ValidateWithLookup:     refuseStaticName[binding],
		Validate:               validateBinding,
		ValidateUpdate:         func(f validation.Field, b, _ binding) { validateBinding(f, b) },
		Columns:                bindingColumns(func(b binding) string { return b.Spec.PolicyName }, func(b binding) *v1.ParamRef { return b.Spec.ParamRef }),
	})
}

func bindingColumns[T resource.Object](policyName func(T) string, paramRef func(T) *v1.ParamRef) []resource.Column[T] {
	return []resource.Column[T]{
		resource.NameColumn[T](),
		resource.Text("PolicyName", "PolicyName indicates the policy definition which the policy binding binded to", policyName),
		resource.Text("ParamRef", "ParamRef indicates the param resource which sets the configration param", //nolint:misspell // kube-apiserver's words
			func(b T) string { return paramCell(paramRef(b)) }),
		resource.AgeColumn[T](),
	}
}

func paramCell(ref *v1.ParamRef) string {
	switch {
	case ref == nil:
		return "<unset>"
	case ref.Name != "":
		return cmp.Or(ref.Namespace, "*") + "/" + ref.Name
	default:
		return ref.Selector.String()
	}
}

// validateTarget checks the fields of a spec that both kinds of binding have.
func validateTarget(f validation.Field, policyName string, params *v1.ParamRef, resources *v1.MatchResources) {
	if at := f.Child("policyName"); at.Present(policyName) {
		at.DNSSubdomain(policyName)
	}
	if params != nil {
		validateParamRef(f.Child("paramRef"), *params)
	}
	validateMatchResources(f.Child("matchResources"), resources)
}

func validateBinding(f validation.Field, b binding) {
	f.GenericMeta(b, validation.ClusterScoped, validation.SubdomainName)
	f = f.Child("spec")
	validateTarget(f, b.Spec.PolicyName, b.Spec.ParamRef, b.Spec.MatchResources)

	actions, seen := f.Child("validationActions"), map[v1.ValidationAction]bool{}
	for i, action := range b.Spec.ValidationActions {
		validation.OneOf(actions.Index(i), action, v1.Audit, v1.Deny, v1.Warn)
		unique(actions.Index(i), seen, action)
	}
	if seen[v1.Deny] && seen[v1.Warn] {
		actions.Invalid(b.Spec.ValidationActions, "must not contain both Deny and Warn "+
			"(repeating the same validation failure information in the API response and headers serves no purpose)")
	}
	if len(seen) == 0 {
		actions.Required("at least one validation action is required")
	}
}

func validateParamRef(f validation.Field, ref v1.ParamRef) {
	f.Child("name").Problems(ref.Name, validation.PathSegmentName(ref.Name, false))
	both := ref.Name != "" && ref.Selector != nil
	const exclusive = "name and selector are mutually exclusive"
	if both {
		f.Child("name").Forbidden(exclusive)
	}
	f.Child("selector").LabelSelector(ref.Selector)
	if both {
		f.Child("selector").Forbidden(exclusive)
	} else if ref.Name == "" && ref.Selector == nil {
		f.Required("one of name or selector must be specified")
	}
	if at, action := f.Child("parameterNotFoundAction"), ref.ParameterNotFoundAction; action == nil || *action == "" {
		at.Required("")
	} else {
		validation.OneOf(at, *action, v1.DenyAction, v1.AllowAction)
	}
}
