package fastjson

import (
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

// Share makes the named sections shallow copies of those of another value of the same type.
func (s Sections) Share(names []string, from Sections) {
	for _, f := range s.plan.fields {
		if slices.Contains(names, f.name) && from.plan.typ == s.plan.typ {
			f.plan.at(unsafe.Add(s.at, f.offset)).Set(f.plan.at(unsafe.Add(from.at, f.offset)))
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

// Unstable reports false only if the named sections would come back as they are from JSON and from protobuf.
func (s Sections) Unstable(names []string) bool {
	return slices.ContainsFunc(s.plan.fields, func(f field) bool {
		return slices.Contains(names, f.name) && f.plan.unstable(unsafe.Add(s.at, f.offset))
	})
}
