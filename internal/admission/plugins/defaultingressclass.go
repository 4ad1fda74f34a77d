package plugins

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/apis/networking"
	"github.com/keelson/keelson/internal/resource"
)

// defaultIngressClass gives the default class to a new Ingress that names none.
func defaultIngressClass(in inputs) admission.Plugin {
	isDefault := func(class *networkingv1.IngressClass) bool {
		return class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
	}
	fallback := defaultClassView(in.Registry, isDefault, newestFirst)
	return admission.Plugin{Mutate: func(a *resource.Attributes) error {
		ingress, ok := a.Object.(*networkingv1.Ingress)
		if !ok || a.Operation != resource.Creating || ingress.Spec.IngressClassName != nil ||
			metav1.HasAnnotation(ingress.ObjectMeta, networking.ClassAnnotation) {
			return nil
		}
		class, err := fallback.Get()
		if class != nil {
			ingress.Spec.IngressClassName = new(class.Name)
		}
		return err
	}}
}
