package fastjson

import (
	"bytes"
	"reflect"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
)

// Unmarshal is the Unmarshal method of the zero struct that into points to, with a third of its allocations.
// It reports false where Transcode would, and then the struct is worthless.
func (c *Codec) Unmarshal(message []byte, into any) bool {
	pointer := reflect.ValueOf(into)
	v := c.wireValueOf(pointer.Type().Elem())
	var u unmarshaler
	return v != nil && u.value(v, occurrence{kind: protowire.BytesType, payload: message}, pointer.UnsafePointer(), 0)
}

type unmarshaler struct{ chunk }

// An occurrence is a field in a message. One that is malformed has no number.
type occurrence struct {
	number  protowire.Number
	kind    protowire.Type
	varint  uint64
	payload []byte
}

func cutOccurrence(data []byte) (o occurrence, rest []byte) {
	var tag uint64
	if len(data) >= 2 && data[0]|data[1] < 0x80 {
		tag, o.varint, rest = uint64(data[0]), uint64(data[1]), data[2:]
	} else if long, first := protowire.ConsumeVarint(data); first > 0 {
		if varint, second := protowire.ConsumeVarint(data[first:]); second > 0 {
			tag, o.varint, rest = long, varint, data[first+second:]
		}
	}
	o.number, o.kind = protowire.DecodeTag(tag)
	switch {
	case o.number > 0 && o.kind == protowire.VarintType:
		return o, rest
	case o.number > 0 && o.kind == protowire.BytesType && o.varint <= uint64(len(rest)):
		o.payload = rest[:o.varint]
		return o, rest[o.varint:]
	}
	return occurrence{}, nil
}

func (u *unmarshaler) value(v *wireValue, o occurrence, at unsafe.Pointer, depth int) bool {
	if o.kind != v.kind || depth > jsonscan.MaxDepth {
		return false
	}
	switch v.valueKind {
	case asString:
		*(*string)(at) = u.keep(o.payload)
	case asBase64:
		*(*[]byte)(at) = bytes.Clone(o.payload)
	case asBool:
		*(*bool)(at) = o.varint != 0
	case asInt32:
		*(*int32)(at) = int32(o.varint)
	case asInt64:
		*(*int64)(at) = int64(o.varint)
	case asStruct:
		return u.members(v, o.payload, at, depth+1)
	case asMarshaler:
		return v.plan.address(at).(message).Unmarshal(o.payload) == nil
	}
	return true
}

func (u *unmarshaler) members(v *wireValue, data []byte, in unsafe.Pointer, depth int) (ok bool) {
	for last := protowire.Number(0); len(data) > 0; {
		o, rest := cutOccurrence(data)
		if o.number <= last || int(o.number) >= len(v.byNumber) || v.byNumber[o.number] == 0 {
			return false
		}
		m := &v.members[v.byNumber[o.number]-1]
		at := unsafe.Add(in, m.offset)
		switch m.holder {
		case asPointer:
			*(*unsafe.Pointer)(at) = reflect.New(m.value.typ).UnsafePointer()
			ok = u.value(m.value, o, *(*unsafe.Pointer)(at), depth)
		case asSlice, asMap:
			var count int
			count, rest = cutRun(o.number, rest)
			ok = u.repeated(m, data[:len(data)-len(rest)], 1+count, at, depth)
		default:
			ok = u.value(m.value, o, at, depth)
		}
		if !ok {
			return false
		}
		last, data = o.number, rest
	}
	return true
}

// cutRun counts the first occurrences that have a number, and returns what follows them.
func cutRun(number protowire.Number, data []byte) (count int, rest []byte) {
	for ; len(data) > 0; count++ {
		o, after := cutOccurrence(data)
		if o.number != number {
			break
		}
		data = after
	}
	return count, data
}

// repeated reads a slice or a map, from data that has only its occurrences.
func (u *unmarshaler) repeated(m *wireMember, data []byte, count int, at unsafe.Pointer, depth int) bool {
	switch {
	case m.holder == asSlice:
		items := m.plan.at(at)
		items.Grow(count)
		items.SetLen(count)
		for i := range count {
			var o occurrence
			o, data = cutOccurrence(data)
			if !u.value(m.value, o, m.plan.item(at, i), depth) {
				return false
			}
		}
		return true
	case m.plan.valueKind == asStringMap:
		members := make(map[string]string, count)
		*(*map[string]string)(at) = members
		return u.entries(data, func(key string, o occurrence) bool {
			members[key] = u.keep(o.payload)
			return o.kind == protowire.BytesType
		})
	case m.plan.common == resourceListType:
		list := make(corev1.ResourceList, count)
		*(*corev1.ResourceList)(at) = list
		return u.entries(data, func(key string, o occurrence) bool {
			var amount resource.Quantity
			err := amount.Unmarshal(o.payload)
			list[corev1.ResourceName(key)] = amount
			return err == nil && o.kind == protowire.BytesType
		})
	}
	members, name, member := m.plan.at(at), reflect.New(m.plan.typ.Key()).Elem(), reflect.New(m.value.typ)
	members.Set(reflect.MakeMapWithSize(m.plan.typ, count))
	return u.entries(data, func(key string, o occurrence) bool {
		name.SetString(key)
		member.Elem().SetZero()
		ok := u.value(m.value, o, member.UnsafePointer(), depth)
		members.SetMapIndex(name, member.Elem())
		return ok
	})
}

func (u *unmarshaler) entries(data []byte, set func(key string, value occurrence) bool) bool {
	for len(data) > 0 {
		var entry occurrence
		entry, data = cutOccurrence(data)
		key, rest := cutOccurrence(entry.payload)
		value, rest := cutOccurrence(rest)
		if key.number != 1 || key.kind != protowire.BytesType || value.number != 2 || len(rest) > 0 || !set(u.keep(key.payload), value) {
			return false
		}
	}
	return true
}
