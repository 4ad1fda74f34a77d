package mvcc

import (
	"sort"
	"sync"
	"time"
)

// A readCache holds what the readers of one collection have built for themselves: indexes of its
// objects, indexes of its history, and snapshots for the later pages of lists.
//
// Writers never touch it. Each part names the position in the collection's history that it reflects, and a reader
// brings it up to date from there. So a write pays for no index but the declared one, and an index is built while
// writes go on. Any part may be dropped at any time, which costs the next reader time and nothing else.
type readCache struct {
	mu    sync.Mutex
	parts map[partKey]*part
}

type partKey struct {
	kind      partKind
	attribute attribute
	// position is that of a snapshot.
	position int64
}

type partKind uint8

const (
	objectIndexPart partKind = iota
	historyIndexPart
	snapshotPart
)

// A part is one of the three, as its key says.
type part struct {
	// used is guarded by readCache.mu.
	used time.Time

	// mu is held while the part is built or brought up to date, so that its readers share that work.
	mu    sync.Mutex
	built bool
	// position is that of the first event that the part does not reflect.
	position int64
	keys     keyIndex
	history  historyIndex
	objects  objects
}

const (
	// maxLabelIndexes bounds each kind of index by label. Those by field are few, and take no label's place.
	maxLabelIndexes = 16
	maxSnapshots    = 256
	// An index that has been used within indexBusy keeps its place, or lists by many labels would each build one.
	indexBusy    = time.Minute
	indexIdle    = time.Hour
	snapshotIdle = 5 * time.Minute
	// A scan of fewer entries or events than this is as quick as an index.
	minIndexed = 32
)

// find returns a part, or nil.
func (r *readCache) find(key partKey, now time.Time) *part {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.parts[key]
	if p != nil {
		p.used = now
	}
	return p
}

// insert adds a part unless there is one under the key. It returns the one that is there, or nil if there is no room.
func (r *readCache) insert(key partKey, p *part, now time.Time) *part {
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier := r.parts[key]; earlier != nil {
		return earlier
	}
	if !r.makeRoom(key, now) {
		return nil
	}
	if r.parts == nil {
		r.parts = map[partKey]*part{}
	}
	p.used = now
	r.parts[key] = p
	return p
}

func (r *readCache) makeRoom(key partKey, now time.Time) bool {
	isSnapshot, limit := key.kind == snapshotPart, maxLabelIndexes
	if isSnapshot {
		limit = maxSnapshots
	} else if key.attribute.kind != labelAttribute {
		return true
	}
	var oldest partKey
	rivals := 0
	for other, p := range r.parts {
		if other.kind != key.kind || !isSnapshot && other.attribute.kind != labelAttribute {
			continue
		}
		if rivals == 0 || p.used.Before(r.parts[oldest].used) {
			oldest = other
		}
		rivals++
	}
	if rivals < limit {
		return true
	}
	if !isSnapshot && now.Sub(r.parts[oldest].used) < indexBusy {
		return false
	}
	delete(r.parts, oldest)
	return true
}

func (r *readCache) remove(key partKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.parts, key)
}

// index returns an index of a collection, which may be yet to build, or nil if there is no room for it.
func (s *Store) index(c *collection, key partKey, leastBytes int) *part {
	now := s.options.Now()
	if p := c.readCache.find(key, now); p != nil {
		return p
	}
	// A new index by label must fit beside the others. One by field takes their room at the next sweep.
	needed := int64(leastBytes)
	if key.attribute.kind == labelAttribute {
		needed += s.indexBytes.bytes.Load()
	}
	if needed > s.indexBytes.allowance(s.options.Budget.indexPart()) {
		return nil
	}
	return c.readCache.insert(key, &part{}, now)
}

// keysAt returns the index by an attribute as it was at a position, or false if a scan is better.
func (s *Store) keysAt(c *collection, a attribute, position int64) (keyIndex, bool) {
	if c.entries.len() < minIndexed {
		return keyIndex{}, false
	}
	p := s.index(c, partKey{kind: objectIndexPart, attribute: a}, c.entries.len()*indexKeyBytes)
	if p == nil {
		return keyIndex{}, false
	}
	p.mu.Lock()
	// Another reader may have taken the index beyond c.
	latest := s.current.Load().collection(c.name)
	if latest.readCache != c.readCache {
		p.mu.Unlock()
		return keyIndex{}, false
	}
	if !p.catchUp(latest, a) {
		p.keys, p.position, p.built = buildKeyIndex(latest.entries, a.of), latest.history.end(), true
	}
	keys := p.keys
	p.mu.Unlock()

	later, complete := latest.history.read(position)
	for i := len(later) - 1; i >= 0; i-- {
		keys.replace(a.of, later[i].Entry, later[i].Prev)
	}
	return keys, complete
}

// catchUp applies to an index of objects the events that it lacks, or reports that it cannot. The caller holds mu.
func (p *part) catchUp(c *collection, a attribute) bool {
	if !p.built {
		return false
	}
	if p.position >= c.history.end() {
		return true
	}
	events, complete := c.history.read(p.position)
	for _, event := range events {
		p.keys.replace(a.of, event.Prev, event.Entry)
		p.position++
	}
	return complete
}

// A historyIndex has the positions of a collection's events by the values that an attribute had before and after each.
type historyIndex struct {
	positions map[string][]int64
	// start is the first position that was indexed.
	start int64
	// unreadableEnd is the position after the last event with an unreadable entry, which matches every value.
	unreadableEnd int64
}

const positionBytes = 12 // with the spare room of a slice

func (x *historyIndex) add(a attribute, position int64, event *Event) {
	before, had := a.of(event.Prev)
	after, has := a.of(event.Entry)
	if has {
		x.positions[after] = append(x.positions[after], position)
	}
	if had && (!has || before != after) {
		x.positions[before] = append(x.positions[before], position)
	}
	if event.hasUnreadable() {
		x.unreadableEnd = position + 1
	}
}

// eventsWith returns a collection's events after a revision, or at least those in which an attribute has a value.
// It reports false if the history has lost any of them meanwhile.
func (s *Store) eventsWith(c *collection, after int64, a attribute, value string) ([]*Event, bool) {
	from := c.history.after(after)
	positions, indexed := s.positionsWith(c, from, a, value)
	if !indexed {
		return c.history.read(from)
	}
	var events []*Event
	first := sort.Search(len(positions), func(i int) bool { return positions[i] >= from })
	for _, position := range positions[first:] {
		if position < c.history.end() {
			events = append(events, c.history.at(position))
		}
	}
	// A slot is cleared only after the trimming is published, so this sees any that was met, here or by the index.
	latest := s.current.Load().collection(c.name)
	return events, latest.readCache == c.readCache && latest.history.start <= from
}

func (s *Store) positionsWith(c *collection, from int64, a attribute, value string) ([]int64, bool) {
	if a.kind == noAttribute || c.history.end()-from < minIndexed {
		return nil, false
	}
	p := s.index(c, partKey{kind: historyIndexPart, attribute: a}, c.history.len()*positionBytes)
	if p == nil {
		return nil, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.built || p.position < c.history.start {
		p.history = historyIndex{positions: map[string][]int64{}, start: c.history.start}
		p.position, p.built = c.history.start, true
	}
	for ; p.position < c.history.end(); p.position++ {
		if event := c.history.at(p.position); event != nil {
			p.history.add(a, p.position, event)
		}
	}
	return p.history.positions[value], p.history.unreadableEnd <= from
}

// A sweptPart is a part as a sweep found it.
type sweptPart struct {
	cache *readCache
	key   partKey
	used  time.Time
	bytes int64
}

// sweepReadCaches drops the parts that are idle or outdated, and then the least used until the rest fit the budget.
func (s *Store) sweepReadCaches(now time.Time) {
	var kept []sweptPart
	for _, c := range s.current.Load().collections.all() {
		kept = c.readCache.sweep(c, now, kept)
	}
	var total int64
	for _, p := range kept {
		total += p.bytes
	}
	s.indexBytes.set(total)
	allowance := s.indexBytes.allowance(s.options.Budget.indexPart())
	sort.Slice(kept, func(i, j int) bool {
		if a, b := kept[i].key.attribute.kind == labelAttribute, kept[j].key.attribute.kind == labelAttribute; a != b {
			return a
		}
		return kept[i].used.Before(kept[j].used)
	})
	for _, p := range kept {
		if total > allowance {
			p.cache.remove(p.key)
			total -= p.bytes
		}
	}
	s.indexBytes.set(total)
}

// sweep appends to kept the parts that are still of use, and drops the others.
func (r *readCache) sweep(c *collection, now time.Time, kept []sweptPart) []sweptPart {
	r.mu.Lock()
	found := make(map[*part]sweptPart, len(r.parts))
	for key, p := range r.parts {
		found[p] = sweptPart{cache: r, key: key, used: p.used}
	}
	r.mu.Unlock()
	for p, swept := range found {
		var useful bool
		swept.bytes, useful = p.refresh(c, swept.key, now.Sub(swept.used))
		if useful {
			kept = append(kept, swept)
		} else {
			r.remove(swept.key)
		}
	}
	return kept
}

// refresh returns a part's size, and whether it is worth keeping.
func (p *part) refresh(c *collection, key partKey, idle time.Duration) (bytes int64, useful bool) {
	if key.kind == snapshotPart {
		// The entries that only a snapshot has are in the history, and counted there. Its own are the tree's old nodes.
		const pathBytes, entryBytes = 1500, 40
		bytes = min((c.history.end()-key.position)*pathBytes, int64(p.objects.entries.len())*entryBytes+p.keys.bytes())
		return max(0, bytes), idle < snapshotIdle && key.position >= c.history.start
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.built {
		return 0, idle < indexIdle
	}
	if key.kind == objectIndexPart {
		// Following the history now spares a rebuild once that is trimmed.
		useful = idle < indexIdle && p.catchUp(c, key.attribute)
		return p.keys.bytes(), useful
	}
	bytes = (p.position-p.history.start)*positionBytes + int64(len(p.history.positions))*indexValueBytes
	mostlyTrimmed := c.history.start-p.history.start > int64(c.history.len())
	return bytes, idle < indexIdle && !mostlyTrimmed
}
