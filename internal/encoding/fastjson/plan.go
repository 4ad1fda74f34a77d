// Package fastjson encodes and decodes the JSON of well-formed API objects, in a fraction of the upstream libraries' time.
// With the same knowledge of their Go types, it also reads their protobuf, patches them and compares them.
//
// It decides nothing. Encoding gives the bytes of encoding/json, and hands
// that package whatever is unusual. Decoding gives the value of a strict
// sigs.k8s.io/json, and gives up on any input about which that would have
// something to say, so every error and warning is still the library's.
//
// Values are reached by unsafe pointer, since reflection would be half of the cost.
// The one invariant is that a pointer passed with a plan points to a value of the plan's type.
package fastjson

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/encoding/structwalk"
)

// A Codec remembers how each Go type is laid out. The zero value is ready, and safe for concurrent use.
type Codec struct {
	// Unknown, if set, names struct fields that a document may not have, by their Go names.
	Unknown func(in reflect.Type, field string) bool

	plans    sync.Map // of reflect.Type to *plan, which is nil for a type that is left to the libraries
	messages sync.Map // of reflect.Type to *wireValue, likewise
}

type valueKind uint8

const (
	asString valueKind = iota
	asBool
	asInt32
	asInt64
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
	// asMarshaler is a type with its own MarshalJSON and UnmarshalJSON.
	asMarshaler
)

func (f valueKind) scalar() bool { return f < asPointer }

type plan struct {
	valueKind valueKind
	common    commonType
	typ       reflect.Type
	// nilPointer is a nil pointer to the type.
	nilPointer any
	size       uintptr
	elem       *plan
	fields     []field
	// byName is an open hash table of the fields that may be decoded: their indexes, plus one.
	byName *[2 * maxFields]uint8
}

type field struct {
	// key is the quoted name and its colon.
	name, key           string
	offset              uintptr
	plan                *plan
	omitEmpty, omitZero bool
	// hasIsZero is set if the field's type has an IsZero method.
	hasIsZero bool
	// ofTypeMeta is set for an object's kind and apiVersion.
	ofTypeMeta bool
	// strategy and mergeKey are for strategic merge patches.
	strategy strategy
	mergeKey string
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
	made := &plan{typ: t, size: t.Size(), common: commonTypeOf(t), nilPointer: reflect.Zero(reflect.PointerTo(t)).Interface()}
	p.made[t] = made
	switch kind := t.Kind(); {
	case hasOwnEncoding(t):
		made.valueKind = asMarshaler
		p.require(t.Implements(reflect.TypeFor[json.Marshaler]()) && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()))
	case t == reflect.TypeFor[map[string]string]():
		made.valueKind, made.elem = asStringMap, p.plan(t.Elem())
	case t == reflect.TypeFor[map[string]any]():
		made.valueKind = asGenericMap
	case t == reflect.TypeFor[any]():
		made.valueKind = asGeneric
	case kind == reflect.String:
		made.valueKind = asString
		p.require(t != reflect.TypeFor[json.Number]())
	case kind == reflect.Bool:
		made.valueKind = asBool
	case kind == reflect.Int32:
		made.valueKind = asInt32
	case kind == reflect.Int64, kind == reflect.Int && t.Size() == 8:
		made.valueKind = asInt64
	case kind == reflect.Float64:
		made.valueKind = asFloat
	case kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		made.valueKind = asBase64
	case kind == reflect.Slice:
		made.valueKind, made.elem = asSlice, p.plan(t.Elem())
	case kind == reflect.Pointer:
		made.valueKind, made.elem = asPointer, p.plan(t.Elem())
	case kind == reflect.Map:
		made.valueKind, made.elem = asMap, p.plan(t.Elem())
		p.require(t.Key().Kind() == reflect.String && !hasOwnEncoding(t.Key()))
	case kind == reflect.Struct:
		made.valueKind, made.byName = asStruct, new([2 * maxFields]uint8)
		p.addFields(made, t, 0)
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

func (p *planner) addFields(to *plan, t reflect.Type, base uintptr) {
	for declared := range structwalk.Declared(t) {
		f, kept := p.describe(declared)
		f.offset = base + declared.Offset
		switch {
		case !kept:
		case f.name == "":
			p.addFields(to, declared.Type, f.offset)
		case len(to.fields) == maxFields-1, slices.ContainsFunc(to.fields, func(other field) bool { return other.name == f.name }):
			p.unusual = true
		default:
			f.plan = p.plan(declared.Type)
			to.fields = append(to.fields, f)
			if p.codec.Unknown == nil || !p.codec.Unknown(t, declared.Name) {
				*to.slot([]byte(f.name)) = uint8(len(to.fields))
			}
		}
	}
}

// describe reads a field's tag. An embedded struct, whose fields are the outer one's, has no name.
func (p *planner) describe(declared structwalk.Field) (f field, kept bool) {
	f.name = declared.Key
	if !declared.IsExported() || f.name == "" && declared.Type.Kind() != reflect.Struct {
		p.unusual = true
		return f, false
	}
	f.key, f.omitEmpty, f.omitZero = `"`+f.name+`":`, declared.Has("omitempty"), declared.Has("omitzero")
	f.hasIsZero = f.omitZero && reflect.PointerTo(declared.Type).Implements(reflect.TypeFor[zeroer]())
	f.ofTypeMeta = declared.In == reflect.TypeFor[metav1.TypeMeta]()
	f.strategy, f.mergeKey = strategyOf(declared.Tag), declared.Tag.Get("patchMergeKey")
	p.require(!declared.Has("string") && strings.Trim(f.name, nameLetters) == "" &&
		(!f.omitZero || f.hasIsZero || !declared.Type.Implements(reflect.TypeFor[zeroer]())))
	return f, true
}

const nameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789$-_./"

// slot returns a name's place in byName, which holds 0 if there is no such field. The name is not empty.
func (p *plan) slot(name []byte) *uint8 {
	for i := len(name)*31 + int(name[0])*7 + int(name[len(name)-1]); ; i++ {
		if slot := &p.byName[uint(i)%uint(len(p.byName))]; *slot == 0 || p.fields[*slot-1].name == string(name) {
			return slot
		}
	}
}

// at returns the value that a pointer points to.
func (p *plan) at(pointer unsafe.Pointer) reflect.Value {
	return reflect.ValueOf(p.address(pointer)).Elem()
}

// address gives a pointer its type. reflect.NewAt would look that up in a map each time.
func (p *plan) address(pointer unsafe.Pointer) any {
	typed := p.nilPointer
	(*[2]unsafe.Pointer)(unsafe.Pointer(&typed))[1] = pointer // an interface is a type and a pointer
	return typed
}

// item returns the address of a slice's item, or, for 0, what a pointer points to.
func (p *plan) item(v unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(*(*unsafe.Pointer)(v), uintptr(i)*p.elem.size)
}
