package fieldmanager

import (
	"slices"
	"strings"
)

// An edit turns one manager's FieldsV1 into the next, along a tree of paths.
type edit struct {
	*walk
	// drop and add are the marks of the paths that leave and join the set.
	drop, add mark
	// met collects the marks on the set's old members, and unclaimed says whether one of them is not claimed.
	met       mark
	unclaimed bool
}

// apply returns the edited set, which is valid until the next, or nil if it is empty.
func (e *edit) apply(s *typeSchema, fields string, along paths) []byte {
	var owned value
	if fields != "" {
		var ok bool
		if owned, ok = e.set.load(fields); !e.require(ok && owned.lead() == '{') {
			return nil
		}
	}
	e.out = append(e.out[:0], '{')
	e.require(!e.members(s, owned, along))
	if len(e.out) == 1 {
		return nil
	}
	e.out[len(e.out)-1] = '}'
	return e.out
}

// sections returns the top-level fields of the set that was last edited.
func (e *edit) sections() (names []string) {
	for member := range (value{&e.set, 0}).members {
		names = append(names, strings.TrimPrefix(member.name(), "f:"))
	}
	return names
}

// members writes what is to be below one step, each with a comma after it. It reports whether owned has the step itself.
func (e *edit) members(s *typeSchema, owned value, along paths) (itself bool) {
	base := len(e.pairs)
	for member := range owned.members {
		e.require(member.lead() == '{')
		if member.name() == "." {
			itself = e.require(member.isEmpty())
		} else if to, ok := parseStep(member.name(), s); e.require(ok) {
			e.pairs = append(e.pairs, pair{step: to, left: member})
		}
	}
	frame := e.pairs[base:]
	defer e.pop(frame)
	slices.SortFunc(frame, func(a, b pair) int { return a.compare(b.step) })
	for rest := frame; !e.declined && (len(rest) > 0 || len(along) > 0); {
		order := -1
		if len(rest) == 0 {
			order = 1
		} else if len(along) > 0 {
			order = rest[0].compare(along[0].step)
		}
		var had pair
		var to path
		var below paths
		if order <= 0 {
			had, rest = rest[0], rest[1:]
			to.step = had.step
			e.require(len(rest) == 0 || rest[0].step != had.step)
		}
		if order >= 0 {
			to, below, along = along.cut()
		}
		if order <= 0 || e.add != 0 {
			e.member(s, had.left, to, below)
		}
	}
	return itself
}

const itselfText = `".":{},`

func (e *edit) member(s *typeSchema, owned value, to path, below paths) {
	start := len(e.out)
	e.out = append(append(append(e.out, '"', to.kind, ':'), to.name...), `":{`...)
	body, was := len(e.out), owned.present()
	if !owned.isEmpty() {
		inner, _ := s.below(to.step)
		was = e.members(inner, owned, below)
	} else if len(below) > 0 {
		e.members(nil, value{}, below)
	}
	if was {
		e.met |= to.marks
		e.unclaimed = e.unclaimed || to.marks&claimed == 0
	}
	is := was && to.marks&e.drop == 0 || to.marks&e.add != 0
	switch {
	case len(e.out) > body:
		e.out[len(e.out)-1] = '}'
		if is {
			e.out = slices.Insert(e.out, body, []byte(itselfText)...)
		}
		e.out = append(e.out, ',')
	case is:
		e.out = append(e.out, "},"...)
	default:
		e.out = e.out[:start]
	}
}
