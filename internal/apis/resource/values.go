package resource

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/keelson/keelson/internal/resource/validation"
)

// An age says whether a value is already stored. If so, limits that may have tightened since do not apply.
type age bool

const (
	fresh  age = false
	stored age = true
)

const unlimited = -1

// each validates a list's items, and then its length.
func each[T any](f validation.Field, items []T, limit int, validate func(f validation.Field, item T)) {
	for i, item := range items {
		validate(f.Index(i), item)
	}
	if limit != unlimited {
		f.MaxItems(len(items), limit)
	}
}

// distinct is each for a list whose items must differ in a key. keyField is "" if the key is no single field.
func distinct[T any, K comparable](f validation.Field, items []T, limit int, keyField string, keyOf func(T) K, validate func(validation.Field, T)) {
	each(f, items, limit, validate)
	seen := map[K]bool{}
	for i, item := range items {
		at, key := f.Index(i), keyOf(item)
		if keyField != "" {
			at = at.Child(keyField)
		}
		if seen[key] {
			at.Duplicate(key)
		}
		seen[key] = true
	}
}

func itself(s string) string { return s }

// eachNamed validates a map's keys and values.
func eachNamed[V any](f validation.Field, entries map[resourcev1.QualifiedName]V, validate func(f validation.Field, value V)) {
	const longest = resourcev1.DeviceMaxDomainLength + len("/") + resourcev1.DeviceMaxIDLength
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		shown := shortened(string(name), longest)
		validateQualifiedName(f.Key(shown), string(name))
		validate(f.Key(shown), entries[name])
	}
}

// shortened returns a map's key as a path shows it.
func shortened(key string, longest int) string {
	if len(key) <= longest {
		return key
	}
	kept := longest - len("...")
	return key[:(kept+1)/2] + "..." + key[len(key)-kept/2:]
}

func validateDriverName(f validation.Field, name string) {
	f.Present(name)
	f.MaxLength(name, resourcev1.DriverNameMaxLength)
	f.Problems(name, utilvalidation.IsDNS1123Subdomain(strings.ToLower(name)))
}

func validatePoolName(f validation.Field, name string) {
	if f.Present(name) {
		f.MaxLength(name, resourcev1.PoolNameMaxLength)
		for part := range strings.SplitSeq(name, "/") {
			f.DNSSubdomain(part)
		}
	}
}

// validateQualifiedName requires a C identifier, which a driver's name and a slash may precede.
func validateQualifiedName(f validation.Field, name string) {
	if name == "" {
		f.Required("name required")
		return
	}
	parts := strings.Split(name, "/")
	if len(parts) > 2 {
		return // kube-apiserver takes these unchecked
	}
	if len(parts) == 2 && parts[0] == "" {
		f.Required("the domain must not be empty")
	} else if len(parts) == 2 {
		validateDriverName(f, parts[0])
	}
	if id := parts[len(parts)-1]; id == "" {
		f.Required("the name must not be empty")
	} else {
		f.MaxLength(id, resourcev1.DeviceMaxIDLength)
		f.Format(id, content.IsCIdentifier)
	}
}

func (a age) validateConfiguration(f validation.Field, config resourcev1.DeviceConfiguration) {
	f = f.Child("opaque")
	if config.Opaque == nil {
		f.Required("")
		return
	}
	validateDriverName(f.Child("driver"), config.Opaque.Driver)
	a.validateJSONObject(f.Child("parameters"), config.Opaque.Parameters, resourcev1.OpaqueParametersMaxLength)
}

func (a age) validateJSONObject(f validation.Field, value runtime.RawExtension, limit int) {
	const shown = "<value omitted>"
	if !f.Present(string(value.Raw)) || a == fresh && !f.MaxLength(string(value.Raw), limit) {
		return
	}
	var decoded any
	err := json.Unmarshal(value.Raw, &decoded)
	switch _, isObject := decoded.(map[string]any); {
	case err != nil:
		f.Invalid(shown, fmt.Sprintf("error parsing data as JSON: %v", err))
	case decoded == nil:
		f.Required("")
	case !isObject:
		f.Invalid(shown, "must be a valid JSON object")
	}
}

func isSemanticVersion(text string) bool {
	_, err := version.ParseSemantic(text)
	return err == nil && text == strings.TrimSpace(text) && text[0] != 'v'
}
