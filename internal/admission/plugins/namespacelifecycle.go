package plugins

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// namespaceLifecycle keeps objects out of namespaces that are absent or being deleted,
// and keeps the system's namespaces from being deleted.
func namespaceLifecycle(in inputs) admission.Plugin {
	namespaces := client.For[*corev1.Namespace](in.Registry)
	return admission.Plugin{Mutate: func(a *resource.Attributes) error {
		if a.Operation == resource.Deleting {
			immortal := a.Name == metav1.NamespaceDefault || a.Name == metav1.NamespaceSystem || a.Name == metav1.NamespacePublic
			if immortal && is(a, "", "namespaces") {
				return forbidden(a, errors.New("this namespace may not be deleted"))
			}
			return nil
		}
		// An object that has outlived its namespace must be able to lose its finalizers.
		if a.Operation == resource.Updating && a.Level().AtLeast(37) {
			return nil
		}
		// An access review must not reveal whether a namespace exists.
		if a.Namespace == "" || is(a, "authorization.k8s.io", "localsubjectaccessreviews") {
			return nil
		}
		namespace, err := namespaces.GetCached("", a.Namespace)
		switch {
		case err != nil:
			return err
		case namespace == nil:
			return apierrors.NewNotFound(corev1.Resource("namespaces"), a.Namespace)
		case a.Operation != resource.Creating || namespace.Status.Phase != corev1.NamespaceTerminating:
			return nil
		}
		refusal := forbidden(a, fmt.Errorf("unable to create new content in namespace %s because it is being terminated", a.Namespace))
		refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{
			Type:    corev1.NamespaceTerminatingCause,
			Message: fmt.Sprintf("namespace %s is being terminated", a.Namespace),
			Field:   "metadata.namespace",
		}}
		return refusal
	}}
}
