package fastjson

import "unsafe"

// A chunk holds the bytes of an object's latest strings, and has room for the next. Sharing it saves
// most allocations. A string that outlives its object keeps no more than one chunk alive.
type chunk []byte

const chunkBytes, longestShared = 256, 64

// keep returns a string with the given bytes.
func (c *chunk) keep(text []byte) string {
	if len(text) <= 1 || len(text) > longestShared {
		return string(text)
	}
	if len(text) > cap(*c)-len(*c) {
		*c = make([]byte, 0, chunkBytes)
	}
	*c = append(*c, text...)
	return unsafe.String(&(*c)[len(*c)-len(text)], len(text))
}
