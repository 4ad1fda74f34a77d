package networking

import (
	networkingv1 "k8s.io/api/networking/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type ingressClass = *networkingv1.IngressClass

func ingressClasses() *resource.Resource {
	return resource.Define(resource.Kind[ingressClass]{
		Names: names("IngressClass", "ingressclasses", false),
		Default: func(c ingressClass) {
			if p := c.Spec.Parameters; p != nil && p.Scope == nil {
				p.Scope = ptr.To(networkingv1.IngressClassParametersReferenceScopeCluster)
			}
		},
		Generation: func(c, old ingressClass) bool { return !validation.Equal(c.Spec, old.Spec) },
		Validate: func(f validation.Field, c ingressClass) {
			f.Meta(c, validation.ClusterScoped, validation.SubdomainName)
			validateIngressClassSpec(f.Child("spec"), c.Spec)
		},
		ValidateUpdate: func(f validation.Field, c, old ingressClass) {
			f.StrictMetaUpdate(c, old)
			f.Meta(c, validation.ClusterScoped, validation.SubdomainName)
			validateIngressClassSpec(f.Child("spec"), c.Spec)
			f.Child("spec", "controller").Immutable(c.Spec.Controller, old.Spec.Controller)
		},
		Columns: []resource.Column[ingressClass]{
			resource.NameColumn[ingressClass](),
			resource.Text("Controller", "Controller that is responsible for handling this class",
				func(c ingressClass) string { return c.Spec.Controller }),
			resource.Text("Parameters", "A reference to a resource with additional parameters", ingressClassParameters),
			resource.AgeColumn[ingressClass](),
		},
	})
}

func validateIngressClassSpec(f validation.Field, spec networkingv1.IngressClassSpec) {
	f.Child("controller").MaxLength(spec.Controller, 250)
	f.Add(utilvalidation.IsDomainPrefixedPath(f.Child("controller").Path(), spec.Controller)...)
	p := spec.Parameters
	if p == nil {
		return
	}
	f = f.Child("parameters")
	validateTypedReference(f, p.APIGroup, p.Kind, p.Name)
	scope, namespace := ptr.Deref(p.Scope, ""), f.Child("namespace")
	switch {
	case !validation.OneOf(f.Child("scope"), scope, "Cluster", "Namespace"):
	case scope == "Cluster":
		if p.Namespace != nil {
			namespace.Forbidden("`parameters.scope` is set to 'Cluster'")
		}
	case p.Namespace == nil:
		namespace.Required("`parameters.scope` is set to 'Namespace'")
	default:
		namespace.DNSLabel(*p.Namespace)
	}
}

func ingressClassParameters(c ingressClass) string {
	switch p := c.Spec.Parameters; {
	case p == nil:
		return "<none>"
	case p.APIGroup == nil:
		return p.Kind + "/" + p.Name
	default:
		return p.Kind + "." + *p.APIGroup + "/" + p.Name
	}
}
