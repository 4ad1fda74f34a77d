package codec

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
)

// maxCopyWork bounds the bytes that one patch makes ApplyJSONPatch read, since each copy reads the whole document.
const maxCopyWork = 128 << 20

// ApplyJSONPatch applies a patch to compact JSON, unless its copy operations add up to more than limit bytes.
//
// A few dozen copies, each doubling the document, would fill any machine. The library can bound them only through a
// variable that every importer in the process shares. So it gets the operations between copies, and then each copy alone.
func ApplyJSONPatch(patch jsonpatch.Patch, document []byte, limit int) (_ []byte, err error) {
	copied, work := 0, 0
	for {
		next := slices.IndexFunc(patch, func(op jsonpatch.Operation) bool { return op.Kind() == "copy" })
		if next < 0 {
			return patch.Apply(document)
		}
		if next > 0 {
			if document, err = patch[:next].Apply(document); err != nil {
				return nil, err
			}
		}
		work += len(document)
		if work > maxCopyWork {
			return nil, errors.New("the patch has too many copy operations for an object of this size")
		}
		after, err := patch[next : next+1].Apply(document)
		if err != nil {
			return nil, err
		}
		from, _ := patch[next].From() // which the library has just followed
		copied += len(atPointer(document, from))
		if copied > limit {
			return nil, jsonpatch.NewAccumulatedCopySizeError(int64(limit), int64(copied))
		}
		document, patch = after, patch[next+1:]
	}
}

// atPointer returns the value that a JSON pointer names, or nil. As in the library, an index may count from the end.
func atPointer(document []byte, pointer string) []byte {
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for _, token := range strings.Split(pointer, "/")[1:] {
		s, name := jsonscan.Scanner{Data: document}, unescape.Replace(token)
		var found [][]byte
		take := func(wanted bool) bool {
			start := s.At
			s.Pass()
			if wanted {
				found = append(found, document[start:s.At])
			}
			return true
		}
		index := -1 // of repeated keys, the last counts
		if s.Peek() == '[' {
			s.Each('[', ']', func() bool { return take(true) })
			index, _ = strconv.Atoi(name)
		} else {
			s.Each('{', '}', func() bool {
				key, ok := s.Text()
				return ok && s.Take(':') && take(key == name)
			})
		}
		if index < 0 {
			index += len(found)
		}
		if index < 0 || index >= len(found) {
			return nil
		}
		document = found[index]
	}
	return document
}
