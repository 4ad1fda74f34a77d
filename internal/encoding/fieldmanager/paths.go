package fieldmanager

import "slices"

// paths is a tree of marked steps, flattened: each is followed by those below it, in the order of steps.
type paths []path

type path struct {
	step
	marks mark
	// size counts this path and those below it.
	size int32
}

type mark uint8

const (
	changed mark = 1 << iota
	removed
	// claimed is for what the writer comes to own.
	claimed
)

// cut returns the first path, the tree below it, and the rest.
func (p paths) cut() (first path, below, rest paths) {
	return p[0], p[1:p[0].size], p[p[0].size:]
}

// meet reports whether one of the paths begins with one of the fields.
func (p paths) meet(fields []string) bool {
	for len(p) > 0 {
		var first path
		first, _, p = p.cut()
		if slices.Contains(fields, first.name) {
			return true
		}
	}
	return false
}

// An exemption is a tree of field names that marks what tracking leaves out.
type exemption struct {
	// resetFields is for a field and all below it, and unowned for the field alone.
	resetFields, unowned bool
	below                map[string]*exemption
}

func (e *exemption) at(names ...string) *exemption {
	for _, name := range names {
		if e.below == nil {
			e.below = map[string]*exemption{}
		}
		if e.below[name] == nil {
			e.below[name] = &exemption{}
		}
		e = e.below[name]
	}
	return e
}

// record adds the path for a step, with the marks that visit returns, unless nothing at or below it is marked.
func (w *walk) record(to step, outer *exemption, visit func(*exemption) mark) {
	var e *exemption
	if outer != nil {
		e = outer.below[to.name]
		if e != nil && e.resetFields {
			return
		}
	}
	own := len(w.paths)
	w.paths = append(w.paths, path{step: to})
	marks := visit(e)
	if e != nil && e.unowned {
		marks &^= claimed
	}
	if size := len(w.paths) - own; size > 1 || marks != 0 {
		w.require(to.kind != 'f' || !hasEscape(to.name))
		w.paths[own].marks, w.paths[own].size = marks, int32(size)
	} else {
		w.paths = w.paths[:own]
	}
}

// diff records what differs below two values, and returns the marks of the values themselves.
func (w *walk) diff(s *typeSchema, e *exemption, before, after value) (marks mark) {
	switch {
	case !before.present():
		marks = changed | claimed
	case !after.present():
		marks = removed
	case before.text() == after.text():
		return 0
	}
	f := w.commonKind(s, before, after)
	if w.declined {
		return 0
	}
	if s.whole(f) || before.isEmpty() && after.isEmpty() {
		if marks == 0 && !w.equal(before, after) {
			return changed | claimed
		}
		return marks
	}
	frame := w.differing(s, f, before, after)
	for _, p := range frame {
		if !w.declined {
			inner, _ := s.below(p.step)
			w.record(p.step, e, func(e *exemption) mark { return w.diff(inner, e, p.left, p.right) })
		}
	}
	w.pop(frame)
	return marks
}

// claim records what an applier owns below a value of its intent, and reports whether it owns the value as a whole.
func (w *walk) claim(s *typeSchema, e *exemption, intent value) bool {
	f := s.kindOf(intent)
	if s.whole(f) {
		return true
	}
	frame := w.inside(s, f, value{}, intent)
	for _, p := range frame {
		if w.declined {
			break
		}
		inner, named := s.below(p.step)
		w.record(p.step, e, func(e *exemption) mark {
			if w.claim(inner, e, p.right) || !named || p.right.isEmpty() && p.right.lead() != '[' {
				return claimed
			}
			return 0
		})
	}
	w.pop(frame)
	return false
}

func (p paths) claims() bool {
	for i := range p {
		if p[i].marks&claimed != 0 {
			return true
		}
	}
	return false
}
