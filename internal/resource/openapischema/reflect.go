package openapischema

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/encoding/structwalk"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

// DescribeGoTypes gives the versions of one kind the schemas of their Go types. No resource set may have them yet.
func DescribeGoTypes(versions []*resource.Resource) error {
	texts := map[schema.GroupVersionKind]string{}
	types := func(release level.Release) (managedfields.TypeConverter, error) {
		return TypeConverterOf(release, texts, false)
	}
	for _, res := range versions {
		described, err := describe(res.Type, nil)
		if err != nil {
			return fmt.Errorf("the kind %s: %w", res.Kind, err)
		}
		text, err := json.Marshal(described)
		if err != nil {
			return err
		}
		texts[res.Body] = string(text)
		res.Schema = &resource.Schema{Digest: fmt.Sprintf("%x", sha256.Sum256(text)), V3: func() string { return string(text) }, Types: types}
		for _, sub := range res.Subresources {
			sub.Schema = res.Schema
		}
	}
	return nil
}

// describe returns the schema of a type's JSON. within lists the structs that it is a part of.
func describe(t reflect.Type, within []reflect.Type) (*spec.Schema, error) {
	t = structwalk.Elem(t, reflect.Pointer)
	s, sample := &spec.Schema{}, reflect.New(t).Interface()
	// A struct that embeds one of k8s.io/api's has its method too, but not its package.
	if named, ok := sample.(interface{ OpenAPIModelName() string }); ok && strings.HasPrefix(t.PkgPath(), "k8s.io/") {
		if _, known := Generated(level.Default, named.OpenAPIModelName()); known {
			s.AllOf = []spec.Schema{*spec.RefSchema(RefPrefix + named.OpenAPIModelName())}
			return s, nil
		}
	}
	if _, own := sample.(json.Marshaler); own && within != nil || t.Kind() == reflect.Interface || slices.Contains(within, t) {
		s.AddExtension("x-kubernetes-preserve-unknown-fields", true)
		return s, nil
	}
	switch value := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return spec.StringProperty(), nil
	case t.Kind() == reflect.Bool:
		return spec.BoolProperty(), nil
	case value.CanInt(), value.CanUint():
		return s.Typed("integer", ""), nil
	case value.CanFloat():
		return s.Typed("number", ""), nil
	case t.Kind() == reflect.Struct:
		return s.Typed("object", ""), describeFields(s, t, append(slices.Clip(within), t))
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return spec.StrFmtProperty("byte"), nil
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		items, err := describe(t.Elem(), within)
		return spec.ArrayProperty(items), err
	case t.Kind() == reflect.Map:
		values, err := describe(t.Elem(), within)
		return spec.MapProperty(values), err
	}
	return nil, fmt.Errorf("JSON cannot hold a %v", t)
}

func describeFields(s *spec.Schema, t reflect.Type, within []reflect.Type) error {
	for field := range structwalk.Members(t) {
		property, err := describe(field.Type, within)
		if err != nil {
			return fmt.Errorf("%s: %w", field.Name, err)
		}
		if key := field.Tag.Get("patchMergeKey"); key != "" {
			property.AddExtension("x-kubernetes-list-type", "map")
			property.AddExtension("x-kubernetes-list-map-keys", []string{key})
			property.AddExtension("x-kubernetes-patch-merge-key", key)
		}
		if strategy := field.Tag.Get("patchStrategy"); strategy != "" {
			property.AddExtension("x-kubernetes-patch-strategy", strategy)
		}
		s.SetProperty(field.Key, *property.WithDescription(field.Tag.Get("description")))
	}
	return nil
}
