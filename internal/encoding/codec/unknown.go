package codec

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
	"github.com/keelson/keelson/internal/encoding/structwalk"
)

// marker goes before the key of an unknown field. No field's name has it, and quoting leaves it alone.
const marker = "~unknown~"

// StripUnknown zeroes the fields of obj that the release lacks, and returns the JSON name of the first that was set.
// It is for objects decoded from protobuf.
func (c *Codec) StripUnknown(obj runtime.Object) (first string) {
	if p := c.unknown.PlanFor(reflect.TypeOf(obj)); p != nil {
		p.Sweep(reflect.ValueOf(obj), func(name string) bool {
			first = cmp.Or(first, name)
			return true
		})
	}
	return first
}

// HideUnknown returns the JSON of a t with the keys that the release lacks renamed, so that a decoder finds them
// unknown. It returns body itself if there are none, and never changes it. Malformed JSON stays malformed.
// Pass the decoder's messages through [Unhide].
func (c *Codec) HideUnknown(body []byte, t reflect.Type) []byte {
	p := c.unknown.PlanFor(t)
	if p == nil {
		return body
	}
	s := unknownKeys{Scanner: jsonscan.Scanner{Data: body}}
	s.value(p, false, 0)
	if s.found == nil {
		return body
	}
	hidden := make([]byte, 0, len(body)+len(s.found)*len(marker))
	done := 0
	for _, at := range s.found {
		hidden = append(append(hidden, body[done:at]...), marker...)
		done = at
	}
	return append(hidden, body[done:]...)
}

// Unhide restores the names of unknown fields in a message about the result of [HideUnknown].
func Unhide(message string) string { return strings.ReplaceAll(message, marker, "") }

// maxDepth is deeper than any unknown field. It bounds the recursion on hostile input.
const maxDepth = 64

// unknownKeys finds the keys of unknown fields. It stops at anything malformed, which the decoder then reports.
type unknownKeys struct {
	jsonscan.Scanner
	// found has the offset of each name.
	found []int
}

// value consumes a value that the plan describes, or a map of such values.
func (s *unknownKeys) value(p *structwalk.Plan, isMap bool, depth int) bool {
	open := s.Peek()
	switch {
	case p == nil || depth > maxDepth || open != '{' && open != '[':
		s.Pass()
		return true
	case open == '[':
		return s.Each('[', ']', func() bool { return s.value(p, false, depth+1) })
	}
	return s.Each('{', '}', func() bool {
		s.Peek()
		nameAt := s.At + 1
		key, ok := s.Text()
		if !ok || !s.Take(':') {
			return false
		}
		if isMap {
			return s.value(p, false, depth+1)
		}
		var step structwalk.Step
		if i := slices.IndexFunc(p.Steps, func(step structwalk.Step) bool { return step.Key == key }); i >= 0 {
			step = p.Steps[i]
		}
		if step.Mark != "" {
			s.found = append(s.found, nameAt)
		}
		return s.value(step.Below, step.InMap, depth+1)
	})
}
