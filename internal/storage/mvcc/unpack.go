package mvcc

import (
	"sync"

	"github.com/keelson/keelson/internal/storage/packed"
)

// Data returns the encoded object, with Revision as its resourceVersion.
//
// An object that is in use is held as plain bytes: one that has just been written or read is among the store's recent
// entries, and one that is unpacked again within a second or two goes into its cache. A scan leaves nothing behind.
func (e *Entry) Data() []byte {
	if data := e.plainData(); data != nil || e.Body.Base() == nil {
		return data
	}
	data := e.Body.Append(nil)
	if e.cache == nil {
		return data
	}
	now := e.cache.sweeps.Load() + 2 // so that 0 is long ago
	if last := e.unpackedAt.Swap(now); now-last <= 1 && !e.superseded.Load() {
		return e.cache.add(e, &cacheContent{format: storedFormat, data: data, bytes: int64(cap(data))}, isStored).data
	}
	e.cache.recent.add(e, data)
	return data
}

// AppendData appends what Data returns. It is for readers of many entries, and does not count as a use.
func (e *Entry) AppendData(out []byte) []byte {
	if data := e.plainData(); data != nil {
		return append(out, data...)
	}
	return e.Body.Append(out)
}

// storedFormat names, in the cache, the unpacked bytes of an entry.
const storedFormat = "stored"

func isStored(c *cacheContent) bool { return c.format == storedFormat }

func (e *Entry) plainData() []byte {
	if e.Body.Base() == nil {
		return e.Body.Stored()
	}
	if recent := e.recent.Load(); recent != nil {
		return *recent
	}
	if content := e.cached(isStored); content != nil {
		return content.data
	}
	return nil
}

// newEntry returns the entry of stamped bytes, which it keeps. prev is the one that it replaces, or nil.
func (s *Store) newEntry(w *Write, revision int64, data []byte, prev *Entry) *Entry {
	entry := &Entry{Key: w.Key, Revision: revision, Body: packed.Plain(data), Header: w.Header, cache: s.cache}
	var former packed.Value
	if prev != nil {
		entry.Key, former = prev.Key, prev.Body // the trees keep that string
	}
	if s.packs(w.Collection) {
		entry.Body = s.packer.Pack(packed.Place{Collection: w.Collection, Key: entry.Key}, data, former)
	}
	if entry.Body.Base() != nil {
		s.cache.recent.add(entry, data)
	}
	return entry
}

// packs reports whether a collection's objects may be packed. A journal encrypts each by itself, so it must have them whole.
func (s *Store) packs(collection string) bool {
	if s.options.Journal == nil {
		return true
	}
	format, err := s.storageFormatOf(collection)
	return err == nil && format == ""
}

// recentEntries are those whose plain bytes are held for a moment, for the response, the
// watchers and the controllers that read an object after it is written. The oldest is first.
type recentEntries struct {
	// mu is only ever tried, so nobody waits for it.
	mu      sync.Mutex
	entries []*Entry
	bytes   int
}

// maxRecentBytes bounds the recent entries besides the newest.
const maxRecentBytes = 1 << 20

func (r *recentEntries) add(e *Entry, data []byte) {
	if !r.mu.TryLock() {
		return
	}
	defer r.mu.Unlock()
	r.shrinkTo(maxRecentBytes)
	if e.recent.CompareAndSwap(nil, &data) {
		r.entries, r.bytes = append(r.entries, e), r.bytes+cap(data)
	}
}

func (r *recentEntries) shrinkTo(limit int) {
	for r.bytes > limit {
		r.bytes -= cap(*r.entries[0].recent.Swap(nil))
		r.entries[0], r.entries = nil, r.entries[1:]
	}
}

func (r *recentEntries) clear() {
	if r.mu.TryLock() {
		r.shrinkTo(0)
		r.entries = nil
		r.mu.Unlock()
	}
}
