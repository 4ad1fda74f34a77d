package quickjson

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Append appends what json.Marshal returns for a value, which is quick if that is a pointer or a generic map.
func (c *Codec) Append(out []byte, value any) ([]byte, error) {
	e := encoder{out: out}
	if generic, ok := value.(map[string]any); ok {
		e.generic(generic)
	} else if v := reflect.ValueOf(value); v.Kind() == reflect.Pointer && c.planFor(v.Type()) != nil {
		e.value(c.planFor(v.Type()), v)
	} else {
		e.stuck = true
	}
	if !e.stuck {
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

// value appends v, which is addressable unless it is a pointer.
func (e *encoder) value(p *plan, v reflect.Value) {
	switch p.form {
	case asString:
		e.text(v.String())
	case asBool:
		e.out = strconv.AppendBool(e.out, v.Bool())
	case asInt:
		e.out = strconv.AppendInt(e.out, v.Int(), 10)
	case asFloat:
		e.byLibrary(v.Float())
	case asStruct:
		e.object(p, v)
	case asItSays:
		e.asItSays(v.Addr().Interface().(json.Marshaler))
	case asGeneric, asGenericMap:
		e.generic(v.Interface())
	default:
		if v.IsNil() {
			e.out = append(e.out, "null"...)
		} else {
			e.reference(p, v)
		}
	}
}

func (e *encoder) reference(p *plan, v reflect.Value) {
	switch p.form {
	case asPointer:
		e.value(p.elem, v.Elem())
	case asBase64:
		e.out = append(base64.StdEncoding.AppendEncode(append(e.out, '"'), v.Bytes()), '"')
	case asSlice:
		e.out = append(e.out, '[')
		for i := range v.Len() {
			e.value(p.elem, v.Index(i))
			e.out = append(e.out, ',')
		}
		e.end(']')
	case asStringMap:
		appendMap(e, v.Interface().(map[string]string), (*encoder).text)
	case asMap:
		e.typedMap(p, v)
	}
}

// end closes an object or array, each of whose members is followed by a comma.
func (e *encoder) end(bracket byte) {
	if last := len(e.out) - 1; e.out[last] == ',' {
		e.out[last] = bracket
	} else {
		e.out = append(e.out, bracket)
	}
}

func (e *encoder) object(p *plan, v reflect.Value) {
	e.out = append(e.out, '{')
	for i := range p.fields {
		f := &p.fields[i]
		if member := f.in(v); !f.omits(member) {
			e.out = append(e.out, f.key...)
			e.value(f.plan, member)
			e.out = append(e.out, ',')
		}
	}
	e.end('}')
}

func (f *field) omits(v reflect.Value) bool {
	if f.omitEmpty {
		var empty bool
		switch v.Kind() {
		case reflect.Pointer:
			empty = v.IsNil()
		case reflect.String, reflect.Slice, reflect.Map, reflect.Array:
			empty = v.Len() == 0
		case reflect.Struct:
		default:
			empty = v.IsZero()
		}
		if empty {
			return true
		}
	}
	if f.omitZero && f.saysIfZero {
		return v.Addr().Interface().(zeroer).IsZero()
	}
	return f.omitZero && v.IsZero()
}

func (e *encoder) typedMap(p *plan, v reflect.Value) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	member := reflect.New(v.Type().Elem()).Elem()
	e.out = append(e.out, '{')
	for _, key := range keys {
		e.text(key.String())
		e.out = append(e.out, ':')
		member.Set(v.MapIndex(key))
		e.value(p.elem, member)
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

func (e *encoder) asItSays(value json.Marshaler) {
	data, err := value.MarshalJSON()
	if s := (scanner{data: data}); err == nil && s.skip(0) && s.at == len(data) && !s.untidy {
		e.out = append(e.out, data...)
	} else {
		e.byLibrary(value)
	}
}

func (e *encoder) text(text string) {
	e.out = append(e.out, '"')
	start, done := len(e.out)-1, 0
	for i := range len(text) {
		c := text[i]
		if classes[c] == ordinary {
			continue
		}
		escape := strings.IndexByte("\"\\\n\t\r", c)
		if escape < 0 {
			e.out = e.out[:start]
			e.byLibrary(text)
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
