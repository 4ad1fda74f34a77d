package core

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func configMaps() *resource.Resource {
	return resource.Define(resource.Kind[*corev1.ConfigMap]{
		Names:          namespaced("ConfigMap", "configmaps", "cm"),
		Validate:       validateConfigMap,
		ValidateUpdate: validateConfigMapUpdate,
		Columns: []resource.Column[*corev1.ConfigMap]{
			resource.NameColumn[*corev1.ConfigMap](),
			resource.Number("Data", corev1.ConfigMap{}.SwaggerDoc()["data"],
				func(c *corev1.ConfigMap) int { return len(c.Data) + len(c.BinaryData) }).As("string"),
			resource.AgeColumn[*corev1.ConfigMap](),
		},
	})
}

func validateConfigMap(f validation.Field, c *corev1.ConfigMap) {
	f.Meta(c, validation.Namespaced, validation.SubdomainName)
	size := 0
	for key, value := range c.Data {
		entry := f.Child("data").Key(key)
		entry.ConfigKey(key)
		if _, twice := c.BinaryData[key]; twice {
			entry.Invalid(key, "duplicate of key present in binaryData")
		}
		size += len(value)
	}
	for key, value := range c.BinaryData {
		f.Child("binaryData").Key(key).ConfigKey(key)
		size += len(value)
	}
	if size > corev1.MaxSecretSize {
		f.Child("").TooLong(corev1.MaxSecretSize)
	}
}

func validateConfigMapUpdate(f validation.Field, c, old *corev1.ConfigMap) {
	f.StrictMetaUpdate(c, old)
	if sealed(f, c.Immutable, old.Immutable) {
		// Unlike binaryData, data defaults to an empty map on kube-apiserver.
		if len(c.Data)+len(old.Data) > 0 {
			sealedField(f.Child("data"), c.Data, old.Data)
		}
		sealedField(f.Child("binaryData"), c.BinaryData, old.BinaryData)
	}
	validateConfigMap(f, c)
}
