package quickjson

import (
	"bytes"
	"encoding/json"
	"math/bits"
	"reflect"
	"strconv"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// Transcode appends the JSON of the struct that a protobuf message would decode into, without making that struct.
// It reports false for a type that it does not know how to read, and for bytes that the type's Marshal would not have written.
func (c *Codec) Transcode(out, message []byte, t reflect.Type) ([]byte, bool) {
	v := c.wireValueOf(t)
	if v == nil {
		return out, false
	}
	x := transcoder{encoder: encoder{out: out}}
	if x.value(v, wireField{kind: protowire.BytesType, payload: message}, 0); x.stuck {
		return out, false
	}
	return x.out, true
}

type transcoder struct{ encoder }

// A wireField is one field of a message, with a payload or a varint.
type wireField struct {
	number  protowire.Number
	kind    protowire.Type
	varint  uint64
	payload []byte
}

// cut returns a message's first field and the rest. After anything malformed, there is no rest.
func (x *transcoder) cut(message []byte) (f wireField, rest []byte) {
	tag, width := consumeVarint(message)
	if width > 0 {
		f.number, f.kind = protowire.DecodeTag(tag)
		message = message[width:]
		f.varint, width = consumeVarint(message)
	}
	switch {
	case width > 0 && f.kind == protowire.VarintType:
		return f, message[width:]
	case width > 0 && f.kind == protowire.BytesType && f.varint <= uint64(len(message)-width):
		f.payload = message[width:][:f.varint]
		return f, message[width+len(f.payload):]
	}
	x.stuck = true
	return wireField{}, nil
}

func consumeVarint(data []byte) (n uint64, width int) {
	if len(data) > 0 && data[0] < 0x80 {
		return uint64(data[0]), 1
	}
	return protowire.ConsumeVarint(data)
}

func (x *transcoder) require(ok bool) bool {
	x.stuck = x.stuck || !ok
	return !x.stuck
}

func (x *transcoder) value(v *wireValue, f wireField, depth int) {
	if !x.require(f.kind == v.kind && depth < maxDepth) {
		return
	}
	switch v.form {
	case asString:
		x.text(unsafe.String(unsafe.SliceData(f.payload), len(f.payload)))
	case asBase64:
		x.base64(f.payload)
	case asBool:
		x.out = strconv.AppendBool(x.out, f.varint != 0)
	case asInt32:
		x.out = strconv.AppendInt(x.out, int64(int32(f.varint)), 10)
	case asInt64:
		x.out = strconv.AppendInt(x.out, int64(f.varint), 10)
	case asStruct:
		x.out = append(x.out, '{')
		x.members(v, f.payload, depth+1)
		x.end('}')
	case asItSays:
		x.asItSays(x.decoded(v, f))
	}
}

type message interface{ Unmarshal([]byte) error }

type ownCodec interface {
	json.Marshaler
	message
}

func (x *transcoder) decoded(v *wireValue, f wireField) ownCodec {
	value := reflect.New(v.typ).Interface().(ownCodec)
	x.require(value.Unmarshal(f.payload) == nil)
	return value
}

// members writes a message's fields in the struct's order, each with a comma after it.
func (x *transcoder) members(v *wireValue, message []byte, depth int) {
	// A field's occurrences stand together, and begin at its start.
	var starts [maxFields]int32
	var present uint64
	var last protowire.Number
	for rest := message; len(rest) > 0; {
		start := len(message) - len(rest)
		var f wireField
		if f, rest = x.cut(rest); !x.require(f.number >= max(last, 1) && int(f.number) < len(v.byNumber) && v.byNumber[f.number] != 0) {
			return
		}
		i := v.byNumber[f.number] - 1
		if f.number > last {
			starts[i], present, last = int32(start), present|1<<i, f.number
		} else if !x.require(v.members[i].holder == asSlice || v.members[i].holder == asMap) {
			return
		}
	}
	for wanted := present | v.always; wanted != 0; wanted &= wanted - 1 {
		i := bits.TrailingZeros64(wanted)
		if m := &v.members[i]; present&(1<<i) != 0 {
			x.member(m, message[starts[i]:], depth)
		} else if !m.nillable {
			x.single(m, wireField{kind: m.value.kind}, depth)
		} else {
			x.out = append(append(x.out, m.key...), "null,"...)
		}
	}
}

// member writes the field with which the rest of a message begins.
func (x *transcoder) member(m *wireMember, rest []byte, depth int) {
	f, rest := x.cut(rest)
	if m.holder != asSlice && m.holder != asMap {
		x.single(m, f, depth)
		return
	}
	open, end := byte('['), byte(']')
	if m.holder == asMap {
		open, end = '{', '}'
	}
	x.out = append(append(x.out, m.key...), open)
	var key []byte
	for number := f.number; f.number == number; f, rest = x.cut(rest) {
		if m.holder == asMap {
			key, f = x.mapKey(f, m.value, key)
		}
		x.value(m.value, f, depth)
		if x.out = append(x.out, ','); len(rest) == 0 {
			break
		}
	}
	x.end(end)
	x.out = append(x.out, ',')
}

// mapKey writes the key of a map's entry, which must come after the one before, and returns it with the entry's value.
func (x *transcoder) mapKey(entry wireField, values *wireValue, before []byte) ([]byte, wireField) {
	key, rest := x.cut(entry.payload)
	value := wireField{number: 2, kind: protowire.BytesType} // nil bytes are left out
	if len(rest) > 0 || values.form != asBase64 {
		value, rest = x.cut(rest)
	}
	x.require(key.number == 1 && value.number == 2 && len(rest) == 0 && (before == nil || bytes.Compare(before, key.payload) < 0))
	x.value(&wireString, key, 0)
	x.out = append(x.out, ':')
	return key.payload, value
}

func (x *transcoder) single(m *wireMember, f wireField, depth int) {
	switch {
	case !x.require(f.kind == m.value.kind):
		return
	case m.name == "":
		x.members(m.value, f.payload, depth+1)
		return
	case m.saysIfZero && x.decoded(m.value, f).(zeroer).IsZero():
		return
	case m.omitEmpty && m.holder != asPointer && m.value.form.scalar() && (f.varint == 0 || m.value.form == asInt32 && int32(f.varint) == 0):
		return // the varint of a payload is its length
	}
	x.out = append(x.out, m.key...)
	x.value(m.value, f, depth)
	x.out = append(x.out, ',')
}
