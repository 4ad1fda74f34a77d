package packed

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
)

// A Value is some bytes, plain or packed. It never changes. The zero value stands for nil.
type Value struct {
	// base is nil if stored is plain. Otherwise stored is empty, for the very bytes of the base, or it is:
	//
	//	an unsigned varint: twice the unpacked length, plus 1 if the rest is an s2 block
	//	a delta against the base
	base   *Base
	stored []byte
}

// Plain returns the value of data as it is.
func Plain(data []byte) Value { return Value{stored: data} }

// Load returns the value whose Base and Stored these were. They must be intact: a read panics if they are not.
func Load(base *Base, stored []byte) Value { return Value{base, stored} }

// Base returns what the value is a delta against, or nil if it is plain.
func (v Value) Base() *Base { return v.base }

// Stored returns the bytes that the value keeps besides its base.
func (v Value) Stored() []byte { return v.stored }

// IsZero reports whether the value stands for nil.
func (v Value) IsZero() bool { return v.base == nil && v.stored == nil }

// Len returns the length of the unpacked bytes.
func (v Value) Len() int {
	switch {
	case v.base == nil:
		return len(v.stored)
	case len(v.stored) == 0:
		return v.base.length()
	}
	head, _ := cutNumber(v.stored)
	return head / 2
}

// Append appends the unpacked bytes.
func (v Value) Append(out []byte) []byte {
	switch {
	case v.base == nil:
		return append(out, v.stored...)
	case len(v.stored) == 0:
		return v.base.append(out)
	}
	head, delta := cutNumber(v.stored)
	if head%2 == 1 {
		held := getBuffer()
		defer held.release()
		held.data = appendDecompressed(held.data, delta)
		delta = held.data
	}
	held := getBuffer()
	defer held.release()
	return AppendPatched(slices.Grow(out, head/2), v.base.bytes(held), delta)
}

// deltaValue returns the value of length bytes that have a delta against a base.
func deltaValue(base *Base, length int, delta []byte) Value {
	const worthCompressing = 1024
	head := 2 * uint64(length)
	if len(delta) >= worthCompressing {
		if block := compress(delta); len(block) < len(delta)*7/8 {
			head, delta = head+1, block
		}
	}
	return Value{base, slices.Concat(binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64), head), delta)}
}

// A Base is what values are deltas against: a dictionary, or an anchor. Its bytes never change.
type Base struct {
	// parent is an anchor's dictionary, and stored its delta as a Value has it. A dictionary's is an s2 block.
	parent *Base
	stored []byte
	// expanded has the unpacked bytes of a dictionary that many use.
	expanded atomic.Pointer[[]byte]

	// The rest is the bookkeeping of the Packer that first retained the base, and under its lock. owner never changes after that.
	owner *Packer
	users int
	// filed is set while a dictionary is among those that new objects try.
	filed *filing
}

// LoadBase returns the base whose Parent and Stored these were. They must be intact: a read panics if they are not.
func LoadBase(parent *Base, stored []byte) *Base { return &Base{parent: parent, stored: stored} }

// Parent returns an anchor's dictionary, and nil for a dictionary.
func (b *Base) Parent() *Base { return b.parent }

// Stored returns the bytes that the base keeps besides its parent.
func (b *Base) Stored() []byte { return b.stored }

// dictionary returns the base itself, or its parent. b may be nil.
func (b *Base) dictionary() *Base {
	if b != nil && b.parent != nil {
		return b.parent
	}
	return b
}

func (b *Base) length() int {
	if b.parent != nil {
		return Value{b.parent, b.stored}.Len()
	}
	length, _ := cutNumber(b.stored) // with which an s2 block begins
	return length
}

func (b *Base) append(out []byte) []byte {
	if b.parent != nil {
		return Value{b.parent, b.stored}.Append(out)
	}
	if expanded := b.expanded.Load(); expanded != nil {
		return append(out, *expanded...)
	}
	return appendDecompressed(out, b.stored)
}

// bytes returns the unpacked bytes, which may be in the buffer.
func (b *Base) bytes(held *buffer) []byte {
	if expanded := b.expanded.Load(); expanded != nil {
		return *expanded
	}
	held.data = b.append(held.data[:0])
	return held.data
}

func compress(data []byte) []byte {
	held := getBuffer()
	defer held.release()
	held.data = slices.Grow(held.data, s2.MaxEncodedLen(len(data)))
	return bytes.Clone(s2.Encode(held.data, data))
}

func appendDecompressed(out, block []byte) []byte {
	length, _ := cutNumber(block)
	out = slices.Grow(out, length)
	if _, err := s2.Decode(out[len(out):], block); err != nil {
		panic(fmt.Sprintf("a packed object is damaged: %v", err))
	}
	return out[:len(out)+length]
}

// A buffer holds bytes that are needed for a moment.
type buffer struct{ data []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func getBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) release() {
	b.data = b.data[:0]
	buffers.Put(b)
}
