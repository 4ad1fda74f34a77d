package podspec

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/resource/validation"
)

func isCompute(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func isPodLevel(name corev1.ResourceName) bool { return isCompute(name) || isHugePages(name) }

// isNative reports whether Kubernetes, and not a vendor, defines the resource.
func isNative(name corev1.ResourceName) bool {
	return !strings.Contains(string(name), "/") || strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// IsExtended reports whether the name is a vendor's, and one that a quota can limit.
func IsExtended(name corev1.ResourceName) bool {
	const quota = corev1.DefaultResourceRequestsPrefix
	return !isNative(name) && !strings.HasPrefix(string(name), quota) && len(utilvalidation.IsQualifiedName(quota+string(name))) == 0
}

// isCount reports whether the name is of a standard resource that counts objects.
func isCount(name corev1.ResourceName) bool {
	switch name {
	case "pods", "resourcequotas", "services", "replicationcontrollers", "secrets", "configmaps", "persistentvolumeclaims",
		"services.nodeports", "services.loadbalancers":
		return true
	}
	return false
}

func isStandard(name corev1.ResourceName) bool {
	switch name {
	case "cpu", "memory", "ephemeral-storage", "storage", "requests.cpu", "requests.memory", "requests.ephemeral-storage",
		"requests.storage", "limits.cpu", "limits.memory", "limits.ephemeral-storage":
		return true
	}
	return isCount(name) || isHugePages(name) || strings.HasPrefix(string(name), corev1.ResourceRequestsHugePagesPrefix)
}

func resourceName(f validation.Field, name corev1.ResourceName) bool {
	if name != "cpu" && name != "memory" && !f.Problems(name, utilvalidation.IsQualifiedName(string(name))) {
		return false
	}
	if !strings.Contains(string(name), "/") && !isStandard(name) {
		f.Invalid(name, "must be a standard resource type or fully qualified")
		return false
	}
	return true
}

// ContainerResourceName requires the name of something that a container can ask for.
func ContainerResourceName(f validation.Field, name corev1.ResourceName) {
	resourceName(f, name)
	switch {
	case !strings.Contains(string(name), "/") && !isPodLevel(name) && name != corev1.ResourceEphemeralStorage:
		f.Invalid(name, "must be a standard resource for containers")
	case !isNative(name) && !IsExtended(name):
		f.Invalid(name, "doesn't follow extended resource name standard")
	}
}

func podResourceName(f validation.Field, name corev1.ResourceName) {
	if resourceName(f, name) && !isPodLevel(name) {
		f.NotSupported(name, "cpu", "hugepages-", "memory")
	}
}

func resourceAmount(f validation.Field, name corev1.ResourceName, amount resource.Quantity) {
	if amount.Sign() < 0 {
		f.Invalid(amount.String(), "must be greater than or equal to 0")
	}
	if amount.MilliValue()%1000 != 0 && (isCount(name) || IsExtended(name)) {
		f.Invalid(amount, "must be an integer")
	}
}
