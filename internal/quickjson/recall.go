package quickjson

import (
	"bytes"
	"hash/maphash"
	"reflect"
)

// A recall holds the JSON of values that encode themselves, by their protobuf. They are
// costly, and most recur from object to object: quantities, ports, times and sets of managed fields.
type recall [128]spelling

type spelling struct {
	of            *wireValue
	payload, json []byte
	zero          bool
}

const largestRecalled = 8 << 10

var recallSeed = maphash.MakeSeed()

// spell returns the spelling of a value in the form asItSays, which is valid until the next.
func (x *transcoder) spell(v *wireValue, f wireField) *spelling {
	payload := x.payload(f)
	s := &x.recall[maphash.Bytes(recallSeed, payload)%uint64(len(x.recall))]
	if s.of == v && bytes.Equal(s.payload, payload) {
		return s
	}
	if len(payload) > largestRecalled {
		s = &spelling{}
	}
	value, e := reflect.New(v.typ).Interface().(ownCodec), encoder{out: s.json[:0]}
	if s.of = nil; !x.require(value.Unmarshal(payload) == nil) {
		return s
	}
	if e.asItSays(value); x.require(!e.stuck) {
		mayBeZero, says := value.(zeroer)
		*s = spelling{of: v, payload: append(s.payload[:0], payload...), json: e.out, zero: says && mayBeZero.IsZero()}
	}
	return s
}
