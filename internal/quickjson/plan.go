// Package quickjson encodes and decodes the JSON of well-formed API objects, in a fraction of the stock libraries' time.
//
// It decides nothing. Encoding gives the bytes of encoding/json, and hands
// that package whatever is unusual. Decoding gives the value of a strict
// sigs.k8s.io/json, and gives up on any input about which that would have
// something to say, so every error and warning is still the library's.
package quickjson

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A Codec remembers how each Go type is laid out. The zero value is ready, and safe for concurrent use.
type Codec struct {
	// Unknown, if set, names struct fields that a document may not have, by their Go names.
	Unknown func(in reflect.Type, field string) bool

	plans sync.Map // of reflect.Type to *plan, which is nil for a type that is left to the libraries
}

type form uint8

const (
	asString form = iota
	asBool
	asInt
	asFloat
	asBase64
	asPointer
	asSlice
	asMap
	asStringMap
	asStruct
	// asGeneric is an empty interface, and asGenericMap a map of them.
	asGeneric
	asGenericMap
	// asItSays is a type with its own MarshalJSON and UnmarshalJSON.
	asItSays
)

type plan struct {
	form   form
	elem   *plan
	fields []field
	byName map[string]int
}

type field struct {
	// key is the quoted name and its colon.
	key                 string
	index               []int
	plan                *plan
	omitEmpty, omitZero bool
	// saysIfZero is set if the field's type has an IsZero method.
	saysIfZero bool
}

// maxFields is how many bits the decoder has for noticing a repeated field.
const maxFields = 64

type zeroer interface{ IsZero() bool }

func (c *Codec) planFor(t reflect.Type) *plan {
	if known, found := c.plans.Load(t); found {
		return known.(*plan)
	}
	p := planner{codec: c, made: map[reflect.Type]*plan{}}
	root := p.plan(t)
	if p.unusual {
		c.plans.Store(t, (*plan)(nil))
		return nil
	}
	for part, made := range p.made {
		c.plans.Store(part, made)
	}
	return root
}

type planner struct {
	codec   *Codec
	made    map[reflect.Type]*plan
	unusual bool
}

func (p *planner) plan(t reflect.Type) *plan {
	if known, found := p.codec.plans.Load(t); found && known.(*plan) != nil {
		return known.(*plan)
	}
	if made := p.made[t]; made != nil {
		return made
	}
	made := &plan{}
	p.made[t] = made
	switch kind := t.Kind(); {
	case hasOwnEncoding(t):
		made.form = asItSays
		p.require(t.Implements(reflect.TypeFor[json.Marshaler]()) && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()))
	case t == reflect.TypeFor[map[string]string]():
		made.form = asStringMap
	case t == reflect.TypeFor[map[string]any]():
		made.form = asGenericMap
	case t == reflect.TypeFor[any]():
		made.form = asGeneric
	case kind == reflect.String:
		made.form = asString
		p.require(t != reflect.TypeFor[json.Number]())
	case kind == reflect.Bool:
		made.form = asBool
	case kind >= reflect.Int && kind <= reflect.Int64:
		made.form = asInt
	case kind == reflect.Float64:
		made.form = asFloat
	case kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		made.form = asBase64
	case kind == reflect.Slice:
		made.form, made.elem = asSlice, p.plan(t.Elem())
	case kind == reflect.Pointer:
		made.form, made.elem = asPointer, p.plan(t.Elem())
	case kind == reflect.Map:
		made.form, made.elem = asMap, p.plan(t.Elem())
		p.require(t.Key().Kind() == reflect.String && !hasOwnEncoding(t.Key()))
	case kind == reflect.Struct:
		made.form, made.byName = asStruct, map[string]int{}
		p.addFields(made, t, nil)
		p.require(len(made.fields) <= maxFields)
	default:
		p.unusual = true
	}
	return made
}

func (p *planner) require(usual bool) { p.unusual = p.unusual || !usual }

func hasOwnEncoding(t reflect.Type) bool {
	return slices.ContainsFunc([]reflect.Type{
		reflect.TypeFor[json.Marshaler](), reflect.TypeFor[json.Unmarshaler](),
		reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextUnmarshaler](),
	}, reflect.PointerTo(t).Implements)
}

func (p *planner) addFields(to *plan, t reflect.Type, prefix []int) {
	for i := range t.NumField() {
		declared, index := t.Field(i), append(slices.Clip(prefix), i)
		tag := declared.Tag.Get("json")
		options := strings.Split(tag, ",")
		name, options := options[0], options[1:]
		switch {
		case tag == "-", !declared.IsExported() && !declared.Anonymous:
			continue
		case !declared.IsExported(), declared.Anonymous && name == "" && declared.Type.Kind() != reflect.Struct:
			p.unusual = true
			continue
		case declared.Anonymous && name == "":
			p.addFields(to, declared.Type, index)
			continue
		case name == "":
			name = declared.Name
		}
		f := field{
			key: `"` + name + `":`, index: index, plan: p.plan(declared.Type),
			omitEmpty: slices.Contains(options, "omitempty"), omitZero: slices.Contains(options, "omitzero"),
			saysIfZero: reflect.PointerTo(declared.Type).Implements(reflect.TypeFor[zeroer]()),
		}
		p.require(!slices.Contains(options, "string") && strings.Trim(name, nameLetters) == "" &&
			!slices.ContainsFunc(to.fields, func(other field) bool { return other.key == f.key }) &&
			(!f.omitZero || declared.Type.Kind() != reflect.Pointer || !declared.Type.Implements(reflect.TypeFor[zeroer]())))
		if p.codec.Unknown == nil || !p.codec.Unknown(t, declared.Name) {
			to.byName[name] = len(to.fields)
		}
		to.fields = append(to.fields, f)
	}
}

const nameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789$-_./"

func (f *field) in(v reflect.Value) reflect.Value {
	for _, i := range f.index {
		v = v.Field(i)
	}
	return v
}
