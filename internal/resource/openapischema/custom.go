package openapischema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/level"
)

// A KindExtension is the value of x-kubernetes-group-version-kind.
type KindExtension struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}

// CustomName returns the name of the schema of a kind that is not built in.
func CustomName(gvk schema.GroupVersionKind) string {
	labels := strings.Split(gvk.Group, ".")
	slices.Reverse(labels)
	return strings.Join(append(labels, gvk.Version, gvk.Kind), ".")
}

// WithKind marks a schema, which is a JSON object that has members, as that of a kind.
func WithKind(text string, gvk schema.GroupVersionKind) string {
	kind, _ := json.Marshal(KindExtension(gvk)) // strings always encode
	return text[:len(text)-1] + `,"x-kubernetes-group-version-kind":[` + string(kind) + `]}`
}

// TypeConverterOf returns the converter for field tracking of a kind's versions, given their v3 schemas.
func TypeConverterOf(release level.Release, versions map[schema.GroupVersionKind]string, preserveUnknownFields bool) (managedfields.TypeConverter, error) {
	all := NewSet(release)
	for gvk, text := range versions {
		all.Define(CustomName(gvk), WithKind(text, gvk))
	}
	models := map[string]*spec.Schema{}
	for name, text := range all.Texts {
		models[name] = &spec.Schema{}
		if err := models[name].UnmarshalJSON([]byte(text)); err != nil {
			return nil, fmt.Errorf("the schema of %s: %w", name, err)
		}
	}
	return managedfields.NewTypeConverter(models, preserveUnknownFields)
}
