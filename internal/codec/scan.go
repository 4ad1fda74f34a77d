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

// SplitJSON divides a compact JSON object that this server wrote in two: the members that are wanted, and the others.
func SplitJSON(data []byte, wanted func(key string) bool) (chosen, others []byte) {
	chosen, others = []byte("{}"), append(make([]byte, 0, len(data)), "{}"...)
	for m := range members(data, 0) {
		if wanted(string(m.key)) {
			chosen = appendMembers(chosen, data[m.start:m.end])
		} else {
			others = appendMembers(others, data[m.start:m.end])
		}
	}
	return chosen, others
}

// JoinJSON adds to one compact JSON object, whose memory it may reuse, the members of another.
func JoinJSON(object, more []byte) []byte { return appendMembers(object, more[1:len(more)-1]) }

func appendMembers(object, members []byte) []byte {
	if len(members) == 0 {
		return object
	}
	if object = object[:len(object)-1]; len(object) > 1 {
		object = append(object, ',')
	}
	return append(append(object, members...), '}')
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
			if depth--; depth < 0 {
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
