package jsonscan

import (
	"bytes"
	"iter"
)

// These are for JSON that has been checked, such as what the store holds. They are faster than
// Skip and have no limit of depth. On anything else they give nonsense, but they end and do not panic.

// PassString consumes the string that begins at the next byte.
func (s *Scanner) PassString() {
	data := s.Data
	for at := s.At + 1; at < len(data); at++ {
		quote := bytes.IndexByte(data[at:], '"')
		if quote < 0 {
			break
		}
		at += quote
		backslashes := 0
		for at-1-backslashes > s.At && data[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			s.At = at + 1
			return
		}
	}
	s.At = len(data)
}

// Pass consumes one value, and any white space after it.
func (s *Scanner) Pass() {
	for depth := 0; s.At < len(s.Data); {
		switch s.Data[s.At] {
		case '"':
			s.PassString()
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth < 0 {
				return
			}
		case ',':
			if depth == 0 {
				return
			}
		}
		s.At++
	}
}

// A Member is one key and value of an object. Start, Value and End are offsets into the document.
type Member struct {
	// Key is as it is written, without its quotes.
	Key               []byte
	Start, Value, End int
}

// Members yields the members of the compact object at data[at].
func Members(data []byte, at int) iter.Seq[Member] {
	return func(yield func(Member) bool) {
		s := Scanner{Data: data, At: at}
		if at >= len(data) || data[at] != '{' {
			return
		}
		for s.At++; s.At < len(data) && data[s.At] == '"'; s.At++ {
			start := s.At
			s.PassString()
			s.At++ // the colon
			value := s.At
			s.Pass()
			if s.At >= len(data) || s.At == value {
				return
			}
			if !yield(Member{data[start+1 : value-2], start, value, s.At}) || data[s.At] != ',' {
				return
			}
		}
	}
}

// Value returns the value at a path of keys in compact JSON.
func Value(data []byte, path ...string) ([]byte, bool) {
	if len(path) == 0 {
		return data, true
	}
	for m := range Members(data, 0) {
		if string(m.Key) == path[0] {
			return Value(data[m.Value:m.End], path[1:]...)
		}
	}
	return nil, false
}

// Punctuation yields the offset of each bracket, brace, comma and colon, and of each string's first quote.
func Punctuation(data []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for s := (Scanner{Data: data}); s.At < len(data); {
			at := s.At
			switch data[at] {
			case '"':
				s.PassString()
			case '{', '}', '[', ']', ',', ':':
				s.At++
			default:
				s.At++
				continue
			}
			if !yield(at) {
				return
			}
		}
	}
}
