// Package jsonscan reads the tokens of JSON without building values. It is the only code here that knows JSON's syntax.
package jsonscan

import (
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxDepth is far above real objects, and far below the libraries' limit.
const MaxDepth = 256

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

// A Scanner reads the tokens of JSON. Its methods report false on anything malformed, and then it is of no more use.
type Scanner struct {
	Data []byte
	// At is the offset of the next byte to read.
	At int
	// Untidy says that encoding/json might have written what was read in another way.
	Untidy bool
}

// Peek skips white space and returns the next byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.At < len(s.Data); s.At++ {
		if c := s.Data[s.At]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
		s.Untidy = true
	}
	return 0
}

// Take consumes c if it is next.
func (s *Scanner) Take(c byte) bool {
	if (s.At == len(s.Data) || s.Data[s.At] != c) && s.Peek() != c {
		return false
	}
	s.At++
	return true
}

// Word consumes true, false or null if it is next, after any white space has been skipped.
func (s *Scanner) Word(word string) bool {
	if end := s.At + len(word); end <= len(s.Data) && string(s.Data[s.At:end]) == word {
		s.At = end
		return true
	}
	return false
}

// Quoted consumes a string and returns what is between its quotes. It is literal if that is also its value.
func (s *Scanner) Quoted() (raw []byte, literal, ok bool) {
	if !s.Take('"') {
		return nil, false, false
	}
	data, escaped, ascii := s.Data, false, true
	for i := s.At + OrdinaryPrefix(data[s.At:]); i < len(data); i++ {
		switch c := data[i]; {
		case classes[c] == ordinary:
		case c == '"':
			raw, s.At = data[s.At:i], i+1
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
			s.Untidy, ascii = true, ascii && c < utf8.RuneSelf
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

// Text consumes a string and returns its value.
func (s *Scanner) Text() (string, bool) {
	raw, literal, ok := s.Quoted()
	if literal || !ok {
		return string(raw), ok
	}
	var text strings.Builder
	text.Grow(len(raw))
	for i := 0; i < len(raw); i++ {
		c := raw[i]
		if c >= utf8.RuneSelf || c == '\\' && raw[i+1] == 'u' {
			var decoded string
			err := json.Unmarshal(s.Data[s.At-len(raw)-2:s.At], &decoded)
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

// Number consumes a number, after any white space has been skipped. It returns nil if there is none.
func (s *Scanner) Number() []byte {
	start := s.At
	s.Word("-")
	ok := s.Word("0") || s.digits()
	if ok && s.Word(".") {
		ok = s.digits()
	}
	if ok && (s.Word("e") || s.Word("E")) {
		_ = s.Word("+") || s.Word("-")
		ok = s.digits()
	}
	if !ok {
		return nil
	}
	return s.Data[start:s.At]
}

func (s *Scanner) digits() bool {
	start := s.At
	for s.At < len(s.Data) && s.Data[s.At]-'0' <= 9 {
		s.At++
	}
	return s.At > start
}

// Integer consumes a number, after any white space has been skipped, and reports whether it is an integer.
func (s *Scanner) Integer() (int64, bool) {
	n, err := strconv.ParseInt(string(s.Number()), 10, 64)
	return n, err == nil
}

// OrdinaryText consumes a string and returns its value, if one is next and all its bytes are Ordinary.
// Otherwise it consumes only white space, and the scanner is still of use.
func (s *Scanner) OrdinaryText() (text []byte, ok bool) {
	if s.Peek() != '"' {
		return nil, false
	}
	rest := s.Data[s.At+1:]
	n := OrdinaryPrefix(rest)
	if n == len(rest) || rest[n] != '"' {
		return nil, false
	}
	s.At += n + len(`""`)
	return rest[:n], true
}

// Each consumes an object or an array, and has member consume each thing between its commas.
func (s *Scanner) Each(open, end byte, member func() bool) bool {
	if !s.Take(open) {
		return false
	}
	if s.Take(end) {
		return true
	}
	for member() {
		if !s.Take(',') {
			return s.Take(end)
		}
	}
	return false
}

// Skip consumes one value, and checks it. depth is how deep that value is.
func (s *Scanner) Skip(depth int) bool {
	switch s.Peek() {
	case '"':
		_, _, ok := s.Quoted()
		return ok
	case '{':
		return depth < MaxDepth && s.Each('{', '}', func() bool {
			_, _, ok := s.Quoted()
			return ok && s.Take(':') && s.Skip(depth+1)
		})
	case '[':
		return depth < MaxDepth && s.Each('[', ']', func() bool { return s.Skip(depth + 1) })
	}
	return s.Word("true") || s.Word("false") || s.Word("null") || s.Number() != nil
}

// Ordinary reports whether a byte stands for itself in a string, whoever encodes it.
func Ordinary(c byte) bool { return classes[c] == ordinary }

// OrdinaryPrefix returns how many of the first bytes are Ordinary.
func OrdinaryPrefix(data []byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	// Eight at a time: taking one from a byte sets its high bit if it was zero. Only the bytes after such a one can be wrong.
	for ; n+8 <= len(data); n += 8 {
		word := binary.LittleEndian.Uint64(data[n:])
		quoteOrAmpersand, angle, backslash := (word|ones*4)^(ones*'&'), (word|ones*2)^(ones*'>'), word^(ones*'\\')
		if found := (word | (word - ones*' ') | (quoteOrAmpersand - ones) | (angle - ones) | (backslash - ones)) & highs; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(data) && Ordinary(data[n]) {
		n++
	}
	return n
}
