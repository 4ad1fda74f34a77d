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
