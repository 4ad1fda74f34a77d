package core

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func namespaces() *resource.Resource {
	phase := func(n *corev1.Namespace) string { return string(n.Status.Phase) }
	return resource.Define(resource.Kind[*corev1.Namespace]{
		Names:          clusterScoped("Namespace", "namespaces", "ns"),
		OmitVerbs:      []resource.Verb{resource.DeleteCollection},
		Default:        defaultNamespace,
		PrepareCreate:  prepareNamespace,
		PrepareUpdate:  func(_ *resource.Request, n, old *corev1.Namespace) { n.Spec, n.Status = old.Spec, old.Status },
		Validate:       validateNamespace,
		ValidateUpdate: validateNamespaceUpdate,
		Canonicalize:   defaultNamespace,
		ResetFields:    []string{"status"},
		Deletion: resource.Deletion[*corev1.Namespace]{
			ReturnsObject: true,
			Terminate:     func(n *corev1.Namespace) { n.Status.Phase = corev1.NamespaceTerminating },
			Held:          func(n *corev1.Namespace) bool { return len(n.Spec.Finalizers) > 0 },
		},
		Fields: []resource.Field[*corev1.Namespace]{{Name: "status.phase", Value: phase}},
		Columns: []resource.Column[*corev1.Namespace]{
			resource.NameColumn[*corev1.Namespace](),
			resource.Text("Status", "The status of the namespace", phase),
			resource.AgeColumn[*corev1.Namespace](),
		},
		Subresources: []resource.Subresource[*corev1.Namespace]{{
			Name:        "status",
			Prepare:     func(_ *resource.Request, n, old *corev1.Namespace) { n.Spec = old.Spec },
			Validate:    validateNamespaceStatus,
			ResetFields: []string{"spec"},
		}, {
			Name:    "finalize",
			Verbs:   []resource.Verb{resource.Update},
			Prepare: func(_ *resource.Request, n, old *corev1.Namespace) { n.Status = old.Status },
			Validate: func(f validation.Field, n, old *corev1.Namespace) {
				f.StrictMetaUpdate(n, old)
				for i, finalizer := range n.Spec.Finalizers {
					validateNamespaceFinalizer(f.Child("spec", "finalizers").Index(i), finalizer)
				}
			},
			ResetFields: []string{"status"},
		}},
	})
}

// systemNamespaces returns the namespaces that every server has.
func systemNamespaces() []resource.Object {
	var objects []resource.Object
	for _, name := range []string{metav1.NamespaceSystem, metav1.NamespacePublic, metav1.NamespaceDefault, corev1.NamespaceNodeLease} {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return objects
}

func defaultNamespace(n *corev1.Namespace) {
	if n.Name != "" {
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelMetadataName, n.Name)
	}
	if n.Status.Phase == "" {
		n.Status.Phase = corev1.NamespaceActive
	}
}

func prepareNamespace(_ *resource.Request, n *corev1.Namespace) {
	n.Status = corev1.NamespaceStatus{Phase: corev1.NamespaceActive}
	if !slices.Contains(n.Spec.Finalizers, corev1.FinalizerKubernetes) {
		n.Spec.Finalizers = append(n.Spec.Finalizers, corev1.FinalizerKubernetes)
	}
}

func validateNamespace(f validation.Field, n *corev1.Namespace) {
	f.Meta(n, validation.ClusterScoped, validation.LabelName)
	for _, finalizer := range n.Spec.Finalizers {
		validateNamespaceFinalizer(f.Child("spec", "finalizers"), finalizer)
	}
}

func validateNamespaceFinalizer(f validation.Field, finalizer corev1.FinalizerName) {
	f.QualifiedName(string(finalizer))
	f.StandardFinalizer(string(finalizer))
}

func validateNamespaceUpdate(f validation.Field, n, old *corev1.Namespace) {
	validateNamespace(f, n)
	f.StrictMetaUpdate(n, old)
}

func validateNamespaceStatus(f validation.Field, n, old *corev1.Namespace) {
	f.StrictMetaUpdate(n, old)
	phase := f.Child("status", "Phase")
	switch deleted := !n.DeletionTimestamp.IsZero(); {
	case !deleted && n.Status.Phase != corev1.NamespaceActive:
		phase.Invalid(n.Status.Phase, "may only be 'Active' if `deletionTimestamp` is empty")
	case deleted && n.Status.Phase != corev1.NamespaceTerminating:
		phase.Invalid(n.Status.Phase, "may only be 'Terminating' if `deletionTimestamp` is not empty")
	}
}
