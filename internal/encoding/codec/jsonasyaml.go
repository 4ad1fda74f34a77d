package codec

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/keelson/keelson/internal/encoding/fastjson"
	"github.com/keelson/keelson/internal/encoding/jsonscan"
	"github.com/keelson/keelson/internal/observability/fastpath"
)

// DecodeJSONAsYAML is the fast path for a YAML document that is written as JSON, as most apply patches are.
// YAML is not quite a superset of JSON, so it declines whatever a YAML parser might refuse or read otherwise.
func DecodeJSONAsYAML(body []byte) (content map[string]any, ok bool) {
	ok = fastpath.JSONAsYAML.Try(func() bool {
		// By way of YAML, 2.0 becomes an integer.
		return spelledAsYAML(body) && DecodeFast(body, &content) && content != nil && !HasWholeFloat(content)
	})
	return content, ok
}

// TidyJSONAsYAML is DecodeJSONAsYAML and then JSONText, except that members keep their order. It declines fractions too.
func TidyJSONAsYAML(body []byte) (text string, ok bool) {
	buffer := scratch.Get().(*[]byte)
	data, plain, ok := fastjson.Tidy((*buffer)[:0], body)
	defer recycle(buffer, data)
	if !ok || data[0] != '{' || (!plain || bytes.IndexByte(body, 0x7f) >= 0) && !spelledAsYAML(body) {
		return "", false
	}
	return string(data), true
}

// spelledAsYAML reports whether a text, if it is JSON, has only characters, escapes and keys that mean the same in YAML.
func spelledAsYAML(text []byte) bool {
	// YAML looks for a key's colon on the same line, and within 1,024 characters.
	const longestKey = 1000
	keyAt := 0
	for at := range jsonscan.Punctuation(text) {
		if text[at] == '"' {
			keyAt = at
		} else if text[at] == ':' && (at == 0 || text[at-1] != '"' || at-keyAt > longestKey) {
			return false
		}
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
			if !isYAMLEscape(text[i:]) {
				return false
			}
		case c >= utf8.RuneSelf:
			letter, size := utf8.DecodeRune(text[i:])
			if !isPlainInYAML(letter) {
				return false
			}
			i += size - 1
		case c < ' ' && c != '\n', c == 0x7f:
			return false
		}
	}
	return true
}

// isYAMLEscape takes what follows a backslash. YAML has no escaped slash, and no surrogate pairs.
func isYAMLEscape(rest []byte) bool {
	if len(rest) < 2 || rest[0] == '/' {
		return false
	}
	return rest[0] != 'u' || rest[1] != 'd' && rest[1] != 'D'
}

// isPlainInYAML reports whether a letter beyond ASCII is neither a control, a line break nor a byte order mark.
func isPlainInYAML(letter rune) bool {
	switch letter {
	case 0x2028, 0x2029, 0xfeff, utf8.RuneError, 0xfffe, 0xffff:
		return false
	}
	return letter >= 0xa0
}

// HasWholeFloat reports whether a value has a number such as 1.0, which would come back from JSON as an integer.
func HasWholeFloat(value any) bool {
	switch v := value.(type) {
	case float64:
		return v == math.Trunc(v)
	case []any:
		return slices.ContainsFunc(v, HasWholeFloat)
	case map[string]any:
		for _, member := range v {
			if HasWholeFloat(member) {
				return true
			}
		}
	}
	return false
}
