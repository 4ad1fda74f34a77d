package mvcc

import (
	"bytes"
	"sync/atomic"

	"github.com/keelson/keelson/internal/storage/packed"
)

// A ListCache is one list's access to its entries in another format. It is not safe for concurrent use.
//
// Like objects have like encodings, and stand together in a list. So it caches each as a delta
// against an earlier one, the sample, and a list of Pods takes a twentieth of the cache that it would.
type ListCache struct {
	Format  string
	sample  *sample
	matcher packed.Matcher
	delta   []byte
}

// A sample is an encoding against which others are cached. It is counted for as long as any of those is.
type sample struct {
	data  []byte
	users atomic.Int64
}

// Append appends an entry's encoding, if that is cached.
func (l *ListCache) Append(out []byte, e *Entry) ([]byte, bool) {
	content := e.cached(l.matches)
	switch {
	case content == nil:
		return out, false
	case content.sample == nil:
		return append(out, content.data...), true
	}
	return packed.AppendPatched(out, content.sample.data, content.data), true
}

func (l *ListCache) matches(c *cacheContent) bool { return c.value == nil && c.format == l.Format }

// Add caches an entry's encoding. It copies what it keeps of data.
func (l *ListCache) Add(e *Entry, data []byte) {
	content := &cacheContent{format: l.Format}
	// What the store holds plain, it has a reason to.
	if e.Body.Base() != nil {
		content.sample, data = l.pack(data)
	}
	content.data = bytes.Clone(data)
	content.bytes = int64(cap(content.data))
	e.cache.add(e, content, l.matches)
}

func (l *ListCache) pack(data []byte) (*sample, []byte) {
	fits := false
	if l.sample != nil {
		l.delta, fits = l.matcher.AppendDelta(l.delta[:0], l.sample.data, data, len(data)/4)
	}
	if !fits {
		l.sample = &sample{data: bytes.Clone(data)}
		l.matcher.Index(data)
		l.delta, _ = l.matcher.AppendDelta(l.delta[:0], data, data, len(data))
	}
	return l.sample, l.delta
}

// use changes the number of a sample's users by a step, and returns how that changes the cache's bytes. s may be nil.
func (s *sample) use(step int64) int64 {
	if s == nil {
		return 0
	}
	if users := s.users.Add(step); users == 0 || users == step {
		return step * int64(cap(s.data))
	}
	return 0
}
