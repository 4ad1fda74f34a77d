package fieldmanager

import "slices"

// merge writes live with the intent laid over it. Either may be absent. What stays as it is mostly keeps its text, for diff to pass over.
func (w *walk) merge(s *typeSchema, live, intent value) {
	if !intent.present() || live.present() && live.text() == intent.text() {
		w.out = append(w.out, live.text()...)
		return
	}
	f := w.commonKind(s, live, intent)
	if w.declined || s.whole(f) || live.isEmpty() {
		w.out = append(w.out, intent.text()...)
		return
	}
	if f == asList {
		w.mergeLists(s.list, live, intent)
		return
	}
	frame := w.match(live, intent)
	defer w.pop(frame)
	before := byte('{')
	for _, p := range frame {
		var inner *typeSchema
		if p.right.present() {
			inner, _ = s.below(p.step)
		}
		w.out, before = append(append(append(w.out, before, '"'), p.name...), '"', ':'), ','
		w.merge(inner, p.left, p.right)
	}
	w.out = append(w.out, '}')
}

func (w *walk) mergeLists(list *listSchema, live, intent value) {
	frame, aligned := w.align(list, live, intent)
	if aligned {
		before := byte('[')
		for _, p := range frame {
			w.out, before = append(w.out, before), ','
			w.merge(list.item, p.left, p.right)
		}
		w.out = append(w.out, ']')
	} else {
		frame = w.pairUp(list, live, intent)
		w.mergeItems(list.item, frame)
	}
	w.pop(frame)
}

// mergeItems keeps the order of both lists, which must agree. Between two shared items, the live ones come first.
func (w *walk) mergeItems(item *typeSchema, frame []pair) {
	live := inOrderOf(frame, func(p pair) value { return p.left })
	intended := inOrderOf(frame, func(p pair) value { return p.right })
	for before := byte('['); len(live)+len(intended) > 0 && !w.declined; before = ',' {
		var next pair
		switch {
		case len(live) > 0 && !live[0].right.present():
			next, live = live[0], live[1:]
		case !intended[0].left.present():
			next, intended = intended[0], intended[1:]
		default:
			w.require(live[0] == intended[0])
			next, live, intended = live[0], live[1:], intended[1:]
		}
		w.out = append(w.out, before)
		w.merge(item, next.left, next.right)
	}
	w.out = append(w.out, ']')
}

// inOrderOf returns the pairs that have one side, in that side's order.
func inOrderOf(frame []pair, side func(pair) value) []pair {
	ordered := slices.DeleteFunc(slices.Clone(frame), func(p pair) bool { return !side(p).present() })
	slices.SortFunc(ordered, func(a, b pair) int { return int(side(a).at - side(b).at) })
	return ordered
}

// distinct reports whether no list in a value repeats a key, as an intent's may not even inside an atomic value.
func (w *walk) distinct(s *typeSchema, v value) bool {
	f := s.kindOf(v)
	if f == asList && !s.list.atomic {
		w.pop(w.pairUp(s.list, value{}, v))
	}
	for member := range v.members {
		if f == asList {
			w.distinct(s.list.item, member)
		} else {
			inner, _ := s.object.memberSchema(member.name())
			if !member.isEmpty() {
				w.distinct(inner, member)
			}
		}
	}
	return !w.declined
}
