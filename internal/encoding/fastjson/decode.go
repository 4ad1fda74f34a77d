package fastjson

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strconv"
	"unsafe"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
	"github.com/keelson/keelson/internal/observability/fastpath"
)

// Decode reads a document into the value that into points to, in which all that the document names is zero.
// Unless the document is well formed, fits the type, and has no unknown or repeated field,
// it reports false and leaves the whole value zero.
func (c *Codec) Decode(data []byte, into any) bool {
	v := reflect.ValueOf(into).Elem()
	done := fastpath.JSONDecode.Try(func() bool {
		p, d := c.planFor(v.Type()), decoder{jsonscan.Scanner{Data: data}}
		return p != nil && d.value(p, v.Addr().UnsafePointer(), 0) && d.Peek() == 0 && d.At == len(data)
	})
	if !done {
		v.SetZero()
	}
	return done
}

type decoder struct{ jsonscan.Scanner }

// value reads into the zero value that v points to.
func (d *decoder) value(p *plan, v unsafe.Pointer, depth int) (ok bool) {
	next := d.Peek()
	if next == 'n' && p.valueKind != asMarshaler {
		return d.Word("null")
	}
	depth++
	if depth > jsonscan.MaxDepth {
		return false
	}
	switch p.valueKind {
	case asString:
		*(*string)(v), ok = d.Text()
	case asBool:
		*(*bool)(v), ok = next == 't', d.Word("true") || d.Word("false")
	case asInt32:
		n, isInteger := d.Integer()
		*(*int32)(v), ok = int32(n), isInteger && int64(int32(n)) == n
	case asInt64:
		*(*int64)(v), ok = d.Integer()
	case asFloat:
		n, err := strconv.ParseFloat(string(d.Number()), 64)
		*(*float64)(v), ok = n, err == nil
	case asBase64:
		raw, literal, _ := d.Quoted()
		data, err := base64.StdEncoding.AppendDecode([]byte{}, raw)
		*(*[]byte)(v), ok = data, literal && err == nil
	case asPointer:
		*(*unsafe.Pointer)(v) = reflect.New(p.elem.typ).UnsafePointer()
		ok = d.value(p.elem, *(*unsafe.Pointer)(v), depth)
	case asSlice:
		ok = d.slice(p, v, depth)
	case asMap:
		ok = d.typedMap(p, p.at(v), depth)
	case asStringMap:
		*(*map[string]string)(v), ok = decodeMap(d, d.Text)
	case asStruct:
		ok = d.object(p, v, depth)
	case asMarshaler:
		start := d.At
		ok = d.Skip(depth) && reflect.NewAt(p.typ, v).Interface().(json.Unmarshaler).UnmarshalJSON(d.Data[start:d.At]) == nil
	case asGeneric:
		*(*any)(v), ok = d.generic(depth)
	case asGenericMap:
		*(*map[string]any)(v), ok = decodeMap(d, func() (any, bool) { return d.generic(depth) })
	}
	return ok
}

func (d *decoder) object(p *plan, v unsafe.Pointer, depth int) bool {
	seen := uint64(1) // the bit of no field
	return d.Each('{', '}', func() bool {
		name, literal, _ := d.Quoted()
		if !literal || len(name) == 0 {
			return false
		}
		number := *p.slot(name)
		if seen&(1<<number) != 0 {
			return false
		}
		seen |= 1 << number
		f := &p.fields[number-1]
		return d.Take(':') && d.value(f.plan, unsafe.Add(v, f.offset), depth)
	})
}

func (d *decoder) slice(p *plan, v unsafe.Pointer, depth int) bool {
	items, n := p.at(v), 0
	ok := d.Each('[', ']', func() bool {
		if n == items.Cap() {
			items.Grow(max(2, n/2))
		}
		n++
		items.SetLen(n)
		return d.value(p.elem, unsafe.Add(*(*unsafe.Pointer)(v), uintptr(n-1)*p.elem.size), depth)
	})
	if n == 0 {
		items.Set(reflect.MakeSlice(p.typ, 0, 0))
	}
	return ok
}

func (d *decoder) typedMap(p *plan, v reflect.Value, depth int) bool {
	v.Set(reflect.MakeMap(p.typ))
	key, member := reflect.New(p.typ.Key()).Elem(), reflect.New(p.elem.typ)
	return d.Each('{', '}', func() bool {
		name, ok := d.Text()
		member.Elem().SetZero()
		if !ok || !d.Take(':') || !d.value(p.elem, member.UnsafePointer(), depth) {
			return false
		}
		before := v.Len()
		key.SetString(name)
		v.SetMapIndex(key, member.Elem())
		return v.Len() > before
	})
}

func decodeMap[V any](d *decoder, decodeValue func() (V, bool)) (map[string]V, bool) {
	members := map[string]V{}
	return members, d.Each('{', '}', func() bool {
		key, ok := d.Text()
		if !ok || !d.Take(':') {
			return false
		}
		before := len(members)
		members[key], ok = decodeValue()
		return ok && len(members) > before
	})
}

func (d *decoder) generic(depth int) (any, bool) {
	switch next := d.Peek(); {
	case depth > jsonscan.MaxDepth:
		return nil, false
	case next == '"':
		return d.Text()
	case next == '{':
		return decodeMap(d, func() (any, bool) { return d.generic(depth + 1) })
	case next == '[':
		members := []any{}
		ok := d.Each('[', ']', func() bool {
			member, ok := d.generic(depth + 1)
			members = append(members, member)
			return ok
		})
		return members, ok
	case next == 't', next == 'f':
		return next == 't', d.Word("true") || d.Word("false")
	case next == 'n':
		return nil, d.Word("null")
	}
	number := d.Number()
	if n, err := strconv.ParseInt(string(number), 10, 64); err == nil {
		return n, true
	}
	n, err := strconv.ParseFloat(string(number), 64)
	return n, err == nil
}
