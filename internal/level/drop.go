package level

import (
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
)

// A gatedField is a field that is dropped while its gate is off.
type gatedField struct {
	in   reflect.Type
	name string
	gate Gate
}

// gated returns the entry for the field of T that has the given Go name.
func gated[T any](name string, gate Gate) gatedField {
	return gatedField{reflect.TypeFor[T](), name, gate}
}

func gatedFields() []gatedField {
	return slices.Concat(gatedPodFields(), gatedDeviceFields(), gatedOtherFields())
}

var (
	droppedFields = sync.OnceValue(func() gatesOfFields { return byType(gatedFields()) })
	tellingFields = sync.OnceValue(func() gatesOfFields { return byType(append(gatedFields(), tellingDeviceFields()...)) })
)

// gatesOfFields has the gates of each struct's fields. A field with several needs them all.
type gatesOfFields map[reflect.Type]map[string][]Gate

func byType(fields []gatedField) gatesOfFields {
	all := gatesOfFields{}
	for _, field := range fields {
		if all[field.in] == nil {
			all[field.in] = map[string][]Gate{}
		}
		all[field.in][field.name] = append(all[field.in][field.name], field.gate)
	}
	return all
}

// markIfOff marks each of the fields with its gate that is off. An unknown field never gets as far as being dropped.
func (l Level) markIfOff(fields func() gatesOfFields) func(in reflect.Type, field string) string {
	return func(in reflect.Type, field string) string {
		for _, gate := range fields()[in][field] {
			if !l.Enabled(gate) && l.Release().Knows(in, field) {
				return string(gate)
			}
		}
		return ""
	}
}

// gatesInUse returns the gates that are off, and whose fields an object has.
func (l Level) gatesInUse(obj runtime.Object) (inUse []string) {
	if obj == nil {
		return nil
	}
	if p := l.get().telling.PlanFor(reflect.TypeOf(obj)); p != nil {
		p.Sweep(reflect.ValueOf(obj), func(gate string) bool {
			if !slices.Contains(inUse, gate) {
				inUse = append(inUse, gate)
			}
			return false
		})
	}
	return inUse
}

// EnabledFor reports whether a gate is on, or else old already has one of the gate's fields. old may be nil.
func (l Level) EnabledFor(gate Gate, old runtime.Object) bool {
	return l.Enabled(gate) || slices.Contains(l.gatesInUse(old), string(gate))
}

// DropGated zeroes the fields of obj whose feature gates are off. If old, which may be nil,
// uses any field of a gate, all that gate's fields are kept: an update loses nothing that was stored.
func (l Level) DropGated(obj, old runtime.Object) {
	p := l.get().dropped.PlanFor(reflect.TypeOf(obj))
	if p == nil {
		return
	}
	var inUse []string
	looked := reflect.TypeOf(old) != reflect.TypeOf(obj)
	p.Sweep(reflect.ValueOf(obj), func(gate string) bool {
		if !looked {
			looked, inUse = true, l.gatesInUse(old)
		}
		return !slices.Contains(inUse, gate)
	})
}
