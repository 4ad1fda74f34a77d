package packed

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func text(seed uint64, length int) []byte {
	dice, made := rand.New(rand.NewPCG(seed, 0)), make([]byte, length)
	for i := range made {
		made[i] = byte(dice.Uint32())
	}
	return made
}

// edited returns data with some short runs replaced by others, which need not be as long.
func edited(dice *rand.Rand, data []byte, edits int) []byte {
	data = slices.Clone(data)
	for range edits {
		at := dice.IntN(len(data) + 1)
		data = slices.Replace(data, at, min(len(data), at+dice.IntN(12)), text(dice.Uint64(), dice.IntN(12))...)
	}
	return data
}

// A shelf holds values as a store does.
type shelf struct {
	t *testing.T
	Packer
	values map[Place]Value
	// bases is what the packer has counted.
	bases int64
}

func newShelf(t *testing.T) *shelf { return &shelf{t: t, values: map[Place]Value{}} }

func (s *shelf) put(at Place, data []byte) Value {
	s.t.Helper()
	prev, given := s.values[at], slices.Clone(data)
	v := s.Pack(at, given, prev)
	if v.Base() != nil {
		clear(given)
	}
	if got := v.Append([]byte("x")); !bytes.Equal(got[1:], data) || v.Len() != len(data) {
		s.t.Fatalf("%v has %d bytes, and unpacks to %d others", at, v.Len(), len(got)-1)
	}
	s.bases += s.Retain(at, v)
	s.bases -= s.Release(prev)
	s.values[at] = v
	return v
}

func (s *shelf) bytesEach() int {
	sum := int(s.bases)
	for _, v := range s.values {
		sum += len(v.Stored())
	}
	return sum / len(s.values)
}

func TestAnyHistoryUnpacksAndIsCountedExactly(t *testing.T) {
	s, dice := newShelf(t), rand.New(rand.NewPCG(1, 2))
	type revision struct {
		value Value
		data  []byte
	}
	var history []revision
	for range 3000 {
		at := Place{"things", fmt.Sprint("ns/n", dice.IntN(60))}
		data := s.values[at].Append(nil)
		if len(data) == 0 || dice.IntN(8) == 0 {
			family := dice.Uint64N(6)
			data = bytes.Repeat(text(family, []int{100, 300, 2000, 2500, 900, 40_000}[family]), 1+int(family)/4*2)
		}
		data = edited(dice, data, []int{0, 1, 3, 20, 200}[dice.IntN(5)])
		history = append(history, revision{s.put(at, data), data})
		s.Sweep()
	}
	anchored := 0
	for i, past := range history {
		if !bytes.Equal(past.value.Append(nil), past.data) {
			t.Fatalf("revision %d has changed", i)
		}
		if base := past.value.Base(); base != nil && base.Parent() != nil {
			anchored++
		}
	}
	for _, v := range s.values {
		s.bases -= s.Release(v)
	}
	if anchored < 100 || s.bases != 0 || s.dictionaries.Len() != 0 {
		t.Errorf("%d revisions had anchors; with no object left, %d bytes and %d dictionaries are", anchored, s.bases, s.dictionaries.Len())
	}
}

func TestEachFamilyFindsItsDictionary(t *testing.T) {
	for name, keyOf := range map[string]func(family, member uint64) string{
		"Pods of a template":      func(family, member uint64) string { return fmt.Sprintf("ns/app%d-%x", family, member) },
		"copies among namespaces": func(family, member uint64) string { return fmt.Sprintf("ns%x/app%d", member, family) },
	} {
		s, dice := newShelf(t), rand.New(rand.NewPCG(1, 2))
		for range 4000 {
			// The families are alike enough for one dictionary to serve them all, but badly.
			family := dice.Uint64N(20)
			s.put(Place{"pods", keyOf(family, dice.Uint64())}, slices.Concat(text(100, 4000), text(family, 1400), text(dice.Uint64(), 100)))
		}
		if each := s.bytesEach(); each > 300 {
			t.Errorf("%s: objects with 100 bytes of their own take %d each", name, each)
		}
	}
}

func TestFewFamiliesNeedNoLikeNames(t *testing.T) {
	s, dice := newShelf(t), rand.New(rand.NewPCG(1, 2))
	for n := range uint64(2000) {
		s.put(Place{"events", fmt.Sprintf("%04d", n)}, append(text(n%5, 3000), text(dice.Uint64(), 100)...))
	}
	if each := s.bytesEach(); each > 150 {
		t.Errorf("objects with 100 bytes of their own take %d each", each)
	}
}

func TestRevisionsCostWhatTheyChange(t *testing.T) {
	s, dice := newShelf(t), rand.New(rand.NewPCG(1, 2))
	s.put(Place{"things", "first"}, text(1, 1<<20))
	at, data := Place{"things", "second"}, edited(dice, text(1, 1<<20), 500)
	s.put(at, data)
	for range 20 {
		if v := s.put(at, edited(dice, data, 2)); len(v.Stored()) > 64 {
			t.Fatalf("two small edits of a megabyte take %d bytes", len(v.Stored()))
		}
	}
}

func TestUnlikeObjectsWasteLittle(t *testing.T) {
	s := newShelf(t)
	for n := range uint64(500) {
		s.put(Place{"things", fmt.Sprint(n)}, text(n, 4090))
	}
	if each := s.bytesEach(); each > 4096+baseOverhead {
		t.Errorf("4,090 random bytes take %d", each)
	}
}

func TestNothingIsSharedWithASecretOrAnotherCollectionOrPacker(t *testing.T) {
	s, data := newShelf(t), text(1, 2000)
	for _, key := range []string{"a/one", "a/one", "a/two", "b/one"} {
		if v := s.put(Place{"secrets", key}, data); v.Base() != nil {
			t.Errorf("the Secret %s is packed", key)
		}
	}
	first := s.put(Place{"things", "a"}, data).Base()
	if s.put(Place{"things", "b"}, data).Base() != first {
		t.Error("equal objects of one collection share no dictionary")
	}
	if s.put(Place{"others", "a"}, data).Base() == first || newShelf(t).put(Place{"things", "a"}, data).Base() == first {
		t.Error("a dictionary has left its collection or its packer")
	}
}

func TestDictionaryOfAFailedWriteIsForgotten(t *testing.T) {
	s := newShelf(t)
	unused := s.Pack(Place{"things", "a"}, text(1, 2000), Value{})
	if growth := s.Growth(Value{}, unused); growth < 2000 {
		t.Errorf("a new dictionary of 2,000 bytes adds %d", growth)
	}
	s.Sweep()
	if s.put(Place{"things", "b"}, text(1, 2000)).Base() == unused.Base() {
		t.Error("the dictionary is still there")
	}
}
