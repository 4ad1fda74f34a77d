package volume

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource/validation"
)

// The sources in this file make files out of API objects.

// NoBacksteps requires a path that has no ".." element.
func NoBacksteps(f validation.Field, target string) {
	if strings.Contains(target, "..") && slices.Contains(strings.Split(target, "/"), "..") {
		f.Invalid(target, "must not contain '..'")
	}
}

// DescendingPath requires a relative path that stays below where it starts.
func DescendingPath(f validation.Field, target string) {
	if path.IsAbs(target) {
		f.Invalid(target, "must be a relative path")
	}
	NoBacksteps(f, target)
}

// validateFilePath also keeps clear of the names that the kubelet uses for its atomic writes.
func validateFilePath(f validation.Field, target string) {
	DescendingPath(f, target)
	if strings.HasPrefix(target, "..") && !strings.HasPrefix(target, "../") {
		f.Invalid(target, "must not start with '..'")
	}
}

func validateMode(f validation.Field, mode *int32) {
	if mode != nil && (*mode < 0 || *mode > 0o777) {
		f.Invalid(*mode, "must be a number between 0 and 0777 (octal), both inclusive")
	}
}

func validateSecret(f validation.Field, v *corev1.SecretVolumeSource) {
	f.Child("secretName").Present(v.SecretName)
	validateKeyFiles(f, v.DefaultMode, v.Items)
}

func validateConfigMap(f validation.Field, v *corev1.ConfigMapVolumeSource) {
	f.Child("name").Present(v.Name)
	validateKeyFiles(f, v.DefaultMode, v.Items)
}

func validateKeyFiles(f validation.Field, defaultMode *int32, items []corev1.KeyToPath) {
	validateMode(f.Child("defaultMode"), defaultMode)
	for i, item := range items {
		validateKeyFile(f.Child("items").Index(i), item)
	}
}

func validateKeyFile(f validation.Field, item corev1.KeyToPath) {
	f.Child("key").Present(item.Key)
	f.Child("path").Present(item.Path)
	validateFilePath(f.Child("path"), item.Path)
	validateMode(f.Child("mode"), item.Mode)
}

func defaultDownwardFiles(items []corev1.DownwardAPIVolumeFile) {
	for _, item := range items {
		DefaultFieldRef(item.FieldRef)
	}
}

func validateDownwardAPI(f validation.Field, v *corev1.DownwardAPIVolumeSource) {
	validateMode(f.Child("defaultMode"), v.DefaultMode)
	for _, item := range v.Items {
		validateDownwardFile(f, item)
	}
}

func validateDownwardFile(f validation.Field, file corev1.DownwardAPIVolumeFile) {
	f.Child("path").Present(file.Path)
	validateFilePath(f.Child("path"), file.Path)
	switch {
	case file.FieldRef != nil:
		ValidateFieldRef(f.Child("fieldRef"), file.FieldRef, InVolume)
		if file.ResourceFieldRef != nil {
			f.Invalid("resource", "fieldRef and resourceFieldRef can not be specified simultaneously")
		}
	case file.ResourceFieldRef != nil:
		ValidateResourceFieldRef(f.Child("resourceFieldRef"), file.ResourceFieldRef, InVolume)
	default:
		f.Required("one of fieldRef and resourceFieldRef is required")
	}
	validateMode(f.Child("mode"), file.Mode)
}

func defaultProjected(v *corev1.ProjectedVolumeSource) {
	setDefault(&v.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode)
	for _, source := range v.Sources {
		if source.DownwardAPI != nil {
			defaultDownwardFiles(source.DownwardAPI.Items)
		}
		if token := source.ServiceAccountToken; token != nil {
			setDefault(&token.ExpirationSeconds, 3600)
		}
	}
}

func validateProjected(f validation.Field, v *corev1.ProjectedVolumeSource) {
	validateMode(f.Child("defaultMode"), v.DefaultMode)
	taken := map[string]bool{}
	claim := func(target, owner string) {
		if target == "" {
			return
		}
		if taken[target] {
			f.Invalid(owner, "conflicting duplicate paths")
		}
		taken[target] = true
	}
	keyFiles := func(at validation.Field, name string, items []corev1.KeyToPath) {
		at.Child("name").Present(name)
		for i, item := range items {
			validateKeyFile(at.Child("items").Index(i), item)
			claim(item.Path, name)
		}
	}
	for i, source := range v.Sources {
		at, count := f.Child("sources").Index(i), 0
		if secret := source.Secret; secret != nil {
			count++
			keyFiles(at.Child("secret"), secret.Name, secret.Items)
		}
		if configMap := source.ConfigMap; configMap != nil {
			count++
			keyFiles(at.Child("configMap"), configMap.Name, configMap.Items)
		}
		if downward := source.DownwardAPI; downward != nil {
			count++
			for _, item := range downward.Items {
				validateDownwardFile(at.Child("downwardAPI"), item)
				claim(item.Path, item.Path)
			}
		}
		if token := source.ServiceAccountToken; token != nil {
			count++
			ValidateTokenLifetime(at.Child("serviceAccountToken", "expirationSeconds"), ptr.Deref(token.ExpirationSeconds, 0))
			if f.Child("path").Present(token.Path) {
				validateFilePath(f.Child("path"), token.Path)
			}
		}
		if bundle := source.ClusterTrustBundle; bundle != nil {
			count++
			validateTrustBundle(at.Child("clusterTrustBundle"), bundle)
			if taken[bundle.Path] {
				f.Invalid(bundle.Path, "conflicting duplicate paths")
			}
			taken[bundle.Path] = true
		}
		if certificate := source.PodCertificate; certificate != nil {
			count++
			validatePodCertificate(at.Child("podCertificate"), certificate, func(target string) { claim(target, target) })
		}
		if count > 1 {
			at.Forbidden("may not specify more than 1 volume type per source")
		}
	}
}

// ValidateTokenLifetime checks how long a token that is mounted in a pod is to last.
func ValidateTokenLifetime(f validation.Field, seconds int64) {
	const minutes = 10
	if seconds < minutes*60 {
		f.Invalid(seconds, fmt.Sprintf("may not specify a duration less than %d minutes", minutes))
	}
	if seconds > 1<<32 {
		f.Invalid(seconds, "may not specify a duration larger than 2^32 seconds")
	}
}
