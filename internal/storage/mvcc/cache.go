package mvcc

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A cache bounds what is derived from a store's entries: their other encodings, and memos.
//
// An entry lists its items, and the cache queues them for eviction. No item points back at its entry, so the
// cache keeps no object alive. Evicting an item only empties it, which takes no lock: that is how a writer drops
// the items of the entry that it replaces. Watchers may still read a replaced entry, so it can get new items,
// but these last only while they are used between one sweep and the next.
type cache struct {
	budget   *Budget
	maxBytes int64
	account  account
	// filled counts the items that are not empty.
	filled atomic.Int64
	sweeps atomic.Uint32
	recent recentEntries

	// mu is taken by readers that add an item, and never by a writer.
	mu sync.Mutex
	// items are those of live entries, and transient those of replaced ones. The oldest is first.
	items, transient []*cacheItem
}

type cacheItem struct {
	// content is nil once the item is evicted.
	content atomic.Pointer[cacheContent]
	used    atomic.Bool
	// aged says that the item has been through an aging. The cache's mu guards it.
	aged bool
	// next is another item of the same entry.
	next atomic.Pointer[cacheItem]
}

// A cacheContent is an encoding, or a memo if it has a value.
type cacheContent struct {
	format string
	// data is a delta against sample, if there is one.
	data   []byte
	sample *sample
	value  any
	bytes  int64
}

// cacheItemBytes is about what an item takes without its data or value.
const cacheItemBytes = 128

// cached returns the entry's content that matches, or nil.
func (e *Entry) cached(matches func(*cacheContent) bool) *cacheContent {
	for item := e.items.Load(); item != nil; item = item.next.Load() {
		content := item.content.Load()
		if content == nil || !matches(content) {
			continue
		}
		if !item.used.Load() {
			item.used.Store(true)
		}
		return content
	}
	return nil
}

func (c *cacheContent) isPlain(format string) bool {
	return c.value == nil && c.sample == nil && c.format == format
}

// CachedEncoding returns the entry in the named format, if that is cached.
func (e *Entry) CachedEncoding(format string) ([]byte, bool) {
	content := e.cached(func(c *cacheContent) bool { return c.isPlain(format) })
	if content == nil {
		return nil, false
	}
	return content.data, true
}

// CacheEncoding caches an entry in the named format, for all who read it. It keeps data.
func (s *Store) CacheEncoding(e *Entry, format string, data []byte) {
	content := &cacheContent{format: format, data: data, bytes: int64(cap(data))}
	e.cache.add(e, content, func(c *cacheContent) bool { return c.isPlain(format) })
}

// add caches content for an entry, unless it has the same already. It returns the one to use.
// c is nil for an entry that is in no store.
func (c *cache) add(e *Entry, content *cacheContent, same func(*cacheContent) bool) *cacheContent {
	if c == nil {
		return content
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier := e.cached(same); earlier != nil {
		return earlier
	}
	content.bytes += cacheItemBytes
	item := &cacheItem{}
	item.content.Store(content)
	c.account.add(content.bytes + content.sample.use(+1))
	c.filled.Add(1)
	e.link(item)
	// This is read after the item is linked, so a writer that replaces the entry meanwhile finds the item.
	if e.superseded.Load() {
		c.transient = append(c.transient, item)
	} else {
		c.items = append(c.items, item)
	}
	c.shrinkTo(c.limit())
	return content
}

// link puts an item first in the entry's list, and takes the empty ones out.
func (e *Entry) link(item *cacheItem) {
	for linked := false; !linked; {
		first := e.items.Load()
		item.next.Store(first)
		linked = e.items.CompareAndSwap(first, item)
	}
	for next := item.next.Load(); next != nil; next = item.next.Load() {
		if next.content.Load() == nil {
			item.next.Store(next.next.Load())
		} else {
			item = next
		}
	}
}

func (c *cache) limit() int64 { return min(c.maxBytes, c.account.allowance(c.budget.cachePart())) }

func (c *cache) evict(item *cacheItem) {
	if content := item.content.Swap(nil); content != nil {
		c.account.add(-content.bytes + content.sample.use(-1))
		c.filled.Add(-1)
	}
}

// supersede drops the items of an entry that is no longer the latest of its key. e may be nil.
func (c *cache) supersede(e *Entry) {
	if e == nil || e.cache != c {
		return // a fork leaves an inherited entry alone: it is still live in other stores
	}
	e.superseded.Store(true)
	for item := e.items.Swap(nil); item != nil; item = item.next.Load() {
		c.evict(item)
	}
}

// shrinkTo evicts the oldest items, sparing once those that have been used. The caller holds mu.
func (c *cache) shrinkTo(limit int64) {
	for c.account.bytes.Load() > limit && len(c.items)+len(c.transient) > 0 {
		// Transient items go first, but for the few that watchers are sharing right now.
		const shared = 16
		queue := &c.items
		if len(c.transient) > shared || len(c.items) == 0 {
			queue = &c.transient
		}
		item := (*queue)[0]
		(*queue)[0] = nil
		*queue = (*queue)[1:]
		if item.used.Swap(false) {
			*queue = append(*queue, item)
		} else {
			c.evict(item)
		}
	}
	if int64(len(c.items)) > 2*c.filled.Load()+64 {
		c.items = withoutEmpty(c.items)
	}
}

func withoutEmpty(items []*cacheItem) []*cacheItem {
	return slices.Clone(slices.DeleteFunc(items, func(item *cacheItem) bool { return item.content.Load() == nil }))
}

// agingSweeps is how many sweeps pass between two agings. An encoding lasts for one to two such periods after its last use.
const agingSweeps = 150

// age evicts the encodings that nobody reads, so that objects which are no longer in use are only held packed.
// Memos stay, since some cost far more to derive. The caller holds mu.
func (c *cache) age() {
	for _, item := range c.items {
		content, used := item.content.Load(), item.used.Swap(false)
		if content != nil && content.value == nil && item.aged && !used {
			c.evict(item)
		}
		item.aged = true
	}
}

// sweep evicts the transient items that have not been used since the last sweep.
func (c *cache) sweep() {
	c.recent.clear()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sweeps.Add(1)%agingSweeps == 0 {
		c.age()
	}
	for _, item := range c.transient {
		if !item.used.Swap(false) {
			c.evict(item)
		}
	}
	c.transient = withoutEmpty(c.transient)
	c.shrinkTo(c.limit())
}

func (c *cache) clear() {
	c.recent.clear()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, item := range slices.Concat(c.items, c.transient) {
		c.evict(item)
	}
	c.items, c.transient = nil, nil
}
