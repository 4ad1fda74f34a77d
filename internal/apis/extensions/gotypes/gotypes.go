// Package gotypes gives a library user's Go types the rules that every kind needs.
package gotypes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Names fills in the kind and the plural from T.
func Names[T resource.Object](names resource.Names) resource.Names {
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Pointer {
		names.Kind = cmp.Or(names.Kind, t.Elem().Name())
	}
	guessed, _ := meta.UnsafeGuessKindToResource(names.GroupVersion.WithKind(names.Kind))
	names.Plural = cmp.Or(names.Plural, guessed.Resource)
	return names
}

// Kind returns the declaration of a kind that is stored as JSON, beside custom resources. setDefaults may be nil.
func Kind[T resource.Object](names resource.Names, setDefaults func(T), validate func(f validation.Field, obj, old T)) (resource.Kind[T], error) {
	if err := checkDeclaration(names, reflect.TypeFor[T]()); err != nil {
		return resource.Kind[T]{}, fmt.Errorf("the kind %q of %q: %w", names.Kind, names.GroupVersion, err)
	}
	var none T
	kind := resource.Kind[T]{
		Names:   names,
		Storage: resource.Storage{Collection: names.GroupVersion.Group + "/" + names.Plural, Encoding: encoding[T]()},
		Default: setDefaults,
		Validate: func(f validation.Field, obj T) {
			f.GenericMeta(obj, validation.Scope(names.Namespaced), validation.SubdomainName)
			validate(f, obj, none)
		},
		ValidateUpdate:         validate,
		Generation:             func(obj, old T) bool { return !validation.Equal(content(obj), content(old)) },
		RequireResourceVersion: true,
	}
	if _, hasStatus := reflect.TypeFor[T]().Elem().FieldByName("Status"); !hasStatus {
		return kind, nil
	}
	kind.PrepareCreate = func(_ *resource.Request, obj T) { part(obj, "Status").SetZero() }
	kind.PrepareUpdate = func(_ *resource.Request, obj, old T) { part(obj, "Status").Set(part(old, "Status")) }
	kind.ResetFields = []string{"status"}
	kind.Subresources = []resource.Subresource[T]{{Name: "status", Prepare: keepAllButStatus[T], Validate: validate, ResetFields: []string{"spec"}}}
	return kind, nil
}

func checkDeclaration(names resource.Names, t reflect.Type) error {
	embeds := func(name string, want reflect.Type, tag string) bool {
		field, found := t.Elem().FieldByName(name)
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		return found && field.Type == want && key == tag
	}
	switch gv := names.GroupVersion; {
	case t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct ||
		!embeds("TypeMeta", reflect.TypeFor[metav1.TypeMeta](), "") || !embeds("ObjectMeta", reflect.TypeFor[metav1.ObjectMeta](), "metadata"):
		return fmt.Errorf("%v must point to a struct that embeds metav1.TypeMeta, and metav1.ObjectMeta with the tag json:\"metadata\"", t)
	case !strings.Contains(gv.Group, ".") || len(utilvalidation.IsDNS1123Subdomain(gv.Group)) > 0:
		return errors.New("the group must be a domain in lower case, such as example.com")
	case len(utilvalidation.IsDNS1035Label(gv.Version)) > 0 || len(utilvalidation.IsDNS1035Label(names.Plural)) > 0:
		return errors.New("the version and the plural must each be one word in lower case")
	}
	return nil
}

func part(obj resource.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

// content returns a shallow copy of an object without its metadata.
func content[T resource.Object](obj T) T {
	copied := reflect.New(reflect.TypeFor[T]().Elem())
	copied.Elem().Set(reflect.ValueOf(obj).Elem())
	bare := copied.Interface().(T)
	part(bare, "TypeMeta").SetZero()
	part(bare, "ObjectMeta").SetZero()
	return bare
}

func keepAllButStatus[T resource.Object](_ *resource.Request, obj, old T) {
	kept := old.DeepCopyObject().(T)
	part(kept, "Status").Set(part(obj, "Status"))
	kept.SetManagedFields(obj.GetManagedFields())
	reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(kept).Elem())
}

// KeepingMetadata returns a conversion that also carries the metadata over, and that takes nil to nil.
func KeepingMetadata[From, To resource.Object](convert func(From) To) func(From) To {
	return func(from From) (to To) {
		if reflect.ValueOf(from).IsNil() {
			return to
		}
		to = convert(from)
		part(to, "ObjectMeta").Set(part(from, "ObjectMeta"))
		return to
	}
}

// encoding stores JSON without the kind, and with the sorted keys that stamping needs.
func encoding[T resource.Object]() resource.Encoding {
	return resource.Encoding{
		Encode: func(_ context.Context, obj resource.Object) ([]byte, error) {
			data, err := json.Marshal(obj)
			if err != nil {
				return nil, err
			}
			var fields map[string]any
			decoder := json.NewDecoder(bytes.NewReader(data))
			decoder.UseNumber()
			if decoder.Decode(&fields) != nil {
				return nil, fmt.Errorf("%T does not encode as a JSON object", obj)
			}
			delete(fields, "apiVersion")
			delete(fields, "kind")
			return json.Marshal(fields)
		},
		Decode: func(_ context.Context, stored [][]byte) ([]resource.Object, error) {
			objects := make([]resource.Object, len(stored))
			for i, data := range stored {
				objects[i] = reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
				if err := json.Unmarshal(data, objects[i]); err != nil {
					return nil, err
				}
			}
			return objects, nil
		},
	}
}
