package fastjson

import (
	"bytes"
	"hash/maphash"
	"reflect"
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
