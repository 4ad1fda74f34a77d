package plugins

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// alwaysDeny refuses every write.
func alwaysDeny(inputs) admission.Plugin {
	return admission.Plugin{Mutate: func(a *resource.Attributes) error {
		return forbidden(a, errors.New("admission control is denying all modifications"))
	}}
}

// namespaceExists refuses writes in a namespace that is absent.
func namespaceExists(in inputs) admission.Plugin {
	return admission.Plugin{Validate: func(a *resource.Attributes) (err error) {
		if a.Namespace != "" && a.Operation != resource.Connecting {
			_, err = match.NamespaceObject(in.Registry, a.Namespace)
		}
		return err
	}}
}

// namespaceAutoProvision creates the namespace of a new object.
func namespaceAutoProvision(in inputs) admission.Plugin {
	namespaces := client.For[*corev1.Namespace](in.Registry)
	return admission.Plugin{Mutate: func(a *resource.Attributes) error {
		if a.Operation != resource.Creating || a.DryRun || a.Namespace == "" || namespaces.Entry("", a.Namespace) != nil {
			return nil
		}
		_, err := namespaces.Create(a.Context, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.Namespace}})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return forbidden(a, err)
		}
		return nil
	}}
}

// denyServiceExternalIPs lets Services keep and drop external IPs, but gain none.
func denyServiceExternalIPs(inputs) admission.Plugin {
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		service, isService := a.Object.(*corev1.Service)
		if !isService || a.Resource.Subresource != "" {
			return nil
		}
		old, _ := a.Old.(*corev1.Service)
		for _, ip := range service.Spec.ExternalIPs {
			if old == nil || !slices.Contains(old.Spec.ExternalIPs, ip) {
				return forbidden(a, errors.New("Use of external IPs is denied by admission control")) //nolint:staticcheck // kube-apiserver's words
			}
		}
		return nil
	}}
}
