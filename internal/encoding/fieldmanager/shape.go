package fieldmanager

import (
	"crypto/sha256"
	"slices"
)

// A Digest stands for a text, so that a Cache need not keep it.
type Digest = [sha256.Size]byte

// shapeOf returns the digest of all in a document that decides whether it fits the schema, and which fields it sets: names,
// the types of values, and what may identify an item of a list. It has the values that blank has too, if blank is present.
func (t *Tracker) shapeOf(w *walk, root, blank value) Digest {
	w.out = t.appendShape(w.out[:0], root, blank, false)
	return sha256.Sum256(w.out)
}

func (t *Tracker) appendShape(out []byte, v, blank value, isItem bool) []byte {
	switch lead := v.lead(); {
	case blank.present() && blank.lead() == '[':
		return append(out, v.text()...)
	case lead == '[':
		out = append(out, '[')
		for item := range v.members {
			out = append(t.appendShape(out, item, value{}, true), ',')
		}
		return append(out, ']')
	case lead == '{':
		out = append(out, '{')
		for member := range v.members {
			name := member.name()
			out = append(append(append(out, '"'), name...), '"')
			if isItem && slices.Contains(t.keyNames, name) {
				out = append(out, member.text()...)
			} else {
				out = t.appendShape(out, member, blank.objectMember(name), false)
			}
			out = append(out, ',')
		}
		return append(out, '}')
	case isItem, blank.present():
		return append(out, v.text()...)
	case isNumber(lead):
		return append(out, '#')
	case lead == '"':
		return append(out, '$')
	case lead == 'n':
		return append(out, 'n')
	}
	return append(out, '?')
}

func (v value) objectMember(name string) value {
	if !v.present() || v.lead() != '{' {
		return value{}
	}
	return v.member(name)
}
