package packed

import (
	"slices"
	"sync"

	"github.com/google/btree"
)

// A Packer packs the objects of one store, and counts the memory of their bases. Two packers
// share no dictionary, unless one is given the other's values. The zero value is ready, and safe for concurrent use.
type Packer struct {
	mu sync.Mutex
	// dictionaries has those that live objects use, and those that were founded since the last Sweep, which are in founded too.
	dictionaries *btree.BTreeG[*filing]
	founded      []*Base
	filings      int64
	// chosen has some of the dictionaries, the one that was last used first.
	chosen []*filing
	// credit is how many bytes may be spent on dictionaries that may not repay them.
	credit int
}

// A Place is where an object is stored.
type Place struct{ Collection, Key string }

const (
	// minPacked is the least length that is worth packing.
	minPacked = 160
	// goodAnyway is the delta that ends a search however small the object: about its name, UID and times.
	goodAnyway = 96
	// minAnchor is the least delta that is worth keeping as an anchor.
	minAnchor = 96
	// baseOverhead is about what a base takes besides its bytes: here, and in a journal's tables.
	baseOverhead = 192
	// expandAt is how many users a dictionary needs to be held unpacked too, which saves each read a few microseconds.
	expandAt = 16
	// creditShare is the part of each mediocre delta that may be spent on better dictionaries, and maxCredit bounds the sum.
	creditShare, maxCredit = 6, 1 << 20
)

// Packs reports whether an object of a collection and a length is packed. Secrets never are:
// the size of one would tell of another's content, and a base would keep a password that has been changed.
func Packs(collection string, length int) bool { return length >= minPacked && collection != "secrets" }

// Pack returns the value of an object's bytes. prev is that of its former revision, or zero.
// The result shares no memory with data, unless it is plain.
func (p *Packer) Pack(at Place, data []byte, prev Value) Value {
	if !Packs(at.Collection, len(data)) {
		return Plain(data)
	}
	s := newSearch(data)
	defer s.release()
	if anchor := anchorOf(prev); anchor != nil && s.try(anchor, len(anchor.stored)/2) {
		return s.value()
	}
	good := len(data)/10 + goodAnyway
	for _, dictionary := range p.candidates(at, prev.base.dictionary()) {
		if s.try(dictionary, len(data)/2) && len(s.best) <= good {
			break
		}
	}
	if s.base == nil || len(s.best) > good && p.mayFound(len(data), len(s.best)) {
		dictionary := p.found(at, data)
		p.choose(dictionary)
		return Value{base: dictionary}
	}
	p.choose(s.base)
	return s.value()
}

// anchorOf returns the anchor that an object's next revision could have, or nil.
func anchorOf(prev Value) *Base {
	switch {
	case prev.base == nil:
		return nil
	case prev.base.parent != nil:
		return prev.base
	case len(prev.stored) < minAnchor:
		return nil
	}
	return &Base{parent: prev.base, stored: prev.stored}
}

// mayFound reports whether an object is to become a dictionary, although it has a mediocre delta against another.
// Nothing tells whether siblings will follow. So each such delta earns a little credit, and a dictionary costs what it
// adds: a large family soon has its own, and objects that are all unlike waste only a part of what they take anyway.
func (p *Packer) mayFound(length, delta int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.credit = min(maxCredit, p.credit+delta/creditShare)
	cost := length/2 + baseOverhead - delta
	if cost > min(p.credit, delta*expandAt) {
		return false
	}
	p.credit -= cost
	return true
}

func (p *Packer) found(at Place, data []byte) *Base {
	dictionary := &Base{stored: compress(data)}
	p.mu.Lock()
	defer p.mu.Unlock()
	// It is filed at once, since siblings are often written together.
	dictionary.owner = p
	p.file(at, dictionary)
	p.founded = append(p.founded, dictionary)
	return dictionary
}

// Retain notes that a live object has a value. It returns the memory of the bases that were not counted before.
func (p *Packer) Retain(at Place, v Value) (bytes int64) {
	if v.base == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for b := v.base; b != nil; b = b.parent {
		if b.owner == nil {
			b.owner = p
		}
		if b.owner != p {
			break // a fork's origin counts it
		}
		b.users++
		if b.users == expandAt && b.parent == nil && b.expanded.Load() == nil {
			expanded := slices.Clip(b.append(nil))
			b.expanded.Store(&expanded)
			bytes += int64(len(expanded))
		}
		if b.users > 1 {
			break
		}
		bytes += b.memory()
		if b.parent == nil {
			p.file(at, b)
		}
	}
	return bytes
}

// Release undoes Retain. It returns the memory of the bases that no live object uses any more.
func (p *Packer) Release(v Value) (bytes int64) {
	if v.base == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for b := v.base; b != nil && b.owner == p; b = b.parent {
		b.users--
		if b.users > 0 {
			break
		}
		bytes += b.memory()
		p.unfile(b)
	}
	return bytes
}

func (b *Base) memory() int64 {
	bytes := baseOverhead + cap(b.stored)
	if expanded := b.expanded.Load(); expanded != nil {
		bytes += len(*expanded)
	}
	return int64(bytes)
}

// Growth returns how many more bytes are stored once next has taken the place of prev, which is retained. Either may be zero.
func (p *Packer) Growth(prev, next Value) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	growth := len(next.stored) - len(prev.stored)
	for b := next.base; b != nil && b.users == 0; b = b.parent {
		growth += len(b.stored)
	}
	for b := prev.base; b != nil && b.users == 1 && b != next.base && b != next.base.dictionary(); b = b.parent {
		growth -= len(b.stored)
	}
	return growth
}

// Sweep forgets the dictionaries of writes that were not made after all.
func (p *Packer) Sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, dictionary := range p.founded {
		if dictionary.users == 0 {
			p.unfile(dictionary)
		}
	}
	p.founded = nil
}
