package apps

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/keelson/keelson/internal/level"
)

// A templateHasher gives a Pod template the hash that kube-controller-manager does, which is in the names of ReplicaSets.
//
// That is a hash of dump.ForHash's text, which names every field, set or not. Our Go types are newer
// than most releases, so the text is written here, without the fields that the release lacks.
type templateHasher struct {
	release level.Release
	// fields has a []reflect.StructField for each reflect.Type.
	fields sync.Map
}

func (h *templateHasher) hash(template *corev1.PodTemplateSpec, collisions *int32) string {
	text := h.appendValue(make([]byte, 0, 4096), reflect.ValueOf(template).Elem(), true)
	if collisions != nil {
		text = binary.LittleEndian.AppendUint64(text, uint64(uint32(*collisions)))
	}
	sum := fnv.New32a()
	sum.Write(text)
	return encodeHash(sum.Sum32())
}

func encodeHash(sum uint32) string {
	return rand.SafeEncodeString(strconv.FormatUint(uint64(sum), 10))
}

func (h *templateHasher) appendValue(text []byte, v reflect.Value, typed bool) []byte {
	if typed {
		text = append(append(append(text, '('), v.Type().String()...), ')')
	}
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return append(text, "<nil>"...)
	case v.Type() == reflect.TypeFor[*time.Location]():
		return text // what a zone holds depends on the machine, and on what has been looked up so far
	case kind == reflect.Pointer:
		return h.appendValue(text, v.Elem(), false)
	case kind == reflect.Struct:
		text = append(text, '{')
		for i, field := range h.fieldsOf(v.Type()) {
			text = append(append(spaced(text, i), field.Name...), ':')
			text = h.appendValue(text, v.FieldByIndex(field.Index), true)
		}
		if h.release == 35 && v.Type() == reflect.TypeFor[corev1.PodSpec]() {
			text = append(text, " WorkloadRef:(*v1.WorkloadReference)<nil>"...) // only that release has it
		}
		return append(text, '}')
	case kind == reflect.Slice:
		text = append(text, '[')
		for i := range v.Len() {
			text = h.appendValue(spaced(text, i), v.Index(i), false)
		}
		return append(text, ']')
	case kind == reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
		text = append(text, "map["...)
		for i, key := range keys {
			text = append(append(spaced(text, i), key.String()...), ':')
			text = h.appendValue(text, v.MapIndex(key), false)
		}
		return append(text, ']')
	case kind == reflect.String:
		return append(text, v.String()...)
	case kind == reflect.Bool:
		return strconv.AppendBool(text, v.Bool())
	case v.CanInt():
		return strconv.AppendInt(text, v.Int(), 10)
	case v.CanUint():
		return strconv.AppendUint(text, v.Uint(), 10)
	}
	return text
}

func spaced(text []byte, position int) []byte {
	if position == 0 {
		return text
	}
	return append(text, ' ')
}

func (h *templateHasher) fieldsOf(t reflect.Type) []reflect.StructField {
	if known, found := h.fields.Load(t); found {
		return known.([]reflect.StructField)
	}
	var known []reflect.StructField
	for field := range t.Fields() {
		if !field.IsExported() || h.release.Knows(t, field.Name) {
			known = append(known, field)
		}
	}
	h.fields.Store(t, known)
	return known
}
