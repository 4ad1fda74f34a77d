package openapischema

import (
	"encoding/json"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/keelson/keelson/internal/level"
)

// TypeConverter returns the converter with which the fields of built-in kinds are tracked.
func TypeConverter(release level.Release) managedfields.TypeConverter { return converter{release} }

// ApplySchema returns the schema of a built-in kind, and the kind's type in it. Callers must not change them.
func ApplySchema(release level.Release, gvk schema.GroupVersionKind) (*smd.Schema, smd.TypeRef, bool) {
	key := kindInRelease{gvk, release}
	if known, ok := loadedKinds.Load(key); ok {
		kind := known.(typed.ParseableType)
		return kind.Schema, kind.TypeRef, true
	}
	name, found := BuiltInName(release, gvk)
	if !found {
		return nil, smd.TypeRef{}, false
	}
	kind := typed.ParseableType{Schema: &smd.Schema{}, TypeRef: smd.TypeRef{NamedType: &name}}
	seen := map[string]bool{}
	for pending := []string{name}; len(pending) > 0; pending = pending[1:] {
		if !seen[pending[0]] {
			seen[pending[0]] = true
			loaded := loadType(release, pending[0])
			kind.Schema.Types = append(kind.Schema.Types, loaded.def)
			pending = append(pending, loaded.uses...)
		}
	}
	// Values can be compared only within one schema, so every caller must get the same.
	loadedKinds.LoadOrStore(key, kind)
	return ApplySchema(release, gvk)
}

// These remember what has been decoded from the generated tables, which never change.
var (
	loadedKinds sync.Map // of kindInRelease to typed.ParseableType
	loadedTypes sync.Map // of typeText to *applyType
)

type kindInRelease struct {
	kind    schema.GroupVersionKind
	release level.Release
}

// A typeText is a line of the table. Releases that have the same one share the type.
type typeText struct{ name, json string }

type applyType struct {
	def smd.TypeDef
	// uses names the types that def refers to.
	uses []string
}

// An applyTypeJSON is a type, or a field and its type, as the tools module writes it.
type applyTypeJSON struct {
	Field     string
	Default   any
	Named     *string
	Override  *smd.ElementRelationship
	Scalar    *smd.Scalar
	List, Map *holder
}

type holder struct {
	Of       applyTypeJSON
	Relation smd.ElementRelationship
	Keys     []string
	Fields   []applyTypeJSON
}

func loadType(release level.Release, name string) *applyType {
	text, _ := generatedApplyTypes.Find(name, release)
	if known, ok := loadedTypes.Load(typeText{name, text}); ok {
		return known.(*applyType)
	}
	var s applyTypeJSON
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		panic(fmt.Sprintf("openapi: the generated apply schema of %s: %v", name, err))
	}
	t := &applyType{}
	t.def = smd.TypeDef{Name: name, Atom: t.refer(s).Inlined}
	loadedTypes.Store(typeText{name, text}, t)
	return t
}

func (t *applyType) refer(s applyTypeJSON) smd.TypeRef {
	ref := smd.TypeRef{NamedType: s.Named, ElementRelationship: s.Override, Inlined: smd.Atom{Scalar: s.Scalar}}
	if s.Named != nil {
		t.uses = append(t.uses, *s.Named)
	}
	if s.List != nil {
		ref.Inlined.List = &smd.List{ElementType: t.refer(s.List.Of), ElementRelationship: s.List.Relation, Keys: s.List.Keys}
	}
	if s.Map != nil {
		fields := make([]smd.StructField, len(s.Map.Fields))
		for i, field := range s.Map.Fields {
			fields[i] = smd.StructField{Name: field.Field, Type: t.refer(field), Default: field.Default}
		}
		ref.Inlined.Map = &smd.Map{Fields: fields, ElementType: t.refer(s.Map.Of), ElementRelationship: s.Map.Relation}
	}
	return ref
}

type converter struct{ release level.Release }

func (c converter) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	gvk := obj.GetObjectKind().GroupVersionKind()
	types, ref, found := ApplySchema(c.release, gvk)
	if !found {
		// Field tracking forgets the managers in a version that is gone only if it gets the library's own error.
		empty, err := managedfields.NewTypeConverter(nil, false)
		if err != nil {
			return nil, err
		}
		return empty.ObjectToTyped(obj)
	}
	kind := typed.ParseableType{Schema: types, TypeRef: ref}
	if loose, ok := obj.(*unstructured.Unstructured); ok {
		return kind.FromUnstructured(loose.Object, options...)
	}
	if retagged, differs := level.At(c.release).Codec().Retagged(obj); differs {
		return kind.FromStructured(retagged, options...)
	}
	return kind.FromStructured(obj, options...)
}

func (converter) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	return managedfields.NewDeducedTypeConverter().TypedToObject(value)
}
