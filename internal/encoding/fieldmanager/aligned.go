package fieldmanager

import "slices"

// align pushes a frame with the items of two lists side by side, without their steps. It does so only if both lists
// are short, and have the same keys in the same order, each once. Most writes leave most lists so, and this needs no sorting.
func (w *walk) align(list *listSchema, left, right value) (frame []pair, ok bool) {
	const most = 32
	if len(list.keys) != 1 {
		return nil, false
	}
	base, keys := len(w.pairs), make([]string, 0, most)
	for item := range left.members {
		key := list.keyOf(item)
		if len(keys) == most || !simple(key) || slices.Contains(keys, key) {
			w.pairs = w.pairs[:base]
			return nil, false
		}
		keys, w.pairs = append(keys, key), append(w.pairs, pair{left: item})
	}
	frame = w.pairs[base:]
	matched := 0
	for item := range right.members {
		if matched == len(keys) || list.keyOf(item) != keys[matched] {
			w.pop(frame)
			return nil, false
		}
		frame[matched].right = item
		matched++
	}
	if matched < len(keys) {
		w.pop(frame)
		return nil, false
	}
	return frame, true
}

// keyOf returns the text of an item's only key, or "" if it is not given.
func (l *listSchema) keyOf(item value) string {
	if key := item.objectMember(l.keys[0].name); key.present() {
		return key.text()
	}
	return ""
}

// match is pairUp for two objects, in any order. Unless they are large, that is the left one's, and costs no sorting.
func (w *walk) match(left, right value) []pair {
	const large = 48
	base := len(w.pairs)
	for member := range left.members {
		w.pairs = append(w.pairs, pair{step: step{'f', member.name()}, left: member})
	}
	lefts, next := w.pairs[base:], 0
	if len(lefts) > large {
		w.pop(lefts)
		return w.pairUp(nil, left, right)
	}
	for member := range right.members {
		name := member.name()
		if next == len(lefts) || lefts[next].name != name {
			for next = 0; next < len(lefts) && lefts[next].name != name; {
				next++
			}
		}
		if next == len(lefts) {
			w.pairs = append(w.pairs, pair{step: step{'f', name}, right: member})
		} else {
			w.pairs[base+next].right = member
			next++
		}
	}
	return w.pairs[base:]
}

// differing is inside for those who may pass over what two values have alike.
func (w *walk) differing(s *typeSchema, f valueKind, left, right value) []pair {
	var all []pair
	var aligned bool
	if f == asList {
		if all, aligned = w.align(s.list, left, right); !aligned {
			return w.pairUp(s.list, left, right)
		}
	} else {
		all = w.match(left, right)
	}
	frame := all[:0]
	for _, p := range all {
		if p.left.present() && p.right.present() && p.left.text() == p.right.text() {
			continue
		}
		if aligned {
			p.step = w.stepTo(s.list, p.left)
		}
		frame = append(frame, p)
	}
	w.pop(all[len(frame):])
	slices.SortFunc(frame, func(a, b pair) int { return a.compare(b.step) })
	return frame
}
