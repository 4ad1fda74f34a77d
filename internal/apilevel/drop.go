package apilevel

import (
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
)

// A gatedField is a field that the API level has, behind a feature gate that is off by default.
type gatedField struct {
	in         reflect.Type
	name, gate string
}

// gated returns the entry for the field of T that has the given Go name.
func gated[T any](name, gate string) gatedField { return gatedField{reflect.TypeFor[T](), name, gate} }

var gates = sync.OnceValue(func() map[reflect.Type]map[string]string {
	byType := map[reflect.Type]map[string]string{}
	for _, field := range gatedFields() {
		if byType[field.in] == nil {
			byType[field.in] = map[string]string{}
		}
		byType[field.in][field.name] = field.gate
	}
	return byType
})

var gatedOff = planner{marks: func(t reflect.Type) map[string]string { return gates()[t] }}

// DropGated zeroes the fields of obj whose feature gates are off. If old, which may be nil,
// uses any field of a gate, all that gate's fields are kept: an update loses nothing that was stored.
func DropGated(obj, old runtime.Object) {
	p := gatedOff.planFor(reflect.TypeOf(obj))
	if p == nil {
		return
	}
	var inUse []string
	looked := reflect.TypeOf(old) != reflect.TypeOf(obj)
	p.sweep(reflect.ValueOf(obj), func(gate string) bool {
		if !looked {
			looked = true
			p.sweep(reflect.ValueOf(old), func(gate string) bool {
				if !slices.Contains(inUse, gate) {
					inUse = append(inUse, gate)
				}
				return false
			})
		}
		return !slices.Contains(inUse, gate)
	})
}
