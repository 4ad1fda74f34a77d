package quickjson

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strconv"
)

// Decode reads a document into the zero value that into points to. It reports false, and leaves that zero,
// unless the document is well formed, fits the type, and has no unknown or repeated field.
func (c *Codec) Decode(data []byte, into any) bool {
	v := reflect.ValueOf(into).Elem()
	p, d := c.planFor(v.Type()), decoder{scanner{data: data}}
	if p != nil && d.value(p, v, 0) && d.peek() == 0 && d.at == len(data) {
		return true
	}
	v.SetZero()
	return false
}

type decoder struct{ scanner }

// value reads into v, which is zero and addressable.
func (d *decoder) value(p *plan, v reflect.Value, depth int) bool {
	next := d.peek()
	if next == 'n' && p.form != asItSays {
		return d.word("null")
	}
	if depth++; depth > maxDepth {
		return false
	}
	switch p.form {
	case asString:
		text, ok := d.text()
		v.SetString(text)
		return ok
	case asBool:
		v.SetBool(next == 't')
		return d.word("true") || d.word("false")
	case asInt:
		n, ok := d.integer()
		v.SetInt(n)
		return ok && !v.OverflowInt(n)
	case asFloat:
		n, err := strconv.ParseFloat(string(d.number()), 64)
		v.SetFloat(n)
		return err == nil
	case asBase64:
		raw, literal, _ := d.quoted()
		data, err := base64.StdEncoding.AppendDecode([]byte{}, raw)
		v.SetBytes(data)
		return literal && err == nil
	case asPointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(p.elem, v.Elem(), depth)
	case asSlice:
		return d.slice(p, v, depth)
	case asMap:
		return d.typedMap(p, v, depth)
	case asStringMap:
		members, ok := decodeMap(d, d.text)
		v.Set(reflect.ValueOf(members))
		return ok
	case asStruct:
		return d.object(p, v, depth)
	case asItSays:
		start := d.at
		return d.skip(depth) && v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(d.data[start:d.at]) == nil
	}
	generic, ok := d.generic(depth)
	if ok = ok && (p.form == asGeneric || next == '{'); ok {
		v.Set(reflect.ValueOf(generic))
	}
	return ok
}

func (d *decoder) object(p *plan, v reflect.Value, depth int) bool {
	var seen uint64
	return d.each('{', '}', func() bool {
		name, literal, _ := d.quoted()
		i, known := p.byName[string(name)]
		if !literal || !known || seen&(1<<i) != 0 {
			return false
		}
		seen |= 1 << i
		return d.take(':') && d.value(p.fields[i].plan, p.fields[i].in(v), depth)
	})
}

func (d *decoder) slice(p *plan, v reflect.Value, depth int) bool {
	n := 0
	ok := d.each('[', ']', func() bool {
		v.Grow(1)
		n++
		v.SetLen(n)
		return d.value(p.elem, v.Index(n-1), depth)
	})
	if n == 0 {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	return ok
}

func (d *decoder) typedMap(p *plan, v reflect.Value, depth int) bool {
	v.Set(reflect.MakeMap(v.Type()))
	key, member := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	return d.each('{', '}', func() bool {
		name, ok := d.text()
		if member.SetZero(); !ok || !d.take(':') || !d.value(p.elem, member, depth) {
			return false
		}
		before := v.Len()
		key.SetString(name)
		v.SetMapIndex(key, member)
		return v.Len() > before
	})
}

func decodeMap[V any](d *decoder, decodeValue func() (V, bool)) (map[string]V, bool) {
	members := map[string]V{}
	return members, d.each('{', '}', func() bool {
		key, ok := d.text()
		if !ok || !d.take(':') {
			return false
		}
		before := len(members)
		members[key], ok = decodeValue()
		return ok && len(members) > before
	})
}

func (d *decoder) generic(depth int) (any, bool) {
	switch next := d.peek(); {
	case depth > maxDepth:
		return nil, false
	case next == '"':
		return d.text()
	case next == '{':
		return decodeMap(d, func() (any, bool) { return d.generic(depth + 1) })
	case next == '[':
		members := []any{}
		ok := d.each('[', ']', func() bool {
			member, ok := d.generic(depth + 1)
			members = append(members, member)
			return ok
		})
		return members, ok
	case next == 't', next == 'f':
		return next == 't', d.word("true") || d.word("false")
	case next == 'n':
		return nil, d.word("null")
	}
	number := d.number()
	if n, err := strconv.ParseInt(string(number), 10, 64); err == nil {
		return n, true
	}
	n, err := strconv.ParseFloat(string(number), 64)
	return n, err == nil
}
