package core

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func serviceAccounts() *resource.Resource {
	return resource.Define(resource.Kind[*corev1.ServiceAccount]{
		Names:         namespaced("ServiceAccount", "serviceaccounts", "sa"),
		PrepareCreate: func(_ *resource.Request, a *corev1.ServiceAccount) { keepOnlySecretNames(a) },
		PrepareUpdate: func(_ *resource.Request, a, _ *corev1.ServiceAccount) { keepOnlySecretNames(a) },
		Validate:      validateServiceAccount,
		ValidateUpdate: func(f validation.Field, a, old *corev1.ServiceAccount) {
			f.StrictMetaUpdate(a, old)
			validateServiceAccount(f, a)
		},
		Warn:     warnServiceAccount,
		Deletion: resource.Deletion[*corev1.ServiceAccount]{ReturnsObject: true},
		Actions:  []*resource.Resource{serviceAccountToken()},
		Columns: []resource.Column[*corev1.ServiceAccount]{
			resource.NameColumn[*corev1.ServiceAccount](),
			resource.Number("Secrets", corev1.ServiceAccount{}.SwaggerDoc()["secrets"],
				func(a *corev1.ServiceAccount) int { return len(a.Secrets) }).As("string"),
			resource.AgeColumn[*corev1.ServiceAccount](),
		},
	})
}

func keepOnlySecretNames(a *corev1.ServiceAccount) {
	for i, secret := range a.Secrets {
		a.Secrets[i] = corev1.ObjectReference{Name: secret.Name}
	}
}

func validateServiceAccount(f validation.Field, a *corev1.ServiceAccount) {
	f.Meta(a, validation.Namespaced, validation.SubdomainName)
}

func warnServiceAccount(a, old *corev1.ServiceAccount) []string {
	const annotation = "kubernetes.io/enforce-mountable-secrets"
	if !metav1.HasAnnotation(a.ObjectMeta, annotation) || old != nil && metav1.HasAnnotation(old.ObjectMeta, annotation) {
		return nil
	}
	return []string{"metadata.annotations[" + annotation + "]: deprecated in v1.32+; " +
		"prefer separate namespaces to isolate access to mounted secrets"}
}
