package registry

import (
	"iter"
	"time"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A PastWrite is a write that the history retains.
type PastWrite = mvcc.Event

// PastWrites yields the retained writes from a time on, one collection after another, and in each the newest first.
func (reg *Registry) PastWrites(from time.Time) iter.Seq[*PastWrite] {
	return reg.store.EventsSince(from)
}

// AllEntries yields every stored object with its collection.
func (reg *Registry) AllEntries() iter.Seq2[string, *resource.Entry] {
	return func(yield func(string, *resource.Entry) bool) {
		for _, part := range reg.store.Parts() {
			entries, _ := part.All()
			for collection, entry := range entries {
				if !yield(collection, entry) {
					return
				}
			}
		}
	}
}
