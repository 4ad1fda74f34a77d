package packed

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A delta is a series of steps, each of which adds some new bytes and then some of the base's:
//
//	literal length   unsigned varint
//	literal          that many bytes
//	copy length      unsigned varint; if it is 0, the step ends here
//	shift            signed varint: where the copy begins, counted from where it would
//	                 if the literal had replaced as many bytes after the last copy
//
// The dictionaries of s2 and zstd would do the same, but each needs a table of 32 KB or more before its first
// use, which a revision's only delta cannot repay, and those of s2 reach only 64 KB into an object.

const (
	// minMatch is how many bytes are hashed, and minAligned how many are worth a copy that needs no shift.
	minMatch, minAligned = 8, 4
	// stride is the distance between the positions of a base that are hashed.
	stride = 4
)

// A Matcher makes deltas against one base at a time.
type Matcher struct {
	// positions has those of the base by the hash of the bytes there.
	positions []uint32
	shift     int
}

// Index prepares for deltas against a base.
func (m *Matcher) Index(base []byte) {
	const mostBits = 18
	width := min(mostBits, bits.Len(uint(len(base)/stride))+1)
	m.positions, m.shift = slices.Grow(m.positions[:0], 1<<width)[:1<<width], 64-width
	clear(m.positions)
	for at := 0; at+minMatch <= len(base); at += stride {
		*m.slot(base[at:]) = uint32(at)
	}
}

func (m *Matcher) slot(data []byte) *uint32 {
	return &m.positions[binary.LittleEndian.Uint64(data)*0x9e3779b97f4a7c15>>m.shift]
}

// find returns where the base has the start of rest, and for how many bytes, or 0 for too few to copy.
func (m *Matcher) find(base, rest []byte, aligned int) (from, length int) {
	const longEnough = 32
	if aligned < len(base) && base[aligned] == rest[0] {
		from, length = aligned, commonPrefix(base[aligned:], rest)
	}
	if length < longEnough && len(rest) >= minMatch {
		other := int(*m.slot(rest))
		if common := commonPrefix(base[other:], rest); common >= max(minMatch, length+minAligned) {
			return other, common
		}
	}
	if length < minAligned {
		return 0, 0
	}
	return from, length
}

func commonPrefix(a, b []byte) int {
	n, most := 0, min(len(a), len(b))
	// The runtime compares many bytes at once, but does not say where they differ.
	const block = 64
	for n+block <= most && *(*[block]byte)(a[n:]) == *(*[block]byte)(b[n:]) {
		n += block
	}
	for ; n+8 <= most; n += 8 {
		if differing := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differing != 0 {
			return n + bits.TrailingZeros64(differing)/8
		}
	}
	for n < most && a[n] == b[n] {
		n++
	}
	return n
}

// AppendDelta appends what turns the base that was last indexed into data.
// It gives up, and reports false, if that takes more than limit bytes.
func (m *Matcher) AppendDelta(out, base, data []byte, limit int) ([]byte, bool) {
	limit += len(out)
	// The literal begins at done in data, and the last copy ended at copied in base.
	done, copied := 0, 0
	for at := 0; at < len(data); {
		from, length := m.find(base, data[at:], copied+at-done)
		if length == 0 {
			// The longer nothing has matched, the less likely the next byte is to. An odd step meets every stride.
			at += (at-done)>>6 | 1
			if len(out)+min(at, len(data))-done > limit+longestRewind {
				return out, false
			}
			continue
		}
		for at > done && from > 0 && base[from-1] == data[at-1] {
			at, from, length = at-1, from-1, length+1
		}
		out = append(binary.AppendUvarint(out, uint64(at-done)), data[done:at]...)
		out = binary.AppendVarint(binary.AppendUvarint(out, uint64(length)), int64(from-(copied+at-done)))
		at += length
		done, copied = at, from+length
	}
	if done < len(data) {
		out = append(append(binary.AppendUvarint(out, uint64(len(data)-done)), data[done:]...), 0)
	}
	return out, len(out) <= limit
}

// longestRewind is about how far back a match may turn out to begin, once it is found.
const longestRewind = 64

// AppendPatched appends the data from which AppendDelta made a delta against base.
func AppendPatched(out, base, delta []byte) []byte {
	for from := 0; len(delta) > 0; {
		var literal, length, shift int
		literal, delta = cutNumber(delta)
		out = append(out, delta[:literal]...)
		length, delta = cutNumber(delta[literal:])
		if length == 0 {
			continue
		}
		shift, delta = cutNumber(delta)
		from += literal + (shift>>1 ^ -(shift & 1))
		out = append(out, base[from:from+length]...)
		from += length
	}
	return out
}

func cutNumber(data []byte) (int, []byte) {
	if data[0] < 0x80 {
		return int(data[0]), data[1:]
	}
	n, width := binary.Uvarint(data)
	return int(n), data[width:]
}
