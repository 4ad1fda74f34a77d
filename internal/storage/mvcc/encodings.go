package mvcc

import (
	"sync"
	"sync/atomic"
)

// A cachedEncoding is an entry in another encoding. It is in two lists: its entry's, and the cache's ring.
type cachedEncoding struct {
	format  string
	data    []byte
	used    atomic.Bool
	sibling atomic.Pointer[cachedEncoding]

	owner      *Entry
	prev, next *cachedEncoding
}

const cachedEncodingOverhead = 96

// encodingCache bounds the bytes of all renditions, evicting by the clock algorithm. Reads take no lock.
type encodingCache struct {
	limit int
	// In a fork, entries up to the revision inherited are cached by origin.
	origin    *encodingCache
	inherited int64

	mu    sync.Mutex
	bytes int
	hand  *cachedEncoding
}

// CachedEncoding returns the entry in the named form, if that is cached.
func (e *Entry) CachedEncoding(form string) ([]byte, bool) {
	for r := e.encodings.Load(); r != nil; r = r.sibling.Load() {
		if r.format == form {
			if !r.used.Load() {
				r.used.Store(true)
			}
			return r.data, true
		}
	}
	return nil, false
}

// CacheEncoding caches an entry in the named form, for all who read it. It keeps data.
func (s *Store) CacheEncoding(e *Entry, form string, data []byte) {
	c := s.encodings.owner(e)
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, cached := e.CachedEncoding(form); cached {
		return
	}
	r := &cachedEncoding{format: form, data: data, owner: e}
	if c.hand == nil {
		r.prev, r.next, c.hand = r, r, r
	} else {
		r.prev, r.next = c.hand.prev, c.hand
		r.prev.next, r.next.prev = r, r
	}
	r.sibling.Store(e.encodings.Load())
	e.encodings.Store(r)
	c.bytes += len(data) + cachedEncodingOverhead
	for c.bytes > c.limit {
		if c.hand.used.Swap(false) {
			c.hand = c.hand.next
		} else {
			c.evict(c.hand)
		}
	}
}

// release drops the memos and renditions of an entry that few will read again. e may be nil.
func (c *encodingCache) release(e *Entry) {
	if e == nil || c.owner(e) != c {
		return
	}
	e.memos.Store(nil)
	if e.encodings.Load() == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for r := e.encodings.Load(); r != nil; r = e.encodings.Load() {
		c.evict(r)
	}
}

func (c *encodingCache) evict(r *cachedEncoding) {
	link := &r.owner.encodings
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
	c.bytes -= len(r.data) + cachedEncodingOverhead
}
