package fastjson

import (
	"bytes"
	"encoding/json"
	"math/bits"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
	"github.com/keelson/keelson/internal/observability/fastpath"
)

// Transcode appends the JSON of the struct that a protobuf message would decode into, without making that struct.
// It reports false for a type that it does not know how to read, and for bytes that the type's Marshal would not have written.
func (c *Codec) Transcode(out, message []byte, t reflect.Type) ([]byte, bool) {
	done := fastpath.ProtobufToJSON.Try(func() (ok bool) {
		out, ok = c.transcode(out, message, t)
		return ok
	})
	return out, done
}

func (c *Codec) transcode(out, message []byte, t reflect.Type) ([]byte, bool) {
	v := c.wireValueOf(t)
	if v == nil {
		return out, false
	}
	x := transcoders.Get().(*transcoder)
	defer transcoders.Put(x)
	x.encoder, x.message, x.found = encoder{out: out}, message, x.found[:0]
	x.value(v, wireField{kind: protowire.BytesType, varint: uint64(len(message)), end: len(message)}, 0)
	written, stuck := x.out, x.stuck
	x.out, x.message = nil, nil
	if stuck {
		return out, false
	}
	return written, true
}

type transcoder struct {
	encoder
	message []byte
	// found is a stack, with the first occurrence of each field of the messages being written.
	found      []wireField
	cachedJSON cachedJSON
	parts      cachedParts
}

var transcoders = sync.Pool{New: func() any { return new(transcoder) }}

// A wireField is a varint, or a payload of that length. It ends at an offset in the whole message.
type wireField struct {
	number protowire.Number
	kind   protowire.Type
	varint uint64
	end    int
}

func (x *transcoder) payload(f wireField) []byte { return x.message[f.end-int(f.varint) : f.end] }

// next returns the field at an offset, in a message that ends at limit. A malformed one has no number, and ends there.
func (x *transcoder) next(at, limit int) (f wireField) {
	data := x.message[at:limit]
	var tag uint64
	if len(data) >= 2 && data[0]|data[1] < 0x80 {
		tag, f.varint, f.end = uint64(data[0]), uint64(data[1]), at+2
	} else if long, first := protowire.ConsumeVarint(data); first > 0 {
		if varint, second := protowire.ConsumeVarint(data[first:]); second > 0 {
			tag, f.varint, f.end = long, varint, at+first+second
		}
	}
	f.number, f.kind = protowire.DecodeTag(tag)
	switch {
	case f.number > 0 && f.kind == protowire.VarintType:
		return f
	case f.number > 0 && f.kind == protowire.BytesType && f.varint <= uint64(limit-f.end):
		f.end += int(f.varint)
		return f
	}
	x.stuck = true
	return wireField{end: limit}
}

func (x *transcoder) require(ok bool) bool {
	x.stuck = x.stuck || !ok
	return !x.stuck
}

func (x *transcoder) value(v *wireValue, f wireField, depth int) {
	if !x.require(f.kind == v.kind && depth < jsonscan.MaxDepth) {
		return
	}
	switch v.valueKind {
	case asString:
		text := x.payload(f)
		x.text(unsafe.String(unsafe.SliceData(text), len(text)))
	case asBase64:
		x.base64(x.payload(f))
	case asBool:
		x.out = strconv.AppendBool(x.out, f.varint != 0)
	case asInt32:
		x.out = strconv.AppendInt(x.out, int64(int32(f.varint)), 10)
	case asInt64:
		x.out = strconv.AppendInt(x.out, int64(f.varint), 10)
	case asStruct:
		x.recurring(v, f, depth)
	case asMarshaler:
		x.out = append(x.out, x.spell(v, f).json...)
	}
}

func (x *transcoder) object(v *wireValue, f wireField, depth int) {
	x.out = append(x.out, '{')
	x.members(v, f, depth+1)
	x.end('}')
}

type message interface{ Unmarshal([]byte) error }

type ownCodec interface {
	json.Marshaler
	message
}

// members writes a message's fields in the struct's order, each with a comma after it.
func (x *transcoder) members(v *wireValue, whole wireField, depth int) {
	base := len(x.found)
	x.found = slices.Grow(x.found, len(v.members))[:base+len(v.members)]
	found := x.found[base:]
	var present uint64
	var last protowire.Number
	for at := whole.end - int(whole.varint); at < whole.end; {
		f := x.next(at, whole.end)
		if !x.require(f.number >= last && int(f.number) < len(v.byNumber) && v.byNumber[f.number] != 0) {
			return
		}
		i := v.byNumber[f.number] - 1
		if f.number > last {
			found[i], present, last = f, present|1<<i, f.number
		} else if !x.require(v.members[i].repeats()) {
			return
		}
		at = f.end
	}
	for wanted := present | v.always; wanted != 0 && !x.stuck; wanted &= wanted - 1 {
		i := bits.TrailingZeros64(wanted)
		switch m, absent := &v.members[i], present&(1<<i) == 0; {
		case absent && m.nillable:
			x.out = append(append(x.out, m.key...), "null,"...)
		case absent:
			x.single(m, wireField{kind: m.value.kind}, depth)
		case m.repeats():
			x.repeated(m, found[i], whole.end, depth)
		default:
			x.single(m, found[i], depth)
		}
	}
	x.found = x.found[:base]
}

// repeated writes a slice or map, whose occurrences stand together.
func (x *transcoder) repeated(m *wireMember, first wireField, limit, depth int) {
	open, end := byte('['), byte(']')
	if m.holder == asMap {
		open, end = '{', '}'
	}
	x.out = append(append(x.out, m.key...), open)
	var key []byte
	for f := first; f.number == first.number; f = x.next(f.end, limit) {
		if m.holder == asMap {
			key = x.entry(m.value, f, key, depth)
		} else {
			x.value(m.value, f, depth)
		}
		x.out = append(x.out, ',')
		if f.end == limit {
			break
		}
	}
	x.end(end)
	x.out = append(x.out, ',')
}

// entry writes a map's entry and returns its key, which must come after the one before.
func (x *transcoder) entry(values *wireValue, entry wireField, before []byte, depth int) []byte {
	if !x.require(entry.kind == protowire.BytesType) {
		return nil
	}
	key := x.next(entry.end-int(entry.varint), entry.end)
	value := wireField{number: 2, kind: protowire.BytesType, end: entry.end} // nil bytes are left out
	if key.end < entry.end || values.valueKind != asBase64 {
		value = x.next(key.end, entry.end)
	}
	x.value(&wireString, key, depth)
	if !x.require(key.number == 1 && value.number == 2 && value.end == entry.end) {
		return nil
	}
	x.require(before == nil || bytes.Compare(before, x.payload(key)) < 0)
	x.out = append(x.out, ':')
	x.value(values, value, depth)
	return x.payload(key)
}

func (x *transcoder) single(m *wireMember, f wireField, depth int) {
	switch {
	case !x.require(f.kind == m.value.kind):
		return
	case m.name == "":
		x.members(m.value, f, depth+1)
		return
	case m.hasIsZero && x.spell(m.value, f).zero:
		return
	case m.omitEmpty && m.holder != asPointer && m.value.valueKind.scalar() && (f.varint == 0 || m.value.valueKind == asInt32 && int32(f.varint) == 0):
		return // the varint of a payload is its length
	}
	x.out = append(x.out, m.key...)
	x.value(m.value, f, depth)
	x.out = append(x.out, ',')
}
