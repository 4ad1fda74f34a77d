// Package structwalk walks Go types and values by reflection, as encoding/json sees them. Other packages
// say what they look for, and leave tags, embedded structs and recursive types to this one.
package structwalk

import (
	"reflect"
	"slices"
	"sync"
)

// A Plan leads from a struct to the marked fields in and below it. It is nil if there are none.
type Plan struct {
	Steps []Step
}

// A Step is a field that is marked, or that has marked fields below it.
type Step struct {
	index []int
	Key   string
	Mark  string
	// Below is the plan of the struct in the field, under any pointers, slices and maps.
	Below *Plan
	// InMap says that the field is a map, so that its JSON keys are not fields.
	InMap bool
}

// A Planner makes plans, and remembers them.
type Planner struct {
	// Mark returns the mark of a struct's field, given by its Go name, or "".
	Mark  func(in reflect.Type, field string) string
	plans sync.Map // of reflect.Type to *Plan
}

// PlanFor returns the plan of a type, or nil if it has no marked field.
func (p *Planner) PlanFor(t reflect.Type) *Plan {
	if known, ok := p.plans.Load(t); ok {
		return known.(*Plan)
	}
	all := map[reflect.Type]*Plan{}
	root := p.explore(t, all)
	// Types may be recursive, so what leads to a mark is found as a fixed point.
	useful := map[*Plan]bool{}
	leads := func(s Step) bool { return s.Mark != "" || useful[s.Below] }
	for grown := true; grown; {
		grown = false
		for _, candidate := range all {
			if !useful[candidate] && slices.ContainsFunc(candidate.Steps, leads) {
				useful[candidate], grown = true, true
			}
		}
	}
	for kept := range useful {
		kept.Steps = slices.Clone(slices.DeleteFunc(kept.Steps, func(s Step) bool { return !leads(s) }))
	}
	if !useful[root] {
		root = nil
	}
	p.plans.Store(t, root)
	return root
}

func (p *Planner) explore(t reflect.Type, all map[reflect.Type]*Plan) *Plan {
	t = Elem(t, reflect.Pointer, reflect.Slice, reflect.Map)
	if t.Kind() != reflect.Struct {
		return nil
	}
	if all[t] == nil {
		made := &Plan{}
		all[t] = made
		made.Steps = p.stepsOf(t, all)
	}
	return all[t]
}

func (p *Planner) stepsOf(t reflect.Type, all map[reflect.Type]*Plan) []Step {
	var steps []Step
	for field := range Members(t) {
		s := Step{index: field.Index, Key: field.Key, Mark: p.Mark(field.In, field.Name), InMap: field.Type.Kind() == reflect.Map}
		if s.Mark == "" {
			s.Below = p.explore(field.Type, all)
		}
		if s.Mark != "" || s.Below != nil {
			steps = append(steps, s)
		}
	}
	return steps
}

// Sweep zeroes each marked field in v that is set and that drop returns true for.
// It reports whether it zeroed any, and writes nothing otherwise.
func (p *Plan) Sweep(v reflect.Value, drop func(mark string) bool) (changed bool) {
	switch v.Kind() {
	case reflect.Pointer:
		return !v.IsNil() && p.Sweep(v.Elem(), drop)
	case reflect.Slice:
		for i := range v.Len() {
			changed = p.Sweep(v.Index(i), drop) || changed
		}
	case reflect.Map:
		for entries := v.MapRange(); entries.Next(); {
			entry := reflect.New(v.Type().Elem()).Elem()
			entry.SetIterValue(entries)
			if p.Sweep(entry, drop) {
				v.SetMapIndex(entries.Key(), entry)
				changed = true
			}
		}
	case reflect.Struct:
		for i := range p.Steps {
			s := &p.Steps[i]
			field := v.FieldByIndex(s.index)
			if s.Mark == "" {
				changed = s.Below.Sweep(field, drop) || changed
			} else if !field.IsZero() && drop(s.Mark) {
				field.SetZero()
				changed = true
			}
		}
	}
	return changed
}
