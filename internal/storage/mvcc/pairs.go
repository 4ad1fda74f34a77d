package mvcc

import (
	"encoding/binary"
	"maps"
	"slices"
	"unique"
)

// Pairs is an immutable set of labels or fields. Equal sets share their memory,
// and hold one pointer for the garbage collector to follow. The zero value is empty.
type Pairs struct {
	// Keys and values alternate, each after its length as a varint.
	encoded unique.Handle[string]
}

// A PairsBuilder collects Pairs. Sets are shared only if added in the same order.
type PairsBuilder []byte

// Add adds a pair.
func (b *PairsBuilder) Add(key, value string) {
	for _, text := range [2]string{key, value} {
		*b = append(binary.AppendUvarint(*b, uint64(len(text))), text...)
	}
}

// Pairs returns what has been added. It also reads what Pairs.Encoded wrote.
func (b PairsBuilder) Pairs() Pairs {
	if len(b) == 0 {
		return Pairs{}
	}
	return Pairs{unique.Make(string(b))}
}

// LabelPairs returns a map's content.
func LabelPairs(labels map[string]string) Pairs {
	pairs := make(PairsBuilder, 0, 256)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs.Add(key, labels[key])
	}
	return pairs.Pairs()
}

// Encoded returns the set as bytes to keep on disk.
func (p Pairs) Encoded() string {
	if p == (Pairs{}) {
		return ""
	}
	return p.encoded.Value()
}

// Lookup returns a key's value, and whether the key is there.
func (p Pairs) Lookup(key string) (string, bool) {
	for rest := p.Encoded(); rest != ""; {
		var candidate, value string
		candidate, rest = cutCounted(rest)
		value, rest = cutCounted(rest)
		if candidate == key {
			return value, true
		}
	}
	return "", false
}

// Has reports whether the key is there.
func (p Pairs) Has(key string) bool {
	_, found := p.Lookup(key)
	return found
}

// Get returns a key's value, or "".
func (p Pairs) Get(key string) string {
	value, _ := p.Lookup(key)
	return value
}

func cutCounted(s string) (text, rest string) {
	size, width := binary.Uvarint([]byte(s[:min(len(s), binary.MaxVarintLen32)]))
	if width <= 0 || size > uint64(len(s)-width) {
		return "", ""
	}
	return s[width : width+int(size)], s[width+int(size):]
}
