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
	}
	switch {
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
