package store

import (
	"sync"
	"sync/atomic"
)

// A rendition is an entry in another encoding. It is in two lists: its entry's, and the cache's ring.
type rendition struct {
	form    string
	data    []byte
	used    atomic.Bool
	sibling atomic.Pointer[rendition]

	owner      *Entry
	prev, next *rendition
}

const renditionOverhead = 96

// renditionCache bounds the bytes of all renditions, evicting by the clock algorithm. Reads take no lock.
type renditionCache struct {
	limit int
	// In a fork, entries up to the revision inherited are cached by origin.
	origin    *renditionCache
	inherited int64

	mu    sync.Mutex
	bytes int
	hand  *rendition
}

// Rendition returns the entry in the named form, if that is cached.
func (e *Entry) Rendition(form string) ([]byte, bool) {
	for r := e.renditions.Load(); r != nil; r = r.sibling.Load() {
		if r.form == form {
			if !r.used.Load() {
				r.used.Store(true)
			}
			return r.data, true
		}
	}
	return nil, false
}

// Remember caches an entry in the named form, for all who read it. It keeps data.
func (s *Store) Remember(e *Entry, form string, data []byte) {
	c := s.renditions.owner(e)
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, cached := e.Rendition(form); cached {
		return
	}
	r := &rendition{form: form, data: data, owner: e}
	if c.hand == nil {
		r.prev, r.next, c.hand = r, r, r
	} else {
		r.prev, r.next = c.hand.prev, c.hand
		r.prev.next, r.next.prev = r, r
	}
	r.sibling.Store(e.renditions.Load())
	e.renditions.Store(r)
	c.bytes += len(data) + renditionOverhead
	for c.bytes > c.limit {
		if c.hand.used.Swap(false) {
			c.hand = c.hand.next
		} else {
			c.evict(c.hand)
		}
	}
}

// release drops the memos and renditions of an entry that few will read again. e may be nil.
func (c *renditionCache) release(e *Entry) {
	if e == nil || c.owner(e) != c {
		return
	}
	if e.memos.Store(nil); e.renditions.Load() == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for r := e.renditions.Load(); r != nil; r = e.renditions.Load() {
		c.evict(r)
	}
}

func (c *renditionCache) evict(r *rendition) {
	link := &r.owner.renditions
	for link.Load() != r {
		link = &link.Load().sibling
	}
	link.Store(r.sibling.Load())

	r.prev.next, r.next.prev = r.next, r.prev
	if r.next == r {
		c.hand = nil
	} else if c.hand == r {
		c.hand = r.next
	}
	c.bytes -= len(r.data) + renditionOverhead
}
