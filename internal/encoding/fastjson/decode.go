package fastjson

import (
	"encoding/base64"
	"reflect"
	"strconv"
	"strings"
	"unsafe"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
	"github.com/keelson/keelson/internal/observability/fastpath"
)

// Decode reads a document into the value that into points to, in which all that the document names is zero.
// Unless the document is well formed, fits the type, and has no unknown or repeated field,
// it reports false and leaves the whole value zero.
func (c *Codec) Decode(data []byte, into any) bool {
	v := reflect.ValueOf(into).Elem()
	done := fastpath.JSONDecode.Try(func() bool {
		p, d := c.planFor(v.Type()), decoder{Scanner: jsonscan.Scanner{Data: data}}
		return p != nil && d.value(p, v.Addr().UnsafePointer(), 0) && d.Peek() == 0 && d.At == len(data)
	})
	if !done {
		v.SetZero()
	}
	return done
}

type decoder struct {
	jsonscan.Scanner
	chunk
	// patching says that the document is a strategic merge patch, where null and keys that begin with $ have meanings of their own.
	patching bool
}

func (d *decoder) text() (string, bool) {
	if raw, ok := d.OrdinaryText(); ok {
		return d.keep(raw), true
	}
	return d.Text()
}

// key consumes the key of a map's member, and its colon.
func (d *decoder) key() (string, bool) {
	key, ok := d.text()
	return key, ok && d.Take(':') && (!d.patching || !strings.HasPrefix(key, "$"))
}

// member is value for a struct's field.
func (d *decoder) member(p *plan, v unsafe.Pointer, depth int) bool {
	if d.patching && d.Peek() == 'n' {
		return d.Word("null")
	}
	return d.value(p, v, depth)
}

// value reads into the zero value that v points to.
func (d *decoder) value(p *plan, v unsafe.Pointer, depth int) (ok bool) {
	next := d.Peek()
	if next == 'n' && p.valueKind != asMarshaler {
		return !d.patching && d.Word("null")
	}
	depth++
	if depth > jsonscan.MaxDepth {
		return false
	}
	switch p.valueKind {
	case asString:
		*(*string)(v), ok = d.text()
	case asBool:
		*(*bool)(v), ok = next == 't', d.Word("true") || d.Word("false")
	case asInt32:
		n, isInteger := d.Integer()
		*(*int32)(v), ok = int32(n), isInteger && int64(int32(n)) == n
	case asInt64:
		*(*int64)(v), ok = d.Integer()
	case asFloat:
		n, err := strconv.ParseFloat(string(d.Number()), 64)
		*(*float64)(v), ok = n, err == nil && !d.patching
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
		if p.common == resourceListType {
			*(*corev1.ResourceList)(v), ok = d.resourceList(depth)
		} else {
			ok = d.typedMap(p, p.at(v), depth)
		}
	case asStringMap:
		*(*map[string]string)(v), ok = decodeMap(d, d.text)
	case asStruct:
		ok = d.object(p, v, depth)
	case asMarshaler:
		ok = d.own(p, v, depth)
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
		name, _ := d.OrdinaryText()
		if len(name) == 0 {
			return false
		}
		number := *p.slot(name)
		if seen&(1<<number) != 0 {
			return false
		}
		seen |= 1 << number
		f := &p.fields[number-1]
		return d.Take(':') && d.member(f.plan, unsafe.Add(v, f.offset), depth)
	})
}

func (d *decoder) slice(p *plan, v unsafe.Pointer, depth int) bool {
	items, n := p.at(v), 0
	ok := d.Each('[', ']', func() bool {
		if n == items.Cap() {
			items.Grow(max(2, n))
		}
		n++
		items.SetLen(n)
		return d.value(p.elem, p.item(v, n-1), depth)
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
		name, ok := d.key()
		member.Elem().SetZero()
		if !ok || !d.value(p.elem, member.UnsafePointer(), depth) {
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
		key, ok := d.key()
		if !ok {
			return false
		}
		before := len(members)
		members[key], ok = decodeValue()
		return ok && len(members) > before
	})
}

func (d *decoder) generic(depth int) (any, bool) {
	switch next := d.Peek(); {
	case depth > jsonscan.MaxDepth, d.patching:
		return nil, false
	case next == '"':
		return d.text()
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
