package fieldmanager

import (
	"cmp"
	"strings"
)

// A step leads from a value to one inside it. Its kind is 'f' for a field, 'k' for the
// keys of a list's item, and 'v' for a set's. Its name is as FieldsV1 writes it, escapes and all.
type step struct {
	kind byte
	name string
}

const quote = `\"`

// compare gives the order of FieldsV1: by kind, and then by value and not by spelling.
func (a step) compare(b step) int {
	if a.kind != b.kind || a.kind == 'f' {
		return cmp.Or(cmp.Compare(a.kind, b.kind), strings.Compare(a.name, b.name))
	}
	for left, right := a.name, b.name; left != right; {
		var x, y atom
		x, left = cutAtom(left)
		y, right = cutAtom(right)
		order := cmp.Compare(x.rank, y.rank)
		if order == 0 && x.rank == numberRank {
			order = cmp.Compare(len(x.text), len(y.text))
		}
		order = cmp.Or(order, strings.Compare(x.text, y.text))
		if order != 0 {
			return order
		}
	}
	return 0
}

// An atom is a name or a value in a step.
type atom struct {
	rank int
	text string
}

const (
	endRank = iota
	numberRank
	stringRank
	boolRank
)

func cutAtom(name string) (first atom, rest string) {
	name = strings.TrimLeft(name, "{,:}")
	if inside, quoted := strings.CutPrefix(name, quote); quoted {
		first.text, rest, _ = strings.Cut(inside, quote)
		return atom{stringRank, first.text}, rest
	}
	end := strings.IndexAny(name, ",}")
	if end < 0 {
		end = len(name)
	}
	switch {
	case end == 0:
		return atom{}, ""
	case isNumber(name[0]):
		return atom{numberRank, name[:end]}, name[end:]
	}
	return atom{boolRank, name[:end]}, name[end:]
}

// simple reports whether a scalar's JSON is spelt and ordered in the same way wherever it has been.
func simple(text string) bool {
	const exactDigits = 15 // the library reads a step's numbers as floats
	switch {
	case text == "":
		return false
	case text[0] == '"':
		return !hasEscape(text)
	}
	return text == "true" || text == "false" || text == "0" ||
		text[0] != '0' && len(text) <= exactDigits && strings.Trim(text, "0123456789") == ""
}

func appendScalar(name []byte, text string) []byte {
	if text[0] != '"' {
		return append(name, text...)
	}
	return append(append(append(name, quote...), text[1:len(text)-1]...), quote...)
}

// stepTo returns the step to an item of a list that is not atomic.
func (l *listSchema) stepTo(item value) (s step, ok bool) {
	name := make([]byte, 0, 96)
	if len(l.keys) == 0 {
		return step{'v', string(appendScalar(name, item.text()))}, simple(item.text())
	}
	if item.lead() != '{' {
		return step{}, false
	}
	before := byte('{')
	for _, key := range l.keys {
		text := key.fallback
		if given := item.member(key.name); given.present() {
			text = given.text()
		}
		if !simple(text) {
			return step{}, false
		}
		name = append(append(append(name, before), quote...), key.name...)
		name, before = appendScalar(append(name, quote+":"...), text), ','
	}
	return step{'k', string(append(name, '}'))}, true
}

// parseStep reads a key of FieldsV1 below a value of the given schema.
// It refuses what the schema does not allow, and any spelling but the one that stepTo gives.
func parseStep(key string, from *typeSchema) (s step, ok bool) {
	if from == nil || len(key) < 2 || key[1] != ':' {
		return step{}, false
	}
	s = step{key[0], key[2:]}
	if s.kind == 'f' && from.object != nil && !from.object.atomic {
		// The upstream diff always finds managedFields removed. Ours does not see them.
		return s, tidy(s.name) && s.name != "managedFields"
	}
	if from.list == nil || from.list.atomic {
		return step{}, false
	}
	if len(from.list.keys) == 0 {
		rest, ok := cutScalar(s.name)
		return s, s.kind == 'v' && ok && rest == ""
	}
	rest, before := s.name, "{"
	for _, key := range from.list.keys {
		for _, part := range [...]string{before, quote, key.name, quote + ":"} {
			if rest, ok = strings.CutPrefix(rest, part); !ok {
				return step{}, false
			}
		}
		if rest, ok = cutScalar(rest); !ok {
			return step{}, false
		}
		before = ","
	}
	return s, s.kind == 'k' && rest == "}"
}

func cutScalar(name string) (rest string, ok bool) {
	if name == "" || strings.IndexByte("{,:}", name[0]) >= 0 {
		return "", false
	}
	first, rest := cutAtom(name)
	if first.rank == stringRank {
		return rest, tidy(first.text) && len(name) == len(first.text)+len(rest)+2*len(quote)
	}
	return rest, simple(first.text)
}

// tidy reports whether every encoder writes a text as it is.
func tidy(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '\\' || c == '<' || c == '>' || c == '&' {
			return false
		}
	}
	return true
}
