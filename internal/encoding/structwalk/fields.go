package structwalk

import (
	"iter"
	"reflect"
	"slices"
	"strings"
)

// A Field is a struct's field, with what its json tag says.
type Field struct {
	reflect.StructField
	// In is the struct that declares it.
	In reflect.Type
	// Key is its name in JSON. It is empty in an embedded struct, whose fields count as the outer one's.
	Key     string
	Options []string
}

// Has reports whether the tag has an option, such as omitempty.
func (f Field) Has(option string) bool { return slices.Contains(f.Options, option) }

// Declared yields the fields of a struct that encoding/json looks at, in their order.
func Declared(t reflect.Type) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for declared := range t.Fields() {
			tag := declared.Tag.Get("json")
			if tag == "-" || !declared.IsExported() && !declared.Anonymous {
				continue
			}
			parts := strings.Split(tag, ",")
			f := Field{StructField: declared, In: t, Key: parts[0], Options: parts[1:]}
			if f.Key == "" && (!declared.Anonymous || Elem(declared.Type, reflect.Pointer).Kind() != reflect.Struct) {
				f.Key = declared.Name
			}
			if !yield(f) {
				return
			}
		}
	}
}

// Members yields the members of a struct's JSON: its own fields and those of the structs that it embeds.
// Each Index leads from the outer struct.
func Members(t reflect.Type) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for f := range Declared(t) {
			if f.Key != "" {
				if !yield(f) {
					return
				}
				continue
			}
			for inner := range Members(Elem(f.Type, reflect.Pointer)) {
				inner.Index = slices.Concat(f.Index, inner.Index)
				if !yield(inner) {
					return
				}
			}
		}
	}
}

// Elem returns the type that is left once those of the given kinds, such as pointers and slices, are taken off.
func Elem(t reflect.Type, containers ...reflect.Kind) reflect.Type {
	for slices.Contains(containers, t.Kind()) {
		t = t.Elem()
	}
	return t
}
