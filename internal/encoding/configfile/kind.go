package configfile

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// RequireKind returns an error unless what was read from a file is the kind, in one of the API versions.
func RequireKind(path string, got metav1.TypeMeta, kind string, apiVersions ...string) error {
	var errs field.ErrorList
	if !slices.Contains(apiVersions, got.APIVersion) {
		errs = append(errs, field.NotSupported(field.NewPath("apiVersion"), got.APIVersion, apiVersions))
	}
	if got.Kind != kind {
		errs = append(errs, field.NotSupported(field.NewPath("kind"), got.Kind, []string{kind}))
	}
	return Invalid(path, errs)
}

// RequireServerKind is RequireKind for any version of apiserver.config.k8s.io.
func RequireServerKind(path string, got metav1.TypeMeta, kind string) error {
	const group = "apiserver.config.k8s.io/"
	return RequireKind(path, got, kind, group+"v1", group+"v1beta1", group+"v1alpha1")
}
