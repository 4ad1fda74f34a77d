package fastjson

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
	"github.com/keelson/keelson/internal/observability/fastpath"
)

// Append appends what json.Marshal returns for a value, which is fast if that is a pointer or a generic map.
func (c *Codec) Append(out []byte, value any) ([]byte, error) {
	e := encoder{out: out}
	done := fastpath.JSONEncode.Try(func() bool {
		if generic, ok := value.(map[string]any); ok {
			e.generic(generic)
		} else if v := reflect.ValueOf(value); v.Kind() == reflect.Pointer && !v.IsNil() && c.planFor(v.Type().Elem()) != nil {
			e.value(c.planFor(v.Type().Elem()), v.UnsafePointer())
		} else {
			e.stuck = true
		}
		return !e.stuck
	})
	if done {
		return e.out, nil
	}
	data, err := json.Marshal(value)
	return append(out, data...), err
}

type encoder struct {
	out []byte
	// stuck says that out is worthless, because the value has something that the library refuses.
	stuck bool
}

func (e *encoder) value(p *plan, v unsafe.Pointer) {
	switch p.valueKind {
	case asString:
		e.text(*(*string)(v))
	case asBool:
		e.out = strconv.AppendBool(e.out, *(*bool)(v))
	case asInt32:
		e.out = strconv.AppendInt(e.out, int64(*(*int32)(v)), 10)
	case asInt64:
		e.out = strconv.AppendInt(e.out, *(*int64)(v), 10)
	case asFloat:
		e.byLibrary(*(*float64)(v))
	case asStruct:
		e.object(p, v)
	case asMarshaler:
		e.own(p, v)
	case asGeneric:
		e.generic(*(*any)(v))
	case asGenericMap:
		e.generic(*(*map[string]any)(v))
	default:
		// Pointers, slices and maps all begin with a pointer, which is nil if they are.
		if *(*unsafe.Pointer)(v) == nil {
			e.out = append(e.out, "null"...)
		} else {
			e.reference(p, v)
		}
	}
}

func (e *encoder) reference(p *plan, v unsafe.Pointer) {
	switch p.valueKind {
	case asPointer:
		e.value(p.elem, *(*unsafe.Pointer)(v))
	case asBase64:
		e.base64(*(*[]byte)(v))
	case asSlice:
		e.out = append(e.out, '[')
		for i := range lengthOf(v) {
			e.value(p.elem, p.item(v, i))
			e.out = append(e.out, ',')
		}
		e.end(']')
	case asStringMap:
		appendMap(e, *(*map[string]string)(v), (*encoder).text)
	case asMap:
		if p.common == resourceListType {
			e.resourceList(*(*corev1.ResourceList)(v))
		} else {
			e.typedMap(p, p.at(v))
		}
	}
}

// lengthOf returns the length of a slice of any type.
func lengthOf(slice unsafe.Pointer) int { return len(*(*[]struct{})(slice)) }

func (e *encoder) base64(data []byte) {
	e.out = append(base64.StdEncoding.AppendEncode(append(e.out, '"'), data), '"')
}

// end closes an object or array, each of whose members is followed by a comma.
func (e *encoder) end(bracket byte) {
	if last := len(e.out) - 1; e.out[last] == ',' {
		e.out[last] = bracket
	} else {
		e.out = append(e.out, bracket)
	}
}

func (e *encoder) object(p *plan, v unsafe.Pointer) {
	e.out = append(e.out, '{')
	for i := range p.fields {
		if f := &p.fields[i]; !f.omitted(v) {
			e.member(f, v)
		}
	}
	e.end('}')
}

func (e *encoder) member(f *field, in unsafe.Pointer) {
	e.out = append(e.out, f.key...)
	e.value(f.plan, unsafe.Add(in, f.offset))
	e.out = append(e.out, ',')
}

func (f *field) omitted(in unsafe.Pointer) bool {
	v := unsafe.Add(in, f.offset)
	return f.omitEmpty && f.plan.isEmpty(v) || f.omitZero && f.isZero(f.plan.at(v))
}

func (p *plan) isEmpty(v unsafe.Pointer) bool {
	switch p.valueKind {
	case asPointer:
		return *(*unsafe.Pointer)(v) == nil
	case asString:
		return *(*string)(v) == ""
	case asSlice, asBase64:
		return lengthOf(v) == 0
	case asBool:
		return !*(*bool)(v)
	case asInt32:
		return *(*int32)(v) == 0
	case asInt64:
		return *(*int64)(v) == 0
	case asStringMap:
		return len(*(*map[string]string)(v)) == 0
	case asStruct:
		return false
	}
	switch value := p.at(v); value.Kind() {
	case reflect.String, reflect.Slice, reflect.Map, reflect.Array:
		return value.Len() == 0
	default:
		return value.Kind() != reflect.Struct && value.IsZero()
	}
}

func (f *field) isZero(v reflect.Value) bool {
	if f.hasIsZero {
		return v.Addr().Interface().(zeroer).IsZero()
	}
	return v.IsZero()
}

func (e *encoder) typedMap(p *plan, v reflect.Value) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	member := reflect.New(p.elem.typ)
	e.out = append(e.out, '{')
	for _, key := range keys {
		e.text(key.String())
		e.out = append(e.out, ':')
		member.Elem().Set(v.MapIndex(key))
		e.value(p.elem, member.UnsafePointer())
		e.out = append(e.out, ',')
	}
	e.end('}')
}

func appendMap[V any](e *encoder, members map[string]V, appendValue func(*encoder, V)) {
	keys := make([]string, 0, 16)
	for key := range members {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	e.out = append(e.out, '{')
	for _, key := range keys {
		e.text(key)
		e.out = append(e.out, ':')
		appendValue(e, members[key])
		e.out = append(e.out, ',')
	}
	e.end('}')
}

func (e *encoder) generic(value any) {
	switch v := value.(type) {
	case string:
		e.text(v)
		return
	case int64:
		e.out = strconv.AppendInt(e.out, v, 10)
		return
	case bool:
		e.out = strconv.AppendBool(e.out, v)
		return
	case map[string]any:
		if v != nil {
			appendMap(e, v, (*encoder).generic)
			return
		}
	case []any:
		if v != nil {
			e.out = append(e.out, '[')
			for _, member := range v {
				e.generic(member)
				e.out = append(e.out, ',')
			}
			e.end(']')
			return
		}
	}
	e.byLibrary(value)
}

func (e *encoder) asMarshaler(value json.Marshaler) {
	data, err := value.MarshalJSON()
	if err == nil && (isTidyTree(data) || isTidy(data)) {
		e.out = append(e.out, data...)
	} else {
		e.byLibrary(value)
	}
}

// isTidyTree reports whether data is compact JSON of nothing but objects, as FieldsV1 is. That is half of most objects' bytes.
func isTidyTree(data []byte) bool {
	const beforeValue, beforeKeyOrEnd, beforeKey, afterValue = 0, 1, 2, 3
	state, depth := beforeValue, 0
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '{' && state == beforeValue && depth < jsonscan.MaxDepth:
			state, depth = beforeKeyOrEnd, depth+1
		case c == '}' && (state == beforeKeyOrEnd || state == afterValue) && depth > 0:
			state, depth = afterValue, depth-1
		case c == ',' && state == afterValue && depth > 0:
			state = beforeKey
		case c == '"' && (state == beforeKeyOrEnd || state == beforeKey):
			for i++; i+1 < len(data); i++ {
				i += jsonscan.OrdinaryPrefix(data[i:])
				if i+1 >= len(data) || data[i] != '\\' || data[i+1] != '"' {
					break
				}
				i++
			}
			if i+1 >= len(data) || data[i] != '"' || data[i+1] != ':' {
				return false
			}
			state, i = beforeValue, i+1
		default:
			return false
		}
	}
	return state == afterValue && depth == 0
}

func (e *encoder) text(text string) {
	e.out = append(e.out, '"')
	start, done := len(e.out)-1, 0
	for i := jsonscan.OrdinaryPrefix(unsafe.Slice(unsafe.StringData(text), len(text))); i < len(text); i++ {
		c := text[i]
		if jsonscan.Ordinary(c) {
			continue
		}
		escape := strings.IndexByte("\"\\\n\t\r", c)
		if escape < 0 {
			e.out = e.out[:start]
			e.byLibrary(strings.Clone(text))
			return
		}
		e.out = append(append(e.out, text[done:i]...), '\\', `"\ntr`[escape])
		done = i + 1
	}
	e.out = append(append(e.out, text[done:]...), '"')
}

func (e *encoder) byLibrary(value any) {
	data, err := json.Marshal(value)
	e.out, e.stuck = append(e.out, data...), e.stuck || err != nil
}

// isTidy reports whether data is JSON that encoding/json would copy as it is.
func isTidy(data []byte) bool {
	s := jsonscan.Scanner{Data: data}
	return s.Skip(0) && s.At == len(data) && !s.Untidy
}
