package level

import (
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/encoding/structwalk"
)

// A gatedField is a field that the API level has, behind a feature gate that is off by default.
type gatedField struct {
	in         reflect.Type
	name, gate string
}

// gated returns the entry for the field of T that has the given Go name.
func gated[T any](name, gate string) gatedField { return gatedField{reflect.TypeFor[T](), name, gate} }

// plannerOf returns a planner that marks each of the fields with its gate.
func plannerOf(fields func() []gatedField) structwalk.Planner {
	byType := sync.OnceValue(func() map[reflect.Type]map[string]string {
		byType := map[reflect.Type]map[string]string{}
		for _, field := range fields() {
			if byType[field.in] == nil {
				byType[field.in] = map[string]string{}
			}
			byType[field.in][field.name] = field.gate
		}
		return byType
	})
	return structwalk.Planner{Mark: func(in reflect.Type, field string) string { return byType()[in][field] }}
}

var (
	gatedOff  = plannerOf(gatedFields)
	gateUsers = plannerOf(func() []gatedField { return append(gatedFields(), tellingFields()...) })
)

// GatesInUse returns the gates that are off, and whose fields an object has.
func GatesInUse(obj runtime.Object) (inUse []string) {
	if p := gateUsers.PlanFor(reflect.TypeOf(obj)); p != nil {
		p.Sweep(reflect.ValueOf(obj), func(gate string) bool {
			if !slices.Contains(inUse, gate) {
				inUse = append(inUse, gate)
			}
			return false
		})
	}
	return inUse
}

// DropGated zeroes the fields of obj whose feature gates are off. If old, which may be nil,
// uses any field of a gate, all that gate's fields are kept: an update loses nothing that was stored.
func DropGated(obj, old runtime.Object) {
	p := gatedOff.PlanFor(reflect.TypeOf(obj))
	if p == nil {
		return
	}
	var inUse []string
	looked := reflect.TypeOf(old) != reflect.TypeOf(obj)
	p.Sweep(reflect.ValueOf(obj), func(gate string) bool {
		if !looked {
			looked, inUse = true, GatesInUse(old)
		}
		return !slices.Contains(inUse, gate)
	})
}
