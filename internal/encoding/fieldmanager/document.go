package fieldmanager

import "strings"

// A document is JSON with an index of its values, in the order in which they begin.
type document struct {
	text  string
	spans []span
}

type span struct {
	// key is where the name of an object's member begins. It ends before the colon.
	key, start, end int32
	// after is the index of the first value that is not inside this one.
	after int32
}

// maxDepth bounds recursion. Deeper documents are declined.
const maxDepth = 128

// load indexes compact JSON, and returns its root. It checks only what keeps every value's text within the document.
func (d *document) load(text string) (root value, ok bool) {
	d.text, d.spans = text, d.spans[:0]
	return value{d, 0}, d.index(0, 0, 0) == len(text)
}

// index adds the value that begins at an offset, and returns where it ends, or -1.
func (d *document) index(key, at, depth int) int {
	text, own := d.text, len(d.spans)
	if at >= len(text) || depth > maxDepth {
		return -1
	}
	d.spans = append(d.spans, span{key: int32(key), start: int32(at)})
	switch text[at] {
	case '"':
		at = d.stringEnd(at)
	case '{':
		at = d.indexMembers(at+1, '}', depth)
	case '[':
		at = d.indexMembers(at+1, ']', depth)
	default:
		for at++; at < len(text) && text[at] != ',' && text[at] != '}' && text[at] != ']'; {
			at++
		}
	}
	d.spans[own].end, d.spans[own].after = int32(at), int32(len(d.spans))
	return at
}

func (d *document) indexMembers(at int, end byte, depth int) int {
	if d.has(at, end) {
		return at + 1
	}
	for {
		key := at + 1
		if end == '}' {
			if !d.has(at, '"') {
				return -1
			}
			at = d.stringEnd(at)
			if !d.has(at, ':') {
				return -1
			}
			at++
		}
		at = d.index(key, at, depth+1)
		if d.has(at, end) {
			return at + 1
		}
		if !d.has(at, ',') {
			return -1
		}
		at++
	}
}

func (d *document) has(at int, c byte) bool { return uint(at) < uint(len(d.text)) && d.text[at] == c }

func (d *document) stringEnd(at int) int {
	for at++; at < len(d.text); at++ {
		switch d.text[at] {
		case '"':
			return at + 1
		case '\\':
			at++
		}
	}
	return -1
}

// A value is part of a document. The zero value is absent.
type value struct {
	doc *document
	at  int32
}

func (v value) present() bool { return v.doc != nil }

func (v value) text() string {
	s := &v.doc.spans[v.at]
	return v.doc.text[s.start:s.end]
}

// lead returns the first byte, which tells the type.
func (v value) lead() byte { return v.doc.text[v.doc.spans[v.at].start] }

// name returns the key of an object's member, as it is written.
func (v value) name() string {
	s := &v.doc.spans[v.at]
	return v.doc.text[s.key : s.start-2]
}

// isEmpty reports whether the value is absent or has no members.
func (v value) isEmpty() bool { return v.doc == nil || v.doc.spans[v.at].after == v.at+1 }

// members yields the members of an object or the items of an array.
func (v value) members(yield func(value) bool) {
	if v.doc == nil {
		return
	}
	spans := v.doc.spans
	for at := v.at + 1; at < spans[v.at].after && yield(value{v.doc, at}); {
		at = spans[at].after
	}
}

func (v value) member(name string) value {
	for member := range v.members {
		if member.name() == name {
			return member
		}
	}
	return value{}
}

func isNumber(lead byte) bool { return lead == '-' || lead-'0' <= 9 }

func hasEscape(text string) bool { return strings.IndexByte(text, '\\') >= 0 }
