package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/keelson/keelson/internal/resource/validation"
)

// These rules of pods hold in other kinds too: quotas, limits, nodes and runtime classes.

// IsNativeResource reports whether Kubernetes, and not a vendor, defines the resource.
func IsNativeResource(name corev1.ResourceName) bool { return isNative(name) }

// IsQuotaResource reports whether the name is one of the standard ones that a quota can limit.
func IsQuotaResource(name corev1.ResourceName) bool {
	return isStandard(name) && name != corev1.ResourceStorage
}

// ResourceName requires a standard name, or one with a domain.
func ResourceName(f validation.Field, name corev1.ResourceName) { resourceName(f, name) }

// ResourceAmount requires an amount that is not negative, and whole if the resource is counted.
func ResourceAmount(f validation.Field, name corev1.ResourceName, amount resource.Quantity) {
	resourceAmount(f, name, amount)
}

// ValidateOverhead checks what a runtime adds to the resources of each pod.
func ValidateOverhead(f validation.Field, overhead corev1.ResourceList) {
	new(validator).requirements(f, &corev1.ResourceRequirements{Limits: overhead}, ContainerResourceName)
}

// DeprecatedNodeLabel returns what to say about a label that nodes no longer get, or nothing.
func DeprecatedNodeLabel(key string) string { return deprecatedNodeLabel(key) }
