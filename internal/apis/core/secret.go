package core

import (
	"crypto/tls"
	"encoding/json"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func secrets() *resource.Resource {
	doc := corev1.Secret{}.SwaggerDoc()
	secretType := func(s *corev1.Secret) string { return string(s.Type) }
	return resource.Define(resource.Kind[*corev1.Secret]{
		Names:          namespaced("Secret", "secrets"),
		Default:        defaultSecret,
		Validate:       validateSecret,
		ValidateUpdate: validateSecretUpdate,
		Warn:           warnSecret,
		Fields:         []resource.Field[*corev1.Secret]{{Name: "type", Value: secretType}},
		Columns: []resource.Column[*corev1.Secret]{
			resource.NameColumn[*corev1.Secret](),
			resource.Text("Type", doc["type"], secretType),
			resource.Number("Data", doc["data"], func(s *corev1.Secret) int { return len(s.Data) }).As("string"),
			resource.AgeColumn[*corev1.Secret](),
		},
	})
}

func defaultSecret(s *corev1.Secret) {
	if s.Type == "" {
		s.Type = corev1.SecretTypeOpaque
	}
	for key, value := range s.StringData {
		if s.Data == nil {
			s.Data = map[string][]byte{}
		}
		s.Data[key] = []byte(value)
	}
	s.StringData = nil
}

func validateSecret(f validation.Field, s *corev1.Secret) {
	f.Meta(s, validation.Namespaced, validation.SubdomainName)
	data, size := f.Child("data"), 0
	for key, value := range s.Data {
		data.Key(key).ConfigKey(key)
		size += len(value)
	}
	if size > corev1.MaxSecretSize {
		data.TooLong(corev1.MaxSecretSize)
	}

	has := func(key string) bool { _, found := s.Data[key]; return found }
	require := func(key string) bool {
		if !has(key) {
			data.Key(key).Required("")
		}
		return has(key)
	}
	requireJSON := func(key string) {
		if !require(key) {
			return
		}
		if err := json.Unmarshal(s.Data[key], &map[string]any{}); err != nil {
			data.Key(key).Invalid("<secret contents redacted>", err.Error())
		}
	}
	switch s.Type {
	case corev1.SecretTypeServiceAccountToken:
		f.Child("metadata", "annotations").Key(corev1.ServiceAccountNameKey).Present(s.Annotations[corev1.ServiceAccountNameKey])
	case corev1.SecretTypeDockercfg:
		requireJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		requireJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		if !has(corev1.BasicAuthUsernameKey) && !has(corev1.BasicAuthPasswordKey) {
			require(corev1.BasicAuthUsernameKey)
			require(corev1.BasicAuthPasswordKey)
		}
	case corev1.SecretTypeSSHAuth:
		data.Key(corev1.SSHAuthPrivateKey).Present(string(s.Data[corev1.SSHAuthPrivateKey]))
	case corev1.SecretTypeTLS:
		require(corev1.TLSCertKey)
		require(corev1.TLSPrivateKeyKey)
	}
}

func validateSecretUpdate(f validation.Field, s, old *corev1.Secret) {
	f.StrictMetaUpdate(s, old)
	f.Child("type").Immutable(s.Type, old.Type)
	if sealed(f, s.Immutable, old.Immutable) {
		sealedField(f.Child("data"), s.Data, old.Data)
	}
	validateSecret(f, s)
}

func warnSecret(s, _ *corev1.Secret) []string {
	if s.Type != corev1.SecretTypeTLS {
		return nil
	}
	if _, err := tls.X509KeyPair(s.Data[corev1.TLSCertKey], s.Data[corev1.TLSPrivateKeyKey]); err != nil {
		return []string{err.Error()}
	}
	return nil
}

// sealed reports whether a Secret or ConfigMap was immutable, and requires that it stays so.
func sealed(f validation.Field, immutable, was *bool) bool {
	if !ptr.Deref(was, false) {
		return false
	}
	sealedField(f.Child("immutable"), immutable, was)
	return true
}

// sealedField takes even an empty map in the place of none for a change.
func sealedField[V any](f validation.Field, value, old V) {
	if !reflect.DeepEqual(value, old) {
		f.Forbidden("field is immutable when `immutable` is set")
	}
}
