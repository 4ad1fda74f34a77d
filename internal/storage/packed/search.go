package packed

import (
	"sync"
	"weak"
)

// A search finds the shortest delta of some data.
type search struct {
	data []byte
	// base is that of the best delta, or nil.
	base        *Base
	best, spare []byte
	held        buffer

	// The matcher outlasts the search, since the next often begins with the same dictionary.
	matcher Matcher
	indexed weak.Pointer[Base]
}

var searches = sync.Pool{New: func() any { return new(search) }}

func newSearch(data []byte) *search {
	s := searches.Get().(*search)
	s.data = data
	return s
}

func (s *search) release() {
	s.data, s.base = nil, nil
	searches.Put(s)
}

// try reports whether the delta against a base is within a limit, and the best so far.
func (s *search) try(base *Base, limit int) bool {
	// A base much larger than the data would cost each read too much.
	if length := base.length(); length > 4*len(s.data) || length < len(s.data)/2 {
		return false
	}
	if s.base != nil {
		limit = len(s.best) - 1
	}
	bytes := base.bytes(&s.held)
	if s.indexed.Value() != base {
		s.matcher.Index(bytes)
		s.indexed = weak.Pointer[Base]{}
		if base.expanded.Load() != nil {
			s.indexed = weak.Make(base)
		}
	}
	var fits bool
	s.spare, fits = s.matcher.AppendDelta(s.spare[:0], bytes, s.data, limit)
	if fits {
		s.base, s.best, s.spare = base, s.spare, s.best
	}
	return fits
}

func (s *search) value() Value { return deltaValue(s.base, len(s.data), s.best) }
