package fieldmanager

import (
	"slices"
	"sync"
)

// A walk holds the scratch memory of one write, and whether the write is declined.
type walk struct {
	declined bool
	// emptyLists says that a document has a list that is owned by item, and has none.
	emptyLists bool

	before, after, intent, set document
	// pairs is a stack, with a frame for each object or list that is being visited.
	pairs []pair
	paths paths
	out   []byte
}

var walks = sync.Pool{New: func() any { return new(walk) }}

// release lets another write use the memory, unless a huge object has bloated it.
func (w *walk) release() {
	const usual = 1 << 14
	if max(cap(w.before.spans), cap(w.after.spans), cap(w.intent.spans), cap(w.set.spans)) <= usual {
		w.declined, w.emptyLists, w.pairs, w.paths = false, false, w.pairs[:0], w.paths[:0]
		walks.Put(w)
	}
}

func (w *walk) require(ok bool) bool {
	w.declined = w.declined || !ok
	return !w.declined
}

// open indexes a document, which must fit its schema.
func (w *walk) open(into *document, text string, s *typeSchema) value {
	root, ok := into.load(text)
	if w.require(ok) {
		w.require(w.fits(s, root))
	}
	return root
}

// openBeside is open for an object that shares most of its members with one that fits.
func (w *walk) openBeside(into *document, text string, s *typeSchema, fitting value) value {
	root, ok := into.load(text)
	if !w.require(ok && s.kindOf(root) == asObject && fitting.lead() == '{') {
		return root
	}
	frame := w.match(root, fitting)
	defer w.pop(frame)
	for _, p := range frame {
		if p.left.present() && (!p.right.present() || p.left.text() != p.right.text()) {
			inner, _ := s.object.memberSchema(p.name)
			w.require(w.fits(inner, p.left))
		}
	}
	return root
}

func (w *walk) fits(s *typeSchema, v value) bool {
	switch s.kindOf(v) {
	case misfit:
		return false
	case asObject:
		for member := range v.members {
			if inner, _ := s.object.memberSchema(member.name()); !w.fits(inner, member) {
				return false
			}
		}
	case asList:
		w.emptyLists = w.emptyLists || !s.list.atomic && v.lead() == '[' && v.isEmpty()
		for item := range v.members {
			if !w.fits(s.list.item, item) || !s.list.atomic && !s.list.identifies(item) {
				return false
			}
		}
	}
	return true
}

// identifies reports whether an item has what tells it from the others.
func (l *listSchema) identifies(item value) bool {
	lead := item.lead()
	if len(l.keys) == 0 {
		return lead != '{' && lead != '[' && lead != 'n'
	}
	return lead == '{' && !slices.ContainsFunc(l.keys, func(key listKey) bool {
		return key.fallback == "" && !item.member(key.name).present()
	})
}

// A pair is what two values have at the same step. Either side may be absent.
type pair struct {
	step
	left, right value
}

// pairUp pushes a frame with the members of two objects, or with the items of two lists of the given schema,
// in the order of steps. The frame stays valid while others are pushed. The caller pops it.
func (w *walk) pairUp(list *listSchema, left, right value) []pair {
	base := len(w.pairs)
	for member := range left.members {
		w.pairs = append(w.pairs, pair{step: w.stepTo(list, member), left: member})
	}
	for member := range right.members {
		w.pairs = append(w.pairs, pair{step: w.stepTo(list, member), right: member})
	}
	all := w.pairs[base:]
	slices.SortFunc(all, func(a, b pair) int { return a.compare(b.step) })
	frame := all[:0]
	for _, p := range all {
		if len(frame) == 0 || frame[len(frame)-1].step != p.step {
			frame = append(frame, p)
		} else {
			last := &frame[len(frame)-1]
			if p.left.present() {
				w.require(!last.left.present())
				last.left = p.left
			} else {
				w.require(!last.right.present())
				last.right = p.right
			}
		}
	}
	w.pairs = w.pairs[:base+len(frame)]
	return frame
}

func (w *walk) pop(frame []pair) { w.pairs = w.pairs[:len(w.pairs)-len(frame)] }

func (w *walk) stepTo(list *listSchema, member value) step {
	if list == nil {
		return step{'f', member.name()}
	}
	s, ok := list.stepTo(member)
	w.require(ok)
	return s
}

// commonKind returns the form of two values, at least one of which is present.
func (w *walk) commonKind(s *typeSchema, left, right value) valueKind {
	if !left.present() {
		return s.kindOf(right)
	}
	f := s.kindOf(left)
	w.require(!right.present() || s.kindOf(right) == f)
	return f
}

// inside pairs up what two values of one kind hold.
func (w *walk) inside(s *typeSchema, f valueKind, left, right value) []pair {
	if f == asList {
		return w.pairUp(s.list, left, right)
	}
	return w.pairUp(nil, left, right)
}

func (s *typeSchema) below(to step) (inner *typeSchema, named bool) {
	if to.kind == 'f' {
		return s.object.memberSchema(to.name)
	}
	return s.list.item, false
}

// equal reports whether two values differ at most in the order of objects' members.
func (w *walk) equal(left, right value) bool {
	switch lead := left.lead(); {
	case left.text() == right.text():
		return true
	case lead != right.lead(), len(left.text()) != len(right.text()):
		return false
	case lead == '{':
		frame := w.match(left, right)
		defer w.pop(frame)
		return !slices.ContainsFunc(frame, func(p pair) bool {
			return !p.left.present() || !p.right.present() || !w.equal(p.left, p.right)
		})
	case lead == '[':
		return slices.EqualFunc(slices.Collect(left.members), slices.Collect(right.members), w.equal)
	}
	return false
}
