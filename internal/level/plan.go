package level

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A plan leads from a struct to the marked fields in and below it. It is nil if there are none.
type plan struct {
	steps []step
}

// A step is a field that is marked, or that has marked fields below it.
type step struct {
	index []int
	key   string
	mark  string
	// below is the plan of the struct in the field, under any pointers, slices and maps.
	below *plan
	// inMap says that the field is a map, so that its JSON keys are not fields.
	inMap bool
}

// A planner makes plans, and remembers them.
type planner struct {
	// marks returns the marks of a struct's fields, by Go name.
	marks func(t reflect.Type) map[string]string
	plans sync.Map // of reflect.Type to *plan
}

func (p *planner) planFor(t reflect.Type) *plan {
	if known, ok := p.plans.Load(t); ok {
		return known.(*plan)
	}
	all := map[reflect.Type]*plan{}
	root := p.explore(t, all)
	// Types may be recursive, so what leads to a mark is found as a fixed point.
	useful := map[*plan]bool{}
	leads := func(s step) bool { return s.mark != "" || useful[s.below] }
	for grown := true; grown; {
		grown = false
		for _, candidate := range all {
			if !useful[candidate] && slices.ContainsFunc(candidate.steps, leads) {
				useful[candidate], grown = true, true
			}
		}
	}
	for kept := range useful {
		kept.steps = slices.Clone(slices.DeleteFunc(kept.steps, func(s step) bool { return !leads(s) }))
	}
	if !useful[root] {
		root = nil
	}
	p.plans.Store(t, root)
	return root
}

func (p *planner) explore(t reflect.Type, all map[reflect.Type]*plan) *plan {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	if all[t] == nil {
		made := &plan{}
		all[t] = made
		made.steps = p.stepsOf(t, nil, all)
	}
	return all[t]
}

func (p *planner) stepsOf(t reflect.Type, prefix []int, all map[reflect.Type]*plan) []step {
	var steps []step
	marks := p.marks(t)
	for i := range t.NumField() {
		field := t.Field(i)
		if !field.IsExported() {
			continue
		}
		s := step{index: append(slices.Clip(prefix), i), mark: marks[field.Name], inMap: field.Type.Kind() == reflect.Map}
		s.key, _, _ = strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && s.key == "" && field.Type.Kind() == reflect.Struct {
			steps = append(steps, p.stepsOf(field.Type, s.index, all)...)
			continue
		}
		if s.mark == "" {
			s.below = p.explore(field.Type, all)
		}
		if s.mark != "" || s.below != nil {
			steps = append(steps, s)
		}
	}
	return steps
}

// sweep zeroes each marked field in v that is set and that drop returns true for.
// It reports whether it zeroed any, and writes nothing otherwise.
func (p *plan) sweep(v reflect.Value, drop func(mark string) bool) (changed bool) {
	switch v.Kind() {
	case reflect.Pointer:
		return !v.IsNil() && p.sweep(v.Elem(), drop)
	case reflect.Slice:
		for i := range v.Len() {
			changed = p.sweep(v.Index(i), drop) || changed
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			entry := reflect.New(v.Type().Elem()).Elem()
			entry.SetIterValue(entries)
			if p.sweep(entry, drop) {
				v.SetMapIndex(entries.Key(), entry)
				changed = true
			}
		}
	case reflect.Struct:
		for i := range p.steps {
			s := &p.steps[i]
			field := v.FieldByIndex(s.index)
			if s.mark == "" {
				changed = s.below.sweep(field, drop) || changed
			} else if !field.IsZero() && drop(s.mark) {
				field.SetZero()
				changed = true
			}
		}
	}
	return changed
}
