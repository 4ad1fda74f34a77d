package fastjson

import (
	"maps"
	"reflect"
	"slices"
	"unsafe"
)

// Sections are the top-level members of one struct's JSON, such as an object's spec and status.
type Sections struct {
	plan *plan
	at   unsafe.Pointer
}

// SectionsOf returns those of the struct that a value points to, unless its type is left to the libraries.
func (c *Codec) SectionsOf(value any) (Sections, bool) {
	v := reflect.ValueOf(value)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return Sections{}, false
	}
	p := c.planFor(v.Type().Elem())
	return Sections{p, v.UnsafePointer()}, p != nil && p.valueKind == asStruct
}

// Append appends a JSON object with only the named sections.
func (s Sections) Append(out []byte, names []string) ([]byte, bool) {
	e := encoder{out: append(out, '{')}
	for i := range s.plan.fields {
		if f := &s.plan.fields[i]; slices.Contains(names, f.name) && !f.omitted(s.at) {
			e.member(f, s.at)
		}
	}
	e.end('}')
	return e.out, !e.stuck
}

// Clear makes the named sections zero.
func (s Sections) Clear(names []string) {
	for _, f := range s.plan.fields {
		if slices.Contains(names, f.name) {
			f.plan.at(unsafe.Add(s.at, f.offset)).SetZero()
		}
	}
}

// Differences names the sections whose JSON may differ from that of another value.
func (s Sections) Differences(other Sections) (names []string) {
	for _, f := range s.plan.fields {
		if other.plan.typ != s.plan.typ || !f.plan.same(unsafe.Add(s.at, f.offset), unsafe.Add(other.at, f.offset)) {
			names = append(names, f.name)
		}
	}
	return names
}

// same reports true only if two values have the same JSON.
func (p *plan) same(a, b unsafe.Pointer) bool {
	if unsafe.String((*byte)(a), p.size) == unsafe.String((*byte)(b), p.size) {
		return true
	}
	switch p.valueKind {
	case asBool, asInt32, asInt64, asFloat:
		return false
	case asString:
		return *(*string)(a) == *(*string)(b)
	case asStruct:
		for i := range p.fields {
			if f := &p.fields[i]; !f.plan.same(unsafe.Add(a, f.offset), unsafe.Add(b, f.offset)) {
				return false
			}
		}
		return true
	case asPointer, asSlice, asStringMap:
		return *(*unsafe.Pointer)(a) != nil && *(*unsafe.Pointer)(b) != nil && p.sameReferents(a, b)
	}
	return reflect.DeepEqual(reflect.NewAt(p.typ, a).Interface(), reflect.NewAt(p.typ, b).Interface())
}

func (p *plan) sameReferents(a, b unsafe.Pointer) bool {
	count := 1
	switch p.valueKind {
	case asStringMap:
		return maps.Equal(*(*map[string]string)(a), *(*map[string]string)(b))
	case asSlice:
		count = lengthOf(a)
		if count != lengthOf(b) {
			return false
		}
	}
	for i := range uintptr(count) {
		if !p.elem.same(unsafe.Add(*(*unsafe.Pointer)(a), i*p.elem.size), unsafe.Add(*(*unsafe.Pointer)(b), i*p.elem.size)) {
			return false
		}
	}
	return true
}
