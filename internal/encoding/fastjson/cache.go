package fastjson

import (
	"bytes"
	"hash/maphash"
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
)

// A cachedJSON holds the JSON of values that encode themselves, by their protobuf. They are
// costly, and most recur from object to object: quantities, ports, times and sets of managed fields.
type cachedJSON [128]spelling

type spelling struct {
	of            *wireValue
	payload, json []byte
	zero          bool
}

const maxCachedBytes = 8 << 10

var cacheSeed = maphash.MakeSeed()

// spell returns the spelling of a value of the kind asMarshaler, which is valid until the next.
func (x *transcoder) spell(v *wireValue, f wireField) *spelling {
	payload := x.payload(f)
	s := &x.cachedJSON[maphash.Bytes(cacheSeed, payload)%uint64(len(x.cachedJSON))]
	if s.of == v && bytes.Equal(s.payload, payload) {
		return s
	}
	if len(payload) > maxCachedBytes {
		s = &spelling{}
	}
	if fields := tidyFields(v, payload); fields != nil {
		*s = spelling{of: v, payload: append(s.payload[:0], payload...), json: append(s.json[:0], fields...)}
		return s
	}
	value, e := reflect.New(v.typ).Interface().(ownCodec), encoder{out: s.json[:0]}
	s.of = nil
	if !x.require(value.Unmarshal(payload) == nil) {
		return s
	}
	e.asMarshaler(value)
	if x.require(!e.stuck) {
		mayBeZero, says := value.(zeroer)
		*s = spelling{of: v, payload: append(s.payload[:0], payload...), json: e.out, zero: says && mayBeZero.IsZero()}
	}
	return s
}

// tidyFields returns the JSON in the protobuf of a FieldsV1, or nil unless the value is one and that can be copied as it is.
func tidyFields(v *wireValue, payload []byte) []byte {
	if commonTypeOf(v.typ) != fieldsType || len(payload) == 0 || uint64(payload[0]) != protowire.EncodeTag(1, protowire.BytesType) {
		return nil
	}
	if fields, size := protowire.ConsumeBytes(payload[1:]); size == len(payload)-1 && isTidyTree(fields) {
		return fields
	}
	return nil
}

// cachedParts hold the JSON of small structs, by their protobuf. Like objects have most of them alike: ports, probes, variables.
type cachedParts [256]struct {
	// missed is the hash of the last part that was not found here. One is kept only if it is that twice running, so unique ones evict nothing.
	missed uint64
	of     *wireValue
	// both is the part's protobuf, which has the given size, and then its JSON.
	both []byte
	size int
}

const smallestPart, largestPart, largestPartJSON = 12, 256, 512

// recurring is object for a struct that may have been seen before.
func (x *transcoder) recurring(v *wireValue, f wireField, depth int) {
	payload := x.payload(f)
	if len(payload) < smallestPart || len(payload) > largestPart {
		x.object(v, f, depth)
		return
	}
	hash := maphash.Bytes(cacheSeed, payload)
	part, start := &x.parts[hash%uint64(len(x.parts))], len(x.out)
	if part.of == v && bytes.Equal(part.both[:part.size], payload) {
		x.out = append(x.out, part.both[part.size:]...)
		return
	}
	x.object(v, f, depth)
	if written := x.out[start:]; part.missed == hash && !x.stuck && len(written) <= largestPartJSON {
		part.of, part.both, part.size = v, append(append(part.both[:0], payload...), written...), len(payload)
	}
	part.missed = hash
}
