package rest

// maxIndentation bounds the spaces in one object's indented JSON or YAML. They grow with the square
// of its depth, to gigabytes within the limits of a request. Past it the object stays compact JSON, which is both.
const maxIndentation = 32 << 20

func tooDeepToIndent(compact []byte) bool {
	depth, spaces, quoted := 0, 0, false
	for i := 0; i < len(compact) && spaces <= maxIndentation; i++ {
		switch c := compact[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{', c == '[':
			depth++
			spaces += 2 * depth
		case c == '}', c == ']':
			depth--
			spaces += 2 * depth
		case c == ',':
			spaces += 2 * depth
		}
	}
	return spaces > maxIndentation
}
