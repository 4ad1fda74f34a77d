package rest

import "github.com/keelson/keelson/internal/encoding/jsonscan"

// maxIndentation bounds the spaces in one object's indented JSON or YAML. They grow with the square
// of its depth, to gigabytes within the limits of a request. Past it the object stays compact JSON, which is both.
const maxIndentation = 32 << 20

func tooDeepToIndent(compact []byte) bool {
	depth, spaces := 0, 0
	for at := range jsonscan.Punctuation(compact) {
		switch compact[at] {
		case '"', ':':
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		spaces += 2 * depth
		if spaces > maxIndentation {
			return true
		}
	}
	return false
}
