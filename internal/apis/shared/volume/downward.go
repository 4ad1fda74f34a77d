package volume

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/resource/validation"
)

// A Use is where a reference to the downward API stands.
type Use bool

// The two uses.
const (
	InVolume Use = true
	InEnv    Use = false
)

func (u Use) fieldPaths() []string {
	if u == InVolume {
		return []string{"metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"}
	}
	return []string{
		"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
		"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
	}
}

// DefaultFieldRef fills in the version of a reference, which may be nil.
func DefaultFieldRef(ref *corev1.ObjectFieldSelector) {
	if ref != nil && ref.APIVersion == "" {
		ref.APIVersion = "v1"
	}
}

// ValidateFieldRef checks the reference at f to a field of the pod.
func ValidateFieldRef(f validation.Field, ref *corev1.ObjectFieldSelector, use Use) {
	at := f.Child("fieldPath")
	if !f.Child("apiVersion").Present(ref.APIVersion) || !at.Present(ref.FieldPath) {
		return
	}
	refuse := func(why string) { at.Invalid(ref.FieldPath, "error converting fieldPath: "+why) }
	if ref.APIVersion != "v1" {
		refuse("unsupported pod version: " + ref.APIVersion)
		return
	}
	if name, key, subscripted := splitSubscript(ref.FieldPath); subscripted {
		switch name {
		case "metadata.annotations":
			f.QualifiedName(strings.ToLower(key))
		case "metadata.labels":
			f.QualifiedName(key)
		default:
			refuse("field label does not support subscript: " + ref.FieldPath)
		}
		return
	}
	name := ref.FieldPath
	if name == "spec.host" {
		name = "spec.nodeName"
	}
	switch {
	case slices.Contains(use.fieldPaths(), name):
	case slices.Contains((!use).fieldPaths(), name), name == "spec.restartPolicy", name == "spec.schedulerName", name == "status.phase":
		at.NotSupported(name, use.fieldPaths()...)
	default:
		refuse("field label not supported: " + name)
	}
}

// splitSubscript takes apart a path such as metadata.labels['app'].
func splitSubscript(path string) (name, key string, ok bool) {
	rest, closed := strings.CutSuffix(path, "']")
	name, key, opened := strings.Cut(rest, "['")
	return name, key, closed && opened && name != ""
}

// ValidateResourceFieldRef checks the reference at f to a container's request or limit.
func ValidateResourceFieldRef(f validation.Field, ref *corev1.ResourceFieldSelector, use Use) {
	side, resource, _ := strings.Cut(ref.Resource, ".")
	if strings.HasPrefix(resource, corev1.ResourceHugePagesPrefix) {
		resource = "hugepages"
	} else if resource == "hugepages" {
		resource = ""
	}
	known := (side == "limits" || side == "requests") &&
		slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "hugepages"}, resource)
	switch {
	case use == InVolume && ref.ContainerName == "":
		f.Child("containerName").Required("")
	case ref.Resource == "":
		f.Child("resource").Required("")
	case !known:
		f.Child("resource").NotSupported(ref.Resource, "limits.cpu", "limits.ephemeral-storage", "limits.memory",
			"requests.cpu", "requests.ephemeral-storage", "requests.memory")
	}
	if !known || ref.Divisor.IsZero() {
		return
	}
	const sizes = "1, 1k, 1M, 1G, 1T, 1P, 1E, 1Ki, 1Mi, 1Gi, 1Ti, 1Pi, 1Ei"
	divisor := ref.Divisor.String()
	switch {
	case resource == "cpu":
		if divisor != "1m" && divisor != "1" {
			f.Child("divisor").Invalid(ref.Resource, "only divisor's values 1m and 1 are supported with the cpu resource")
		}
	case !slices.Contains(strings.Split(sizes, ", "), divisor):
		if resource == "ephemeral-storage" {
			resource = "local ephemeral storage"
		}
		f.Child("divisor").Invalid(ref.Resource, "only divisor's values "+sizes+" are supported with the "+resource+" resource")
	}
}
