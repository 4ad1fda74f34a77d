package mvcc

import (
	"iter"
	"strings"
)

// A Window picks a page of a list. The zero value is all of the latest revision.
type Window struct {
	// Revision must not be above the store's.
	Revision int64
	// From is the least key to return.
	From  string
	Limit int
}

// A Page is a list, or part of one, in the order of keys.
type Page struct {
	Entries  []*Entry
	Revision int64
	// More says that the limit was reached before the last key.
	More bool
	// Remaining is how many objects come after the page, if the query has no selector.
	Remaining int64
}

// List returns the entries that a query selects, or ErrCompacted.
func (s *Store) List(q Query, w Window) (Page, error) {
	s = s.Of(q.Collection)
	current := s.current.Load()
	c := current.collection(q.Collection)
	page, position := Page{Revision: current.revision}, c.history.end()
	if w.Revision != 0 {
		if w.Revision < current.compactRevisionOf(c) {
			return Page{}, ErrCompacted
		}
		page.Revision, position = w.Revision, c.history.after(w.Revision)
	}
	source, err := s.sourceAt(c, position, &q)
	if err != nil {
		return Page{}, err
	}

	prefix := Key(q.Namespace, "")
	for entry := range source.candidates(prefix, max(prefix, w.From)) {
		matches, err := q.confirm(entry)
		if err != nil {
			return page, err
		}
		if !matches {
			continue
		}
		page.Entries = append(page.Entries, entry)
		if len(page.Entries) == w.Limit {
			remaining := source.countAfter(entry.Key, q.Namespace)
			page.More = remaining > 0
			if !q.Selective() {
				page.Remaining = remaining
			}
			break
		}
	}
	if page.More || source.rebuilt {
		kept := &part{objects: source.objects}
		if source.indexed && source.snapshot.attribute.kind != noAttribute {
			kept.keys, kept.built = source.keys, true
		}
		c.readCache.insert(source.snapshot, kept, s.options.Now())
	}
	return page, nil
}

// A listSource is a collection at one revision, and the quickest way to a query's matches in it.
type listSource struct {
	objects
	// value is the one key that can match if oneKey is set, and the value to look up in keys if indexed is.
	value           string
	oneKey, indexed bool
	keys            keyIndex

	// snapshot is where the source is kept for later pages. rebuilt says that making it took work.
	snapshot partKey
	rebuilt  bool
}

// sourceAt returns a collection as it was before the event at a position.
func (s *Store) sourceAt(c *collection, position int64, q *Query) (listSource, error) {
	a, value := q.narrowest()
	source := listSource{objects: c.objects, value: value, snapshot: partKey{kind: snapshotPart, position: position}}
	byName, byNode := a == attribute{fieldAttribute, NameField}, a == nodeAttribute() && value != ""
	// The keys themselves are ordered by namespace and name.
	wantsIndex := a.kind == labelAttribute || a == nodeAttribute() && !byNode || byName && c.namespaced > 0
	if wantsIndex {
		source.snapshot.attribute = a
	}

	var kept *part
	if position < c.history.end() {
		kept = c.readCache.find(source.snapshot, s.options.Now())
	}
	if kept != nil {
		source.objects, source.keys, source.indexed = kept.objects, kept.keys, kept.built
	} else {
		later, complete := c.history.read(position)
		if !complete {
			return source, ErrCompacted
		}
		for i := len(later) - 1; i >= 0; i-- {
			source.replace(later[i].Entry, later[i].Prev)
		}
		source.rebuilt = len(later) > 0
		if wantsIndex && source.unreadable == 0 {
			source.keys, source.indexed = s.keysAt(c, a, position)
		}
	}

	switch {
	case a.kind == keyAttribute, byName && source.namespaced == 0:
		source.oneKey = true
	case byNode && source.unreadable == 0:
		source.keys, source.indexed = source.byNode, true
	}
	return source, nil
}

// candidates yields the entries that may match, among those whose keys have the prefix and are not below from.
func (l *listSource) candidates(prefix, from string) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		switch {
		case l.oneKey:
			if entry := l.entries.get(l.value); entry != nil && entry.Key >= from {
				yield(entry)
			}
		case l.indexed:
			for key := range l.keys.byValue.get(l.value).from(from) {
				if !strings.HasPrefix(key, prefix) || !yield(l.entries.get(key)) {
					return
				}
			}
		default:
			for key, entry := range l.entries.from(from) {
				if !strings.HasPrefix(key, prefix) || !yield(entry) {
					return
				}
			}
		}
	}
}

// countAfter returns how many objects come after a key, in a namespace or in all.
func (l *listSource) countAfter(key, namespace string) int64 {
	if l.oneKey && namespace != "" {
		return 0
	}
	end := l.entries.len()
	if namespace != "" {
		end = l.entries.rank(namespace + "0") // "0" is the character after "/"
	}
	return int64(end - l.entries.rank(key) - 1)
}
