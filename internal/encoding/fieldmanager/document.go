package fieldmanager

import (
	"strings"
	"unsafe"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
)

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
	// The scanner only reads, so it can share the string's bytes.
	s := jsonscan.Scanner{Data: unsafe.Slice(unsafe.StringData(text), len(text))}
	return value{d, 0}, d.index(&s, 0, 0) && s.At == len(text) && !s.Untidy
}

// index adds the next value, whose name begins at key if it is a member of an object.
func (d *document) index(s *jsonscan.Scanner, key, depth int) (ok bool) {
	own, start := len(d.spans), s.At
	if start >= len(s.Data) || depth > maxDepth {
		return false
	}
	d.spans = append(d.spans, span{key: int32(key), start: int32(start)})
	switch s.Data[start] {
	case '{':
		ok = s.Each('{', '}', func() bool {
			name := s.At + 1
			if s.Peek() != '"' {
				return false
			}
			s.PassString()
			return s.Take(':') && d.index(s, name, depth+1)
		})
	case '[':
		ok = s.Each('[', ']', func() bool { return d.index(s, 0, depth+1) })
	case '"':
		s.PassString()
		ok = s.At-start >= len(`""`) && s.Data[s.At-1] == '"'
	default:
		s.Pass()
		ok = s.At > start
	}
	d.spans[own].end, d.spans[own].after = int32(s.At), int32(len(d.spans))
	return ok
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
