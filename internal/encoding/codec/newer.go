package codec

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/encoding/structwalk"
)

// marker goes before the key of a newer field. No field's name has it, and quoting leaves it alone.
const marker = "~newer~"

var newer = structwalk.Planner{Marks: func(t reflect.Type) map[string]string {
	fields := newerFields(t.PkgPath() + "." + t.Name())
	if fields == nil {
		return nil
	}
	marks := map[string]string{}
	for _, field := range fields {
		marks[field] = marker
	}
	return marks
}}

// IsNewer reports whether the API level lacks a struct's field, given by its Go name.
func IsNewer(t reflect.Type, field string) bool {
	return slices.Contains(newerFields(t.PkgPath()+"."+t.Name()), field)
}

// StripNewer zeroes the fields of obj that the API level lacks. It is for objects decoded from protobuf.
func StripNewer(obj runtime.Object) {
	if p := newer.PlanFor(reflect.TypeOf(obj)); p != nil {
		p.Sweep(reflect.ValueOf(obj), func(string) bool { return true })
	}
}

// HideNewer returns the JSON of a t with the keys of newer fields renamed, so that a decoder finds them
// unknown. It returns body itself if there are none, and never changes it. Malformed JSON stays malformed.
// Pass the decoder's messages through [Unhide].
func HideNewer(body []byte, t reflect.Type) []byte {
	p := newer.PlanFor(t)
	if p == nil {
		return body
	}
	s := scanner{rest: body}
	s.value(p, false, 0)
	if s.keys == nil {
		return body
	}
	hidden := make([]byte, 0, len(body)+len(s.keys)*len(marker))
	done := 0
	for _, fromEnd := range s.keys {
		at := len(body) - fromEnd
		hidden = append(append(hidden, body[done:at]...), marker...)
		done = at
	}
	return append(hidden, body[done:]...)
}

// Unhide restores the names of newer fields in a message about the result of [HideNewer].
func Unhide(message string) string { return strings.ReplaceAll(message, marker, "") }

// maxDepth is deeper than any newer field. It bounds the recursion on hostile input.
const maxDepth = 64

// A scanner finds the keys of newer fields. It does not validate: every step consumes input, whatever that is.
type scanner struct {
	rest []byte
	// keys are where the names begin, counted from the end of the input.
	keys []int
}

// next skips white space and separators, and returns the next byte, or 0 at the end.
func (s *scanner) next() byte {
	for ; len(s.rest) > 0; s.rest = s.rest[1:] {
		if c := s.rest[0]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
	return 0
}

func (s *scanner) value(p *structwalk.Plan, isMap bool, depth int) {
	open := s.next()
	if p == nil || depth > maxDepth || (open != '{' && open != '[') {
		s.skip()
		return
	}
	s.rest = s.rest[1:]
	for c := s.next(); c != 0; c = s.next() {
		switch {
		case c == '}' || c == ']':
			s.rest = s.rest[1:]
			return
		case open == '[':
			s.value(p, false, depth+1)
		case c != '"':
			s.rest = nil
		case isMap:
			s.quoted()
			s.value(p, false, depth+1)
		default:
			s.member(p, depth)
		}
	}
}

func (s *scanner) member(p *structwalk.Plan, depth int) {
	fromEnd := len(s.rest) - 1
	key := unquote(s.quoted())
	for i := range p.Steps {
		if step := &p.Steps[i]; step.Key == string(key) {
			if step.Mark != "" {
				s.keys = append(s.keys, fromEnd)
			}
			s.value(step.Below, step.InMap, depth+1)
			return
		}
	}
	s.skip()
}

// skip consumes one value.
func (s *scanner) skip() {
	for depth := 0; ; {
		switch s.next() {
		case 0:
			return
		case '"':
			s.quoted()
		case '{', '[':
			depth++
			s.rest = s.rest[1:]
		case '}', ']':
			depth--
			s.rest = s.rest[1:]
		default:
			for s.rest = s.rest[1:]; len(s.rest) > 0 && s.rest[0] != ',' && s.rest[0] != '}' && s.rest[0] != ']'; {
				s.rest = s.rest[1:]
			}
		}
		if depth <= 0 {
			return
		}
	}
}

// quoted consumes a string and returns it with its quotes, or nil if it has no end.
func (s *scanner) quoted() []byte {
	text := s.rest
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			s.rest = text[i+1:]
			return text[:i+1]
		}
	}
	s.rest = nil
	return nil
}

func unquote(quoted []byte) []byte {
	if quoted == nil {
		return nil
	}
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	if json.Unmarshal(quoted, &text) != nil {
		return nil
	}
	return []byte(text)
}
