package fastjson

import (
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/keelson/keelson/internal/encoding/structwalk"
)

// A wireValue says how a Go type stands in protobuf.
type wireValue struct {
	valueKind valueKind
	kind      protowire.Type
	typ       reflect.Type
	plan      *plan
	members   []wireMember
	// byNumber holds the indexes of members, plus one.
	byNumber []uint8
	// always has a bit for each member that may be in the JSON though it is not in the message.
	always uint64
}

// A wireMember is a struct's field: a value, or a pointer, slice or map that holds values.
type wireMember struct {
	// holder is asPointer, asSlice or asMap, if there is one.
	holder   valueKind
	nillable bool
	value    *wireValue
	field
}

func (m *wireMember) repeats() bool { return m.holder == asSlice || m.holder == asMap }

var wireString = wireValue{valueKind: asString, kind: protowire.BytesType}

func (c *Codec) wireValueOf(t reflect.Type) *wireValue {
	if known, found := c.messages.Load(t); found {
		return known.(*wireValue)
	}
	var root *wireValue
	// The plan for JSON knows of clashing names.
	if c.planFor(t) != nil {
		p := wirePlanner{planner: planner{codec: c}, made: map[reflect.Type]*wireValue{}}
		root = p.value(t)
		if p.unusual {
			root = nil
		}
	}
	c.messages.Store(t, root)
	return root
}

type wirePlanner struct {
	planner
	made map[reflect.Type]*wireValue
}

func (p *wirePlanner) value(t reflect.Type) *wireValue {
	if made := p.made[t]; made != nil {
		return made
	}
	v := &wireValue{typ: t, kind: protowire.BytesType}
	p.made[t] = v
	switch kind := t.Kind(); {
	case hasOwnEncoding(t):
		v.valueKind, v.plan = asMarshaler, p.codec.planFor(t)
		p.require(kind == reflect.Struct && reflect.PointerTo(t).Implements(reflect.TypeFor[ownCodec]()))
	case kind == reflect.String:
		v.valueKind = asString
	case t == reflect.TypeFor[[]byte]():
		v.valueKind = asBase64
	case kind == reflect.Bool:
		v.valueKind, v.kind = asBool, protowire.VarintType
	case kind == reflect.Int32:
		v.valueKind, v.kind = asInt32, protowire.VarintType
	case kind == reflect.Int64:
		v.valueKind, v.kind = asInt64, protowire.VarintType
	case kind == reflect.Struct:
		v.valueKind = asStruct
		for declared := range structwalk.Declared(t) {
			p.addMember(v, declared)
		}
		p.require(len(v.members) <= maxFields)
	default:
		p.unusual = true
	}
	return v
}

func (p *wirePlanner) addMember(to *wireValue, declared structwalk.Field) {
	f, kept := p.describe(declared)
	if !kept {
		return
	}
	f.offset, f.plan = declared.Offset, p.codec.planFor(declared.Type)
	m, t := wireMember{field: f, nillable: true}, declared.Type
	switch {
	case t == reflect.TypeFor[[]byte]():
	case t.Kind() == reflect.Pointer:
		m.holder, t = asPointer, t.Elem()
	case t.Kind() == reflect.Slice:
		p.require(!reflect.PointerTo(t).Implements(reflect.TypeFor[message]()))
		m.holder, t = asSlice, t.Elem()
	case t.Kind() == reflect.Map:
		m.holder, t = asMap, t.Elem()
	default:
		m.nillable = false
	}
	m.value = p.value(t)
	p.require(!f.omitZero || f.hasIsZero && !m.nillable && m.value.valueKind == asMarshaler)
	p.require(!m.nillable || !hasOwnEncoding(declared.Type))
	if !m.nillable || !m.omitEmpty {
		to.always |= 1 << len(to.members)
	}
	to.members = append(to.members, m)
	if tag := strings.Split(declared.Tag.Get("protobuf"), ","); len(tag) > 1 {
		number, err := strconv.ParseUint(tag[1], 10, 8)
		p.require(err == nil)
		to.byNumber = append(to.byNumber, make([]uint8, max(0, int(number)+1-len(to.byNumber)))...)
		to.byNumber[number] = uint8(len(to.members))
	}
}
