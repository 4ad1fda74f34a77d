package podspec

import (
	corev1 "k8s.io/api/core/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource/validation"
)

func environment(container validation.Field, c *corev1.Container) {
	for i := range c.Env {
		variable := &c.Env[i]
		if variable.ValueFrom == nil && len(utilvalidation.IsRelaxedEnvVarName(variable.Name)) == 0 {
			continue
		}
		f := container.Child("env").Index(i)
		required(f, "name", variable.Name, variableName)
		if variable.ValueFrom != nil {
			valueFrom(f.Child("valueFrom"), variable)
		}
	}
	for i, from := range c.EnvFrom {
		list := container.Child("envFrom")
		f := list.Index(i)
		optional(f, "prefix", from.Prefix, variableName)
		if from.ConfigMapRef != nil {
			required(f.Child("configMapRef"), "name", from.ConfigMapRef.Name, sourceName)
		}
		if from.SecretRef != nil {
			required(f.Child("secretRef"), "name", from.SecretRef.Name, sourceName)
		}
		switch {
		case from.ConfigMapRef == nil && from.SecretRef == nil:
			list.Invalid("", "must specify one of: `configMapRef` or `secretRef`")
		case from.ConfigMapRef != nil && from.SecretRef != nil:
			list.Invalid("", "may not have more than one field specified at a time")
		}
	}
}

func variableName(f validation.Field, name string) bool {
	return f.Format(name, utilvalidation.IsRelaxedEnvVarName)
}

// sourceName lets a name end in a dash, as the prefix of a generated one may.
func sourceName(f validation.Field, name string) bool {
	return f.Problems(name, validation.SubdomainName(name, true))
}

func valueFrom(f validation.Field, variable *corev1.EnvVar) {
	from, sources := variable.ValueFrom, 0
	if from.FieldRef != nil {
		sources++
		volume.ValidateFieldRef(f.Child("fieldRef"), from.FieldRef, volume.InEnv)
	}
	if from.ResourceFieldRef != nil {
		sources++
		volume.ValidateResourceFieldRef(f.Child("resourceFieldRef"), from.ResourceFieldRef, volume.InEnv)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		sources++
		keyRef(f.Child("configMapKeyRef"), ref.Name, ref.Key)
	}
	if ref := from.SecretKeyRef; ref != nil {
		sources++
		keyRef(f.Child("secretKeyRef"), ref.Name, ref.Key)
	}
	if from.FileKeyRef != nil {
		sources++
		fileKeyRef(f.Child("fileKeyRef"), from.FileKeyRef)
	}
	switch {
	case sources == 0 && f.Enabled("EnvFiles"):
		f.Invalid("", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef`, `secretKeyRef` or `fileKeyRef`")
	case sources == 0:
		f.Invalid("", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`")
	case variable.Value != "":
		f.Invalid("", "may not be specified when `value` is not empty")
	case sources > 1:
		f.Invalid("", "may not have more than one field specified at a time")
	}
}

func keyRef(f validation.Field, name, key string) {
	f.Child("name").DNSSubdomain(name)
	if present(f, "key", key) {
		f.Child("key").ConfigKey(key)
	}
}

func fileKeyRef(f validation.Field, ref *corev1.FileKeySelector) {
	required(f, "key", ref.Key, variableName)
	required(f, "volumeName", ref.VolumeName, validation.Field.DNSLabel)
	if present(f, "path", ref.Path) {
		volume.NoBacksteps(f.Child("path"), ref.Path)
	}
}

// envFileVolumes requires that each file of variables is in an empty directory of the pod.
func (v *validator) envFileVolumes(spec validation.Field) {
	var isEmptyDir map[string]bool
	for place, c := range Containers(v.spec) {
		for i := range c.Env {
			from := c.Env[i].ValueFrom
			if from == nil || from.FileKeyRef == nil {
				continue
			}
			if isEmptyDir == nil {
				isEmptyDir = emptyDirs(v.spec.Volumes)
			}
			f := place.In(spec).Child("env").Index(i).Child("valueFrom", "fileKeyRef", "volumeName")
			name := from.FileKeyRef.VolumeName
			if empty, found := isEmptyDir[name]; !found {
				f.NotFound(name)
			} else if !empty {
				f.Invalid(name, "referenced volume must be of type emptyDir")
			}
		}
	}
}

// emptyDirs says of every volume, valid or not, whether it is an empty directory.
func emptyDirs(volumes []corev1.Volume) map[string]bool {
	isEmptyDir := make(map[string]bool, len(volumes))
	for i := range volumes {
		isEmptyDir[volumes[i].Name] = volumes[i].EmptyDir != nil
	}
	return isEmptyDir
}
