package bolt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"slices"
)

// bbolt trusts its pages: a wrong pointer can make it loop, or hand out a page that is in use, and it
// takes a damaged meta page for a reason to go back one transaction. Its own Check can crash on such
// a file. So the pages are read here first, without bbolt, by version 2 of its file format.
const (
	pageHead    = 16 // id 8, kind 2, count 2, further pages 4
	elementSize = 16 // of a branch: offset 4, key size 4, child 8; of a leaf: flags 4, offset 4, key size 4, value size 4
	bucketHead  = 16 // root page 8, sequence 8; a small bucket has root 0, and its one leaf follows
	metaSize    = 64

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10

	noFreelist = math.MaxUint64
	maxDepth   = 64
)

var native = binary.NativeEndian

// A meta is the content of page 0 or 1. Transactions write them in turn.
type meta [metaSize]byte

func (m *meta) root() uint64        { return native.Uint64(m[16:]) }
func (m *meta) freelist() uint64    { return native.Uint64(m[32:]) }
func (m *meta) pages() uint64       { return native.Uint64(m[40:]) }
func (m *meta) transaction() uint64 { return native.Uint64(m[48:]) }

func metaOffset(transaction uint64, pageSize int) int64 {
	return int64(transaction%2)*int64(pageSize) + pageHead
}

func readMeta(file *os.File, offset int64) (m meta, err error) {
	if _, err := file.ReadAt(m[:], offset); err != nil {
		return m, err
	}
	// It lies within one sector, so no crash leaves a part of it.
	hash := fnv.New64a()
	_, _ = hash.Write(m[:56])
	if hash.Sum64() != native.Uint64(m[56:]) {
		return m, errors.New("a meta page fails its checksum, so the latest writes may be missing")
	}
	return m, nil
}

// A pageMap finds what each page of a file is used for.
type pageMap struct {
	file     *os.File
	pageSize uint64
	used     []bool
	// buffers holds the page that is being read at each depth.
	buffers [maxDepth][]byte
	// lastKey is the last key of the leaf that was read last.
	lastKey []byte
}

// checkLayout fails unless every page is either free or in one place of a well-formed tree.
func checkLayout(file *os.File, pageSize int) error {
	latest, err := readMeta(file, metaOffset(0, pageSize))
	other, otherErr := readMeta(file, metaOffset(1, pageSize))
	info, statErr := file.Stat()
	for _, err := range []error{err, otherErr, statErr} {
		if err != nil {
			return err
		}
	}
	if other.transaction() > latest.transaction() {
		latest = other
	}
	if latest.pages() > uint64(info.Size())/uint64(pageSize) {
		return fmt.Errorf("it has been cut from %d to %d bytes", latest.pages()*uint64(pageSize), info.Size())
	}
	s := &pageMap{file: file, pageSize: uint64(pageSize), used: make([]bool, latest.pages())}
	if err := s.claim(0, 2); err != nil {
		return err
	}
	if err := s.tree(latest.root(), nil, 0); err != nil || latest.freelist() == noFreelist {
		return err
	}
	if err := s.freelist(latest.freelist()); err != nil {
		return err
	}
	if lost := slices.Index(s.used, false); lost >= 0 {
		return fmt.Errorf("page %d is neither in use nor free", lost)
	}
	return nil
}

func (s *pageMap) claim(first, count uint64) error {
	if total := uint64(len(s.used)); first >= total || count > total-first {
		return fmt.Errorf("page %d reaches past the end", first)
	}
	for id := first; id < first+count; id++ {
		if s.used[id] {
			return fmt.Errorf("page %d is used twice", id)
		}
		s.used[id] = true
	}
	return nil
}

func malformed(id uint64) error { return fmt.Errorf("page %d is malformed", id) }

// read claims and returns a page, with those that continue it.
func (s *pageMap) read(id uint64, depth int) ([]byte, error) {
	if depth >= maxDepth {
		return nil, malformed(id)
	}
	page := s.buffers[depth][:0]
	extend := func(first, count uint64) error {
		if err := s.claim(first, count); err != nil {
			return err
		}
		have, more := len(page), int(count*s.pageSize)
		page = slices.Grow(page, more)[:have+more]
		_, err := s.file.ReadAt(page[have:], int64(first*s.pageSize))
		return err
	}
	if err := extend(id, 1); err != nil {
		return nil, err
	}
	if native.Uint64(page) != id {
		return nil, malformed(id)
	}
	if further := native.Uint32(page[12:]); further > 0 {
		if err := extend(id+1, uint64(further)); err != nil {
			return nil, err
		}
	}
	s.buffers[depth] = page
	return page, nil
}

// tree checks a page and all below it. first, unless nil, is the key under which its parent has it.
func (s *pageMap) tree(id uint64, first []byte, depth int) error {
	page, err := s.read(id, depth)
	if err != nil {
		return err
	}
	return s.node(id, page, first, depth)
}

func (s *pageMap) node(id uint64, page, first []byte, depth int) error {
	kind, count := native.Uint16(page[8:]), uint64(native.Uint16(page[10:]))
	if kind != branchPage && kind != leafPage || pageHead+count*elementSize > uint64(len(page)) ||
		count == 0 && (first != nil || kind == branchPage) {
		return malformed(id)
	}
	var previous []byte
	for i := range count {
		element := page[pageHead+i*elementSize:]
		word := func(n int) uint64 { return uint64(native.Uint32(element[4*n:])) }
		offset, keySize, valueSize := word(0), word(1), uint64(0)
		if kind == leafPage {
			offset, keySize, valueSize = word(1), word(2), word(3)
		}
		if offset+keySize+valueSize > uint64(len(element)) {
			return malformed(id)
		}
		key, value := element[offset:][:keySize], element[offset+keySize:][:valueSize]
		if bytes.Compare(previous, key) >= 0 || i == 0 && first != nil && !bytes.Equal(key, first) {
			return fmt.Errorf("the keys of page %d are out of order", id)
		}
		var err error
		previous = key
		if kind == branchPage {
			if i > 0 && bytes.Compare(s.lastKey, key) >= 0 {
				return fmt.Errorf("the keys below page %d are out of order", id)
			}
			err = s.tree(native.Uint64(element[8:]), key, depth+1)
		} else if word(0) != 0 {
			err = s.bucket(id, value, depth+1)
		}
		if err != nil {
			return err
		}
	}
	if kind == leafPage {
		s.lastKey = append(s.lastKey[:0], previous...)
	}
	return nil
}

// bucket checks the bucket that a value in page id describes.
func (s *pageMap) bucket(id uint64, value []byte, depth int) error {
	switch {
	case len(value) == bucketHead:
		return s.tree(native.Uint64(value), nil, depth)
	case len(value) < bucketHead+pageHead || native.Uint64(value) != 0 || depth >= maxDepth:
		return malformed(id)
	}
	return s.node(id, value[bucketHead:], nil, depth)
}

func (s *pageMap) freelist(id uint64) error {
	page, err := s.read(id, 0)
	if err != nil {
		return err
	}
	count, ids := uint64(native.Uint16(page[10:])), page[pageHead:]
	if count == math.MaxUint16 {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if native.Uint16(page[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return malformed(id)
	}
	for i := range count {
		if err := s.claim(native.Uint64(ids[8*i:]), 1); err != nil {
			return err
		}
	}
	return nil
}
