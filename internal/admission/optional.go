package admission

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/registry"
)

// alwaysDeny refuses every write.
func alwaysDeny(Config) Plugin {
	return Plugin{Mutate: func(a *registry.Attributes) error {
		return forbidden(a, errors.New("admission control is denying all modifications"))
	}}
}

// namespaceExists refuses writes in a namespace that is absent.
func namespaceExists(config Config) Plugin {
	return Plugin{Validate: func(a *registry.Attributes) (err error) {
		if a.Namespace != "" && a.Operation != registry.Connecting {
			_, err = match.NamespaceObject(config.Registry, a.Namespace)
		}
		return err
	}}
}

// namespaceAutoProvision creates the namespace of a new object.
func namespaceAutoProvision(config Config) Plugin {
	namespaces := registry.For[*corev1.Namespace](config.Registry)
	return Plugin{Mutate: func(a *registry.Attributes) error {
		if a.Operation != registry.Creating || a.DryRun || a.Namespace == "" || namespaces.Entry("", a.Namespace) != nil {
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
func denyServiceExternalIPs(Config) Plugin {
	return Plugin{Validate: func(a *registry.Attributes) error {
		service, isService := a.Object.(*corev1.Service)
		if !isService || a.Resource.Subresource != "" {
			return nil
		}
		old, _ := a.Old.(*corev1.Service)
		for _, ip := range service.Spec.ExternalIPs {
			if old == nil || !slices.Contains(old.Spec.ExternalIPs, ip) {
				return forbidden(a, errors.New("Use of external IPs is denied by admission control")) //nolint:staticcheck // the reference's words
			}
		}
		return nil
	}}
}
