package codec

import (
	"bytes"
	"iter"
)

// JSONValue returns the value at a path of keys in compact JSON that this server wrote.
func JSONValue(data []byte, path ...string) ([]byte, bool) {
	if len(path) == 0 {
		return data, true
	}
	for m := range members(data, 0) {
		if string(m.key) == path[0] {
			return JSONValue(data[m.value:m.end], path[1:]...)
		}
	}
	return nil, false
}

// A member is one key and value of a JSON object, with offsets into the document.
type member struct {
	key               []byte
	start, value, end int
}

// members yields the members of the compact object at data[at]. It stops at anything malformed.
func members(data []byte, at int) iter.Seq[member] {
	return func(yield func(member) bool) {
		if at >= len(data) || data[at] != '{' {
			return
		}
		for start := at + 1; start < len(data) && data[start] == '"'; {
			colon := skipString(data, start)
			end := skipValue(data, colon+1)
			if end >= len(data) || end == colon+1 || !yield(member{data[start+1 : colon-1], start, colon + 1, end}) || data[end] != ',' {
				return
			}
			start = end + 1
		}
	}
}

// skipString returns the offset after the string that begins at data[at].
func skipString(data []byte, at int) int {
	for at++; at < len(data); at++ {
		quote := bytes.IndexByte(data[at:], '"')
		if quote < 0 {
			break
		}
		at += quote
		backslashes := 0
		for data[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
	return len(data)
}

// skipValue returns the offset after the value that begins at data[at].
func skipValue(data []byte, at int) int {
	for depth := 0; at < len(data); {
		switch data[at] {
		case '"':
			at = skipString(data, at)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth < 0 {
				return at
			}
		case ',':
			if depth == 0 {
				return at
			}
		}
		at++
	}
	return len(data)
}
