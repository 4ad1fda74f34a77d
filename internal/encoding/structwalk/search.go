package structwalk

import "reflect"

// A Verdict is what a search makes of one type or value.
type Verdict int

// The verdicts.
const (
	// Descend goes on to the fields or the items, if there are any.
	Descend Verdict = iota
	// Skip leaves them out.
	Skip
	// Found ends the search.
	Found
)

// AnyType reports whether look finds something in a type or in those that it is made of. It sees each once.
func AnyType(t reflect.Type, look func(reflect.Type) Verdict) bool {
	seen := map[reflect.Type]bool{t: true}
	for pending := []reflect.Type{t}; len(pending) > 0; pending = pending[1:] {
		next := pending[0]
		var parts []reflect.Type
		switch verdict := look(next); {
		case verdict == Found:
			return true
		case verdict == Skip:
		case next.Kind() == reflect.Struct:
			for f := range Declared(next) {
				parts = append(parts, f.Type)
			}
		case next.Kind() == reflect.Pointer, next.Kind() == reflect.Slice, next.Kind() == reflect.Array, next.Kind() == reflect.Map:
			parts = append(parts, next.Elem())
		}
		for _, part := range parts {
			if !seen[part] {
				seen[part], pending = true, append(pending, part)
			}
		}
	}
	return false
}

// AnyValue reports whether look finds something in a value or below it. It sees only structs, slices and maps.
func AnyValue(v reflect.Value, look func(reflect.Value) Verdict) bool {
	kind := v.Kind()
	if kind == reflect.Pointer {
		return !v.IsNil() && AnyValue(v.Elem(), look)
	}
	if kind != reflect.Struct && kind != reflect.Slice && kind != reflect.Map {
		return false
	}
	if verdict := look(v); verdict != Descend {
		return verdict == Found
	}
	switch kind {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() && AnyValue(field, look) {
				return true
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			if AnyValue(v.Index(i), look) {
				return true
			}
		}
	default:
		for entry := v.MapRange(); entry.Next(); {
			if AnyValue(entry.Value(), look) {
				return true
			}
		}
	}
	return false
}
