package fastjson

import (
	"slices"
	"unsafe"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
)

// Tidy appends what encoding a decoded document would give, except that members keep their order. It reports false
// for one that is malformed, repeats a key, or has a number that is not an integer. The document is plain
// if it has no white space outside strings, only ASCII that needs no escape inside them, and no long key.
func Tidy(out, data []byte) (tidied []byte, plain, ok bool) {
	t := tidier{Scanner: jsonscan.Scanner{Data: data}, encoder: encoder{out: out}, keys: make([]string, 0, 32)}
	ok = t.copyValue(0) && t.Peek() == 0 && t.At == len(data)
	return t.out, !t.Untidy, ok
}

type tidier struct {
	jsonscan.Scanner
	encoder
	// keys is a stack, with the keys so far of the objects being copied.
	keys []string
}

func (t *tidier) copyValue(depth int) (ok bool) {
	next, start := t.Peek(), t.At
	switch {
	case depth > jsonscan.MaxDepth:
		return false
	case next == '"':
		_, ok = t.copyText()
		return ok
	case next == '{':
		return t.copyObject(depth)
	case next == '[':
		t.out = append(t.out, '[')
		ok = t.Each('[', ']', func() bool {
			copied := t.copyValue(depth + 1)
			t.out = append(t.out, ',')
			return copied
		})
		t.end(']')
		return ok
	case next >= 'a':
		ok = t.Word("true") || t.Word("false") || t.Word("null")
	default:
		n, isInteger := t.Integer()
		ok = isInteger && (n != 0 || next != '-')
	}
	t.out = append(t.out, t.Data[start:t.At]...)
	return ok
}

func (t *tidier) copyObject(depth int) bool {
	const longKey, few = 512, 16
	base := len(t.keys)
	t.out = append(t.out, '{')
	ok := t.Each('{', '}', func() bool {
		key, ok := t.copyText()
		if !ok || !t.Take(':') || len(t.keys)-base < few && slices.Contains(t.keys[base:], key) {
			return false
		}
		t.Untidy = t.Untidy || len(key) > longKey
		t.keys, t.out = append(t.keys, key), append(t.out, ':')
		ok = t.copyValue(depth + 1)
		t.out = append(t.out, ',')
		return ok
	})
	t.end('}')
	if keys := t.keys[base:]; len(keys) > few {
		slices.Sort(keys)
		ok = ok && len(slices.Compact(keys)) == len(keys)
	}
	t.keys = t.keys[:base]
	return ok
}

// copyText returns the string that it has copied, which may share the document's bytes.
func (t *tidier) copyText() (text string, ok bool) {
	if raw, isOrdinary := t.OrdinaryText(); isOrdinary {
		t.out = append(t.out, t.Data[t.At-len(raw)-len(`""`):t.At]...)
		return unsafe.String(unsafe.SliceData(raw), len(raw)), true
	}
	text, ok = t.Text()
	t.Untidy = true
	t.text(text)
	return text, ok
}
