package fastjson

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxDepth is far above real objects, and far below the libraries' limit.
const maxDepth = 256

// The classes of a byte in a string.
const (
	ordinary = iota
	// special is a quote, a backslash or a control character.
	special
	// escapable is what an encoder may write in another way: HTML's characters, and all beyond ASCII.
	escapable
)

var classes = func() (table [256]byte) {
	for c := range table {
		switch {
		case c < ' ', c == '"', c == '\\':
			table[c] = special
		case c >= utf8.RuneSelf, c == '<', c == '>', c == '&':
			table[c] = escapable
		}
	}
	return table
}()

// A scanner reads the tokens of JSON. Its methods report false on anything malformed, and then it is of no more use.
type scanner struct {
	data []byte
	at   int
	// untidy says that encoding/json might have written what was read in another way.
	untidy bool
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
		s.untidy = true
	}
	return 0
}

// take consumes c if it is next.
func (s *scanner) take(c byte) bool {
	if (s.at == len(s.data) || s.data[s.at] != c) && s.peek() != c {
		return false
	}
	s.at++
	return true
}

// word consumes true, false or null if it is next, after any white space has been skipped.
func (s *scanner) word(word string) bool {
	if end := s.at + len(word); end <= len(s.data) && string(s.data[s.at:end]) == word {
		s.at = end
		return true
	}
	return false
}

// quoted consumes a string and returns what is between its quotes. It is literal if that is also its value.
func (s *scanner) quoted() (raw []byte, literal, ok bool) {
	if !s.take('"') {
		return nil, false, false
	}
	data, escaped, ascii := s.data, false, true
	for i := s.at; i < len(data); i++ {
		switch c := data[i]; {
		case classes[c] == ordinary:
		case c == '"':
			raw, s.at = data[s.at:i], i+1
			return raw, !escaped && (ascii || utf8.Valid(raw)), true
		case c == '\\':
			width := escapeWidth(data[i+1:])
			if width == 0 {
				return nil, false, false
			}
			i, escaped = i+width, true
		case c < ' ':
			return nil, false, false
		default:
			s.untidy, ascii = true, ascii && c < utf8.RuneSelf
		}
	}
	return nil, false, false
}

// escapeWidth returns how many bytes of what follows a backslash belong to it, or 0 if it is no escape.
func escapeWidth(rest []byte) int {
	if len(rest) > 0 && strings.IndexByte(`"\/bfnrt`, rest[0]) >= 0 {
		return 1
	}
	if len(rest) >= 5 && rest[0] == 'u' && strings.Trim(string(rest[1:5]), "0123456789abcdefABCDEF") == "" {
		return 5
	}
	return 0
}

func (s *scanner) text() (string, bool) {
	raw, literal, ok := s.quoted()
	if literal || !ok {
		return string(raw), ok
	}
	var text strings.Builder
	text.Grow(len(raw))
	for i := 0; i < len(raw); i++ {
		c := raw[i]
		if c >= utf8.RuneSelf || c == '\\' && raw[i+1] == 'u' {
			var decoded string
			err := json.Unmarshal(s.data[s.at-len(raw)-2:s.at], &decoded)
			return decoded, err == nil
		}
		if c == '\\' {
			i++
			c = "\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, raw[i])]
		}
		text.WriteByte(c)
	}
	return text.String(), true
}

// number consumes a number, after any white space has been skipped. It returns nil if there is none.
func (s *scanner) number() []byte {
	start := s.at
	s.word("-")
	ok := s.word("0") || s.digits()
	if ok && s.word(".") {
		ok = s.digits()
	}
	if ok && (s.word("e") || s.word("E")) {
		_ = s.word("+") || s.word("-")
		ok = s.digits()
	}
	if !ok {
		return nil
	}
	return s.data[start:s.at]
}

func (s *scanner) digits() bool {
	start := s.at
	for s.at < len(s.data) && s.data[s.at]-'0' <= 9 {
		s.at++
	}
	return s.at > start
}

func (s *scanner) integer() (int64, bool) {
	n, err := strconv.ParseInt(string(s.number()), 10, 64)
	return n, err == nil
}

// each consumes an object or an array, and has member consume each thing between its commas.
func (s *scanner) each(open, end byte, member func() bool) bool {
	if !s.take(open) {
		return false
	}
	if s.take(end) {
		return true
	}
	for member() {
		if !s.take(',') {
			return s.take(end)
		}
	}
	return false
}

// skip consumes one value.
func (s *scanner) skip(depth int) bool {
	switch s.peek() {
	case '"':
		_, _, ok := s.quoted()
		return ok
	case '{':
		return depth < maxDepth && s.each('{', '}', func() bool {
			_, _, ok := s.quoted()
			return ok && s.take(':') && s.skip(depth+1)
		})
	case '[':
		return depth < maxDepth && s.each('[', ']', func() bool { return s.skip(depth + 1) })
	}
	return s.word("true") || s.word("false") || s.word("null") || s.number() != nil
}
